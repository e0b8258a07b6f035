import { passingRowsOn } from '../body/container-chart.ts';
import { Chart } from '../kernel/chart.ts';
import { failOnError, starting } from '../kernel/lifecycle.ts';

const missDeadline = { target: 'failed', actions: ['cancelBody', 'failAsOverdue'] } as const;
const ended = { type: 'final', entry: ['stopWork', 'recordEnd', 'settleLetters', 'answer'] } as const;

const withBody = {
  ...passingRowsOn,
  'body.succeeded': [{ guard: 'isOverdue', ...missDeadline }, { actions: 'endAsBody' }],
  'body.failed': [
    { guard: 'isOverdue', ...missDeadline },
    { target: 'failed', actions: 'failAsBody' },
  ],
  'deadline.passed': missDeadline,
} as const;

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
      on: { ...withBody, 'pause.requested': 'pausing' },
    },
    // The calls under way finish, and no other is started. The run ends if they were its last.
    pausing: { entry: 'windDownForPause', on: { ...withBody, 'calls.committed': 'paused' } },
    // Its actors are dropped. When it is resumed, new ones go on from the journal, as after a takeover.
    paused: { entry: ['recordPause', 'letGo', 'stopWork', 'tellPaused'] },
    succeeded: ended,
    degraded: ended,
    failed: ended,
    cancelled: { type: 'final', entry: ['stopWork', 'recordEnd', 'answer'] },
  },
});
