// The parts that the charts of steps and chunks share. Their actions and guards are methods of `Attempting`.

/** In `pending`, before the first attempt. */
export const afterTakeover = { guard: 'wasInterrupted', actions: 'countTakeover' } as const;

const inFlight = {
  'attempt.unplaced': { actions: 'noteWait' },
  'attempt.progressed': { actions: 'noteProgress' },
  'attempt.lost': { actions: 'countLostWorker' },
} as const;

/** An attempt is held while all its calls wait for a rate limit or a breaker. */
export const whileQueued = {
  ...inFlight,
  'attempt.started': { target: 'running', actions: 'noteStart' },
  'attempt.held': { actions: 'noteHold' },
  'attempt.released': { target: 'running', actions: 'noteHold' },
  'workers.reviewed': [
    { guard: 'hasLostTooManyWorkers', target: 'failed', actions: 'failAsCrashed' },
    { actions: 'tryAgain' },
  ],
} as const;

export const whileRunning = {
  ...inFlight,
  'attempt.started': { actions: 'noteWinningHedge' },
  'attempt.held': { target: 'queued', actions: 'noteHold' },
  'attempt.released': { actions: 'noteHold' },
  // In any other state, an entry would replace its timer or its reason to wait. The next attempt records it then.
  'worker.returned': { actions: 'noteSuspicion' },
} as const;

/** It waits for a retry with no slot, and no turn in its fan-out. */
export const whileWaiting = { 'timer.rang': { actions: 'askForTurn' } } as const;

/** In any state. A restart follows a lost worker, and is the same attempt again. */
export const restarting = {
  'restart.due': [
    { guard: 'keepsCrashing', target: '.failed', actions: 'failAsCrashed' },
    { guard: 'hasLostTooManyWorkers', target: '.queued', actions: 'awaitLostWorkers' },
    { actions: ['reviewLostWorkers', 'tryAgain'] },
  ],
} as const;
