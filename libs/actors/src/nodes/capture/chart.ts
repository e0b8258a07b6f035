import { failIfOverdue } from '../../body/container-chart.ts';
import { Chart } from '../../kernel/chart.ts';
import { ending, ends, starting } from '../../kernel/lifecycle.ts';

export const captureChart = new Chart({
  id: 'capture',
  initial: 'pending',
  on: ending,
  states: {
    pending: { on: { ...starting, 'work.began': 'running' } },
    running: {
      entry: 'runBody',
      on: {
        'body.succeeded': [failIfOverdue, { actions: 'giveOutputs' }],
        'body.failed': [
          failIfOverdue,
          { guard: 'takesFailure', actions: 'makeErrorRow' },
          { target: 'failed', actions: 'failAsBody' },
        ],
        'failure.caught': [
          { guard: 'exitsOnError', target: 'failed', actions: 'failWithErrors' },
          { target: 'degraded', actions: ['abandonLetters', 'giveErrors'] },
        ],
      },
    },
    ...ends,
  },
});
