import { Chart } from '../kernel/chart.ts';
import { ending, ends, starting } from '../kernel/lifecycle.ts';

/** The node before it has started again, and given other rows. The results of the rows that are still there are kept. */
const onOtherRows = [
  { guard: 'mustDrainFirst', target: 'draining', actions: 'takeWholeInput' },
  { target: 'splitting', actions: ['pauseUnits', 'forgetFailure', 'takeWholeInput', 'startOver'] },
] as const;

/** The first three come from its early input, which has a chart of its own. */
const takingRows = {
  'rows.arrived': { actions: 'takeRows' },
  'input.completed': { actions: ['takeWholeInput', 'takeLastRows'] },
  'input.replaced': onOtherRows,
  'error.thrown': { guard: 'isInputOpen', target: 'failing', actions: 'holdFailure' },
} as const;

/** A partition, a map or a join. It cuts rows into units as they arrive, and merges what those give. */
export const fanOutChart = new Chart({
  id: 'fanOut',
  initial: 'pending',
  on: {
    ...ending,
    // Each unit meets the deadline in its own way, so that those which have finished can still be merged.
    'deadline.passed': {},
  },
  states: {
    pending: {
      on: {
        ...starting,
        'work.began': { target: 'splitting', actions: 'separateInput' },
        // It meets the same error again when it starts on its whole input.
        'error.thrown': { guard: 'isInputOpen' },
        'input.completed': { actions: 'startAfresh' },
        'input.replaced': { actions: 'startAfresh' },
      },
    },
    splitting: {
      on: {
        ...takingRows,
        'input.separated': { actions: 'takeFirstRows' },
        'rows.prepared': { target: 'running', actions: ['addToPlan', 'startUnits'] },
      },
    },
    running: {
      exit: 'stopOffering',
      on: {
        ...takingRows,
        'rows.prepared': { actions: ['addToPlan', 'offerSoon', 'startUnits'] },
        'rows.aligned': { actions: ['planRest', 'startUnits'] },
        'permits.freed': { actions: 'startUnits' },
        'deadline.passed': { actions: 'startUnits' },
        'unit.advanced': { actions: ['takeSpareLanes', 'noteProgress', 'offerSoon', 'startUnits'] },
        'unit.rested': { actions: ['takeTurnBack', 'noteProgress', 'offerSoon', 'startUnits'] },
        'unit.woke': { actions: ['queueForTurn', 'startUnits'] },
        'unit.ended': [
          { guard: 'wasStopped' },
          { guard: 'failsNodeEarly', target: 'failing', actions: 'holdFailure' },
          { guard: 'failsNode', target: 'failed', actions: 'failAsUnit' },
          { actions: ['takeOutcome', 'noteProgress', 'offerSoon', 'startUnits'] },
        ],
        'firstRows.failed': [
          { guard: 'isInputOpen', target: 'failing', actions: 'holdFailure' },
          { target: 'failed', actions: 'failOnFirstRows' },
        ],
        'units.settled': 'merging',
      },
    },
    /** It has failed on its first rows. That counts only if the node before it succeeds, and so it waits for that. */
    failing: {
      entry: ['pauseUnits', 'recordWait'],
      on: {
        'unit.ended': [{ guard: 'wasStopped' }, { actions: 'takeOutcome' }],
        'error.thrown': {},
        'input.completed': { target: 'failed', actions: ['takeWholeInput', 'failAsHeld'] },
        'input.replaced': onOtherRows,
      },
    },
    /** Its input has other rows. The parts that are running a pipeline end first, so that none of their steps is repeated. */
    draining: {
      entry: ['pauseUnits', 'recordDraining'],
      on: {
        'unit.ended': [
          { guard: 'isLastUnit', target: 'splitting', actions: ['takeOutcome', 'startOver'] },
          { actions: 'takeOutcome' },
        ],
      },
    },
    merging: { entry: 'merge', on: { 'rows.merged': { actions: 'giveRows' } } },
    ...ends,
  },
});
