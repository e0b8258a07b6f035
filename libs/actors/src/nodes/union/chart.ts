import { Chart } from '../../kernel/chart.ts';
import { firstAttempt, stepChart } from '../step/chart.ts';

const { on, states } = stepChart.config;

/** With a custom merge it goes on as a step. */
export const unionChart = new Chart({
  id: 'union',
  initial: 'pending',
  on,
  states: {
    ...states,
    pending: {
      on: {
        ...states.pending.on,
        'work.began': [
          { guard: 'hasTooFewBranches', target: 'failed', actions: 'failForBranches' },
          { guard: 'hasCustomMerge', actions: 'prepareBranches' },
          { target: 'merging' },
        ],
        'branches.prepared': firstAttempt,
      },
    },
    merging: { entry: 'merge', on: { 'rows.merged': { target: 'succeeded', actions: 'giveRows' } } },
  },
});
