import { endingAsBody } from '../../body/container-chart.ts';
import { Chart } from '../../kernel/chart.ts';
import { ending, ends, starting } from '../../kernel/lifecycle.ts';

export const loopChart = new Chart({
  id: 'loop',
  initial: 'pending',
  on: ending,
  states: {
    pending: {
      on: {
        ...starting,
        'work.began': [
          { guard: 'hasRoundsInCheckpoint', target: 'running', actions: 'resumeFromCheckpoint' },
          { target: 'running', actions: ['refuseEndlessLoop', 'startFirstRound'] },
        ],
      },
    },
    running: {
      entry: 'recordStart',
      on: {
        'round.succeeded': [
          { guard: 'isLastRound', actions: ['collectRound', 'giveRows'] },
          { actions: ['collectRound', 'startNextRound'] },
        ],
        'round.failed': { target: 'failed', actions: 'failAsRound' },
      },
    },
    ...ends,
  },
});

export const roundChart = new Chart({
  id: 'round',
  initial: 'pending',
  on: ending,
  states: {
    pending: { on: { ...starting, 'work.began': 'running' } },
    running: { entry: 'runBody', on: endingAsBody },
    ...ends,
  },
});
