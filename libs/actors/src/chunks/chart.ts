import { afterTakeover, restarting, whileQueued, whileRunning, whileWaiting } from '../attempts/attempt-chart.ts';
import { Chart } from '../kernel/chart.ts';
import { ending, ends, starting } from '../kernel/lifecycle.ts';

const results = {
  'rows.reported': { actions: 'settleRows' },
  'attempt.failed': { target: 'failed', actions: 'failAsWhole' },
} as const;

/**
 * Some rows of a map or a join. `settleRows` asks the policy about each row that failed: it is retried, left out or made null,
 * or else `failure.raised` fails the chunk.
 */
export const chunkChart = new Chart({
  id: 'chunk',
  initial: 'pending',
  on: {
    ...ending,
    ...restarting,
    'attempt.due': [
      { guard: 'hasNoRowsLeft', target: '.succeeded', actions: 'finish' },
      { guard: 'isOutOfTime', actions: 'loadRowsLeft' },
      { guard: 'hasRowsDue', target: '.queued', actions: 'sendDueRows' },
      { target: '.waiting', actions: 'waitForRetry' },
    ],
    'deadline.passed': [{ guard: 'mayStillReport', actions: 'awaitLastReport' }, { actions: 'loadRowsLeft' }],
    'report.missed': { actions: 'loadRowsLeft' },
    'rows.expired': { actions: 'settleAsOverdue' },
    'failure.raised': { target: '.failed', actions: 'raiseFailure' },
  },
  states: {
    pending: {
      on: {
        ...starting,
        'work.began': { actions: ['forgetRowsGone', 'readBacklog'] },
        'backlog.read': [
          { guard: 'hasSucceededBefore', actions: 'reuseResult' },
          afterTakeover,
          { actions: 'tryAgain' },
        ],
        // It meets the deadline when it has read its history.
        'deadline.passed': {},
      },
    },
    queued: { on: { ...whileQueued, ...results } },
    running: { on: { ...whileRunning, ...results } },
    waiting: { on: { ...whileWaiting, 'turn.granted': { actions: 'tryAgain' } } },
    ...ends,
  },
});
