// The parts that the charts of all actors share. Their actions and guards are methods of `Actor`.

/** In `pending`. Takeover and replay both start an actor afresh. `configure` raises `work.began`. */
export const starting = {
  'actor.started': [
    { guard: 'hasResultToReuse', actions: ['setVariables', 'reuseResult'] },
    { actions: ['setVariables', 'configure'] },
  ],
} as const;

export const failOnError = { target: '.failed', actions: 'failWithError' } as const;

/** In any state. */
export const ending = {
  'work.succeeded': '.succeeded',
  'work.degraded': '.degraded',
  'work.skipped': '.skipped',
  'work.failed': '.failed',
  'work.cancelled': '.cancelled',
  'work.abandoned': '.abandoned',
  'error.thrown': failOnError,
  'deadline.passed': { target: '.failed', actions: 'failAsOverdue' },
} as const;

const ended = { type: 'final', entry: ['stopWork', 'recordEnd', 'tellSupervisor'] } as const;
const stopped = { type: 'final', entry: ['stopWork', 'recordEnd'] } as const;

/** An actor that is cancelled or abandoned was stopped by its supervisor, and has nothing to tell. */
export const ends = {
  succeeded: ended,
  degraded: ended,
  failed: ended,
  cancelled: stopped,
  abandoned: stopped,
  skipped: ended,
} as const;
