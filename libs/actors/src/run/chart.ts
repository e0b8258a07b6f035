import { passingRowsOn } from '../body/container-chart.ts';
import { Chart } from '../kernel/chart.ts';
import { failOnError, starting } from '../kernel/lifecycle.ts';

const missDeadline = { target: 'failed', actions: ['cancelBody', 'failAsOverdue'] } as const;
const ended = { type: 'final', entry: ['stopWork', 'recordEnd', 'settleLetters', 'answer'] } as const;

export const runChart = new Chart({
  id: 'run',
  initial: 'pending',
  on: {
    'work.succeeded': '.succeeded',
    'work.degraded': '.degraded',
    'work.failed': '.failed',
    'error.thrown': failOnError,
    'run.cancelled': { target: '.cancelled', actions: ['cancelBody', 'failAsCancelled'] },
    // Another worker has the run, or will have it.
    'run.relinquished': { target: '.cancelled', actions: 'letGo' },
  },
  states: {
    pending: { on: { ...starting, 'work.began': 'running' } },
    running: {
      entry: ['recordStart', 'runBody'],
      on: {
        ...passingRowsOn,
        'body.succeeded': [{ guard: 'isOverdue', ...missDeadline }, { actions: 'endAsBody' }],
        'body.failed': [
          { guard: 'isOverdue', ...missDeadline },
          { target: 'failed', actions: 'failAsBody' },
        ],
        'deadline.passed': missDeadline,
      },
    },
    succeeded: ended,
    degraded: ended,
    failed: ended,
    cancelled: { type: 'final', entry: ['stopWork', 'recordEnd', 'answer'] },
  },
});
