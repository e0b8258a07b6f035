import { afterTakeover, restarting, whileQueued, whileRunning, whileWaiting } from '../../attempts/attempt-chart.ts';
import { Chart } from '../../kernel/chart.ts';
import { ending, ends, starting } from '../../kernel/lifecycle.ts';

const ifOverdue = { guard: 'isOverdue', actions: 'askPolicyAboutDeadline' } as const;

const results = {
  'attempt.returned': [ifOverdue, { actions: 'takeResult' }],
  'attempt.failed': [ifOverdue, { actions: 'askPolicy' }],
} as const;

export const firstAttempt = [
  { guard: 'wasWaiting', target: 'waiting', actions: 'resumeWait' },
  afterTakeover,
  ifOverdue,
  { target: 'queued', actions: 'sendAttempt' },
] as const;

/** `askPolicy` raises one of the `failure` events, as `decide` in the policy library says. */
export const stepChart = new Chart({
  id: 'step',
  initial: 'pending',
  on: {
    ...ending,
    ...restarting,
    'attempt.due': [ifOverdue, { target: '.queued', actions: 'sendAttempt' }],
    'deadline.passed': { actions: 'askPolicyAboutDeadline' },
    'failure.retried': { target: '.waiting', actions: 'scheduleRetry' },
    'failure.tolerated': { target: '.degraded', actions: 'giveNull' },
    'failure.raised': { target: '.failed', actions: 'raiseFailure' },
  },
  states: {
    pending: { on: { ...starting, 'work.began': firstAttempt } },
    queued: { on: { ...whileQueued, ...results } },
    running: { on: { ...whileRunning, ...results } },
    waiting: { on: { ...whileWaiting, 'turn.granted': { actions: ['countAttempt', 'tryAgain'] } } },
    ...ends,
  },
});
