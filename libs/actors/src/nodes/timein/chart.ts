import { failIfOverdue, needingInputs, passingRowsOn } from '../../body/container-chart.ts';
import { Chart } from '../../kernel/chart.ts';
import { ending, ends, starting } from '../../kernel/lifecycle.ts';

const fallBack = { target: 'fallingBack', actions: ['abandonPrimary', 'recordGivingUp'] } as const;

/** `isLate`: the primary's time is up. `isOverdue`: so is the whole node's `deadlineMs`. */
export const timeinChart = new Chart({
  id: 'timein',
  initial: 'pending',
  on: ending,
  states: {
    pending: {
      on: {
        ...starting,
        ...needingInputs,
        'work.began': { actions: 'awaitPrimaryInputs' },
        'inputs.arrived': [{ guard: 'gaveUpBefore', ...fallBack }, { target: 'tryingPrimary' }],
      },
    },
    tryingPrimary: {
      entry: ['startTimer', 'runPrimary'],
      exit: 'clearTimer',
      on: {
        'body.succeeded': [failIfOverdue, { guard: 'isLate', ...fallBack }, { actions: 'endAsBody' }],
        'body.failed': [
          failIfOverdue,
          { guard: 'takesFailure', ...fallBack },
          { target: 'failed', actions: 'failAsBody' },
        ],
        'time.expired': { guard: 'mayGiveUp', ...fallBack },
      },
    },
    fallingBack: {
      entry: 'awaitFallbackInputs',
      on: {
        ...needingInputs,
        ...passingRowsOn,
        'inputs.arrived': { actions: 'runFallback' },
        'body.succeeded': [failIfOverdue, { target: 'degraded', actions: 'takeFallback' }],
        'body.failed': [failIfOverdue, { target: 'failed', actions: 'failWithBoth' }],
      },
    },
    ...ends,
  },
});
