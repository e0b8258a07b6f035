import { endingAsBody, passingRowsOn } from '../../body/container-chart.ts';
import { Chart } from '../../kernel/chart.ts';
import { ending, ends, starting } from '../../kernel/lifecycle.ts';

export const callChart = new Chart({
  id: 'call',
  initial: 'pending',
  on: ending,
  states: {
    pending: { on: { ...starting, 'work.began': [{ guard: 'isAsync', target: 'submitting' }, { target: 'running' }] } },
    running: { entry: 'runCallee', on: { ...passingRowsOn, ...endingAsBody } },
    submitting: {
      entry: 'recordRequest',
      on: {
        'request.stored': { actions: 'submitChild' },
        'child.submitted': { target: 'succeeded', actions: 'giveChildId' },
      },
    },
    ...ends,
  },
});
