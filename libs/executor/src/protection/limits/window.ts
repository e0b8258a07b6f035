import type { Rate } from '@spillway/graph';

/** A rate as permits. Each rests for the window's length after the last moment at which it may have been used. */
export interface Window {
  readonly capacity: number;
  /** The length, and a margin for errors in reading the store's clock and for calls that are slow on their way. */
  readonly restMs: number;
  /** How far apart permits are spread. A minute's fit in a second, so that a job that fits in the minute hardly waits. */
  readonly spacingMs: number;
  /** Whether permits come free in lumps, far apart. */
  readonly isLong: boolean;
}

export function windowOf({ perSecond, perMinute }: Rate): Window {
  const capacity = Math.max(1, Math.floor(perSecond ?? perMinute));
  return perSecond === undefined
    ? { capacity, restMs: 60_000 / Math.min(1, perMinute) + 1000, spacingMs: 1000 / capacity, isLong: true }
    : { capacity, restMs: (1000 * capacity) / perSecond + 50, spacingMs: 1000 / perSecond, isLong: false };
}

export function averagePerSecond({ perSecond, perMinute }: Rate): number {
  return perSecond ?? perMinute / 60;
}

/** Costs may be fractions, whose sums are not exact. */
export function fitsIn(room: number, amount: number): boolean {
  return amount <= room * (1 + 1e-12);
}
