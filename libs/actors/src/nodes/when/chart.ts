import { endingAsBody, needingInputs, passingRowsOn } from '../../body/container-chart.ts';
import { Chart } from '../../kernel/chart.ts';
import { ending, ends, starting } from '../../kernel/lifecycle.ts';

const runningSide = {
  entry: 'awaitSideInputs',
  on: { ...needingInputs, 'inputs.arrived': { actions: 'runSide' }, ...passingRowsOn, ...endingAsBody },
} as const;

export const whenChart = new Chart({
  id: 'when',
  initial: 'pending',
  on: ending,
  states: {
    pending: {
      on: {
        ...starting,
        'work.began': [{ guard: 'conditionHolds', target: 'runningIfTrue' }, { target: 'runningIfFalse' }],
      },
    },
    runningIfTrue: runningSide,
    runningIfFalse: runningSide,
    ...ends,
  },
});
