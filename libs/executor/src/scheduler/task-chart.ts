import { Chart } from '@spillway/actors';

const release = {
  'task.ended': { target: 'ended', actions: 'releasePlace' },
  'task.cancelled': { target: 'cancelled', actions: 'releasePlace' },
} as const;

const finishCalls = { 'task.recalled': { actions: 'startNoMoreCalls' } } as const;

const inSlot = {
  ...release,
  'task.ended': [{ guard: 'mayKeepSlot', target: 'ended', actions: 'keepSlot' }, release['task.ended']],
  'calls.blocked': { target: 'held', actions: 'vacateSlot' },
  ...finishCalls,
} as const;

const outOfSlot = { entry: 'countAsHeld', exit: 'stopCountingAsHeld' } as const;
const queueHere = { target: 'waiting', actions: 'joinLine' } as const;
const sendAway = { target: 'sentAway', actions: 'noteOffer' } as const;
const handBack = { target: 'ended', actions: ['leaveRemoteLine', 'handBack'] } as const;
const endAway = {
  'task.ended': 'ended',
  'task.cancelled': { target: 'cancelled', actions: ['recallOffer', 'leaveRemoteLine'] },
} as const;

/** A task on one worker. Its place is its turn in the worker's line, and then its slot. */
export const taskChart = new Chart({
  id: 'task',
  initial: 'unplaced',
  states: {
    unplaced: {
      on: {
        'task.queued': queueHere,
        'task.forwarded': { target: 'waitingForWorker', actions: 'joinRemoteLine' },
        'task.offered': sendAway,
        'task.cancelled': 'cancelled',
      },
    },
    waiting: {
      on: {
        'slot.granted': 'running',
        'task.offered': sendAway,
        'task.recalled': { target: 'ended', actions: ['releasePlace', 'handBack'] },
        ...release,
      },
    },
    running: { on: { 'slot.reclaimed': 'windingDown', ...inSlot } },
    // A chunk that starts no more rows, since another run needs the slot.
    windingDown: { on: inSlot },
    // All its calls wait for a rate limit or a breaker.
    held: {
      ...outOfSlot,
      on: { 'call.unblocked': { target: 'resuming', actions: 'rejoinLine' }, ...finishCalls, ...release },
    },
    resuming: { ...outOfSlot, on: { 'slot.granted': 'running', ...finishCalls, ...release } },
    // Only another worker can run it.
    waitingForWorker: {
      on: {
        'task.offered': sendAway,
        'task.recalled': handBack,
        'task.cancelled': { target: 'cancelled', actions: 'leaveRemoteLine' },
      },
    },
    // To another worker, or to a race with its hedge. If no worker takes it, it is offered again or goes back in a line.
    sentAway: {
      on: {
        'task.offered': { actions: 'noteOffer' },
        'task.queued': queueHere,
        'task.forwarded': { target: 'waitingForWorker', actions: ['leaveRemoteLine', 'rejoinRemoteLine'] },
        'task.recalled': { target: 'recalled', actions: 'windDownOffer' },
        ...endAway,
      },
    },
    // The worker that has taken it finishes the calls under way. If none has, it is handed back.
    recalled: {
      on: {
        'task.offered': { actions: ['noteOffer', 'windDownOffer'] },
        'task.queued': handBack,
        'task.forwarded': handBack,
        ...endAway,
      },
    },
    ended: { type: 'final' },
    cancelled: { type: 'final', entry: 'abortAttempt' },
  },
});
