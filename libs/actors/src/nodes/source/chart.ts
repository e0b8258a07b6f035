import { Chart } from '../../kernel/chart.ts';
import { stepChart } from '../step/chart.ts';

const { on, states } = stepChart.config;

const yielding = {
  'rows.yielded': [{ guard: 'isOverdue', actions: 'askPolicyAboutDeadline' }, { actions: 'matchRows' }],
} as const;

/** A step whose rows go to its readers as they come. */
export const sourceChart = new Chart({
  id: 'source',
  initial: 'pending',
  on: { ...on, 'rows.matched': { actions: 'offerRows' }, 'rows.ended': { actions: 'giveRows' } },
  states: {
    ...states,
    queued: { on: { ...states.queued.on, ...yielding } },
    running: { on: { ...states.running.on, ...yielding, 'rows.matched': { actions: ['recordRows', 'offerRows'] } } },
  },
});
