import type { Cancel } from '@spillway/base';
import type { Claimant } from '../scheduler/run-share.ts';

/** `reconsider`: what it waited for has changed. `withdrawn`: its task is stopped, or is being handed back. */
export type Answer = 'granted' | 'refused' | 'reconsider' | 'withdrawn';

/** A call that may not go on yet. */
export interface Waiter {
  readonly task: Claimant;
  /** Whether it has a fallback, or a caller who waits. */
  readonly isUrgent: boolean;
  /** What it weighs under each of its rate limits. Undefined if none of them has a `cost`. */
  readonly costs?: readonly number[] | undefined;
  /** Set once the service has put it off with a `Retry-After`. */
  firstRefusedAt?: number | undefined;
  /** Whether it would rather fail than wait out a pause of its rate limit that has so long to go. */
  isTooLong?(pauseMs: number): boolean;
  /** Takes a slot for its task, unless that has one. False if it must wait for one. */
  takeSlot(): boolean;
  /** Ends the wait, and takes it out of every line that it is in. */
  answer: (answer: Answer) => void;
}

export function enlist(waiters: Set<Waiter>, waiter: Waiter): Cancel {
  waiters.add(waiter);
  return () => void waiters.delete(waiter);
}

export function firstOf<T>(items: { values(): Iterator<T, undefined> }): T | undefined {
  return items.values().next().value;
}

export function answerAll(waiters: Iterable<Waiter>, answer: Answer): void {
  for (const waiter of waiters) waiter.answer(answer);
}
