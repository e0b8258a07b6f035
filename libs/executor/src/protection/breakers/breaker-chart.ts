import { Chart, type StateOf } from '@spillway/actors';

/** A breaker's state is the whole cluster's, and its actions change the book that the workers share. */
export const breakerChart = new Chart({
  id: 'breaker',
  initial: 'closed',
  states: {
    closed: {
      entry: ['endStreak', 'forgetProbeTime'],
      on: {
        'call.succeeded': { actions: 'endStreak' },
        'call.failed': [
          { guard: 'completesStreak', target: 'open', actions: ['extendStreak', 'countOpening'] },
          { actions: 'extendStreak' },
        ],
      },
    },
    open: {
      entry: 'scheduleProbe',
      on: {
        'probe.claimed': { guard: 'isProbeDue', target: 'probing' },
        // A probe that was given up for dead still proves that the service is back.
        'probe.succeeded': 'closed',
      },
    },
    probing: {
      entry: ['recordProbe', 'scheduleProbe'],
      exit: 'forgetProbe',
      on: {
        'probe.succeeded': 'closed',
        'probe.failed': { guard: 'isCurrentProbe', target: 'open', actions: 'addProbeTime' },
        'probe.lost': { guard: 'isCurrentProbe', target: 'open' },
        'probe.claimed': { guard: 'isProbeDue', target: 'probing', reenter: true },
      },
    },
  },
});

export type BreakerState = StateOf<typeof breakerChart.config>;

export const breakerStates = Object.keys(breakerChart.config.states) as readonly BreakerState[];
