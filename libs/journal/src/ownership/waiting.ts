import { clockErrorMs, type Clock } from '@spillway/base';
import { isFinalState } from '@spillway/history';
import type { BatchHistory } from '../log/batch-history.ts';
import { isMostlyOver, longRunMs } from './moves.ts';

/** A shorter wait is not worth the writes that parking and waking take. */
const shortestParkMs = 10_000;
/** A batch that is slow to read and resume parks only for so many times as long as that took, or for `longRunMs`. */
const parkPerResume = 20;
/** So that it has been read and claimed by the time its timer is due. */
const wakeEarlyMs = 1000;

/** For a batch whose unfinished runs all wait for timers and nothing else: the date of each one's next, by its number.
 * That of a paused run is Infinity. */
export type Waits = ReadonlyMap<number, number>;

/** Whether the batch should park. `resumeMs` is how long it took this worker to resume it. */
export function isLongWait(waits: Waits, date: number, resumeMs: number): boolean {
  return Math.min(...waits.values()) - date >= Math.max(shortestParkMs, Math.min(longRunMs, parkPerResume * resumeMs));
}

/** The dates that the waits of the batch count from, as far as its journal has been read. */
export function* datesIn({ header, runs }: BatchHistory): Generator<number> {
  if (header) yield header.at;
  for (const { actors } of runs)
    for (const { state, startedAt, updatedAt } of actors.values())
      if (!isFinalState(state)) yield* [startedAt, updatedAt];
}

/** Whether `timeOf` takes what was written at one of the dates for just written, since the clock has been set meanwhile. */
export function isAnyAhead(clock: Clock, dates: readonly number[]): boolean {
  // A little earlier, to tell it from what really has just been written.
  const earlier = dates.map((date) => date - clockErrorMs);
  return earlier.some((date) => clock.timeOf(date, date) > clock.now() - clockErrorMs / 2);
}

export function wakeDateOf(waits: Waits): number {
  return Math.min(...waits.values()) - wakeEarlyMs;
}

/** The runs that are better off in batches of their own. `earlier` is how they waited when this worker first saw them all wait. */
export function runsToMove(history: BatchHistory, waits: Waits, earlier: Waits, date: number): number[] {
  const dates = [...waits.values()].sort((a, b) => a - b);
  // Those that have ended could not be removed for as long as these few wait.
  if (isMostlyOver(history, waits.size, dates[0] as number)) return [...waits.keys()];
  if (date - (history.header?.at ?? date) <= longRunMs) return [];
  // These keep trying again, and each time the others have to be on a worker too.
  const median = dates[dates.length >> 1] as number;
  const isRestless = (run: number, next: number): boolean =>
    next < median - longRunMs && Math.abs(next - (earlier.get(run) ?? next)) > 1;
  return [...waits].flatMap(([run, next]) => (isRestless(run, next) ? run : []));
}
