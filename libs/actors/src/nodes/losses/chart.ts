import { Chart } from '../../kernel/chart.ts';
import { ending, ends, starting } from '../../kernel/lifecycle.ts';

export const lossesChart = new Chart({
  id: 'losses',
  initial: 'pending',
  on: ending,
  states: { pending: { on: { ...starting, 'work.began': { actions: 'giveLosses' } } }, ...ends },
});
