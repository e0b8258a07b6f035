import { Chart } from '../../kernel/chart.ts';
import { firstAttempt, stepChart } from '../step/chart.ts';

const { on, states } = stepChart.config;

/** A step that can add up the first rows of its input while the rest is on its way. */
export const reduceChart = new Chart({
  id: 'reduce',
  initial: 'pending',
  on,
  states: {
    ...states,
    pending: {
      on: { ...states.pending.on, 'work.began': [{ guard: 'hasStartedEarly', target: 'reading' }, ...firstAttempt] },
    },
    reading: {
      entry: 'readOn',
      on: {
        'rows.arrived': { actions: ['keepRows', 'readOn'] },
        'input.ended': { actions: ['keepInput', 'readOn'] },
        'attempt.returned': { actions: 'readOn' },
        'attempt.failed': { actions: ['holdFailure', 'readOn'] },
        'attempt.lost': { actions: ['dropTotal', 'readOn'] },
        'reading.due': [
          { guard: 'isAdding' },
          { guard: 'hasFailedOnItsInput', actions: 'askPolicyAboutHeldFailure' },
          { guard: 'hasWholeInput', target: 'queued', actions: 'sendRest' },
          { guard: 'hasRowsToAdd', actions: 'sendRows' },
        ],
      },
    },
  },
});
