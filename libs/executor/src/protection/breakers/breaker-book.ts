import { guardCharts, type BreakerState } from '@spillway/actors';
import type { Breaker } from '@spillway/graph';
import { clockErrorMs } from '@spillway/base';

/** What the workers share of one breaker. Its times are dates. */
export interface BreakerBook {
  readonly state: BreakerState;
  /** Transient failures in a row, on any workers. */
  readonly streak: number;
  /** How often it has opened. A call that began before the last time says nothing of the service as it is now. */
  readonly openings: number;
  /** When a probe is due; while probing, when to ask whether the probe's worker is alive. */
  readonly probeAt: number;
  readonly probe?: Probe | undefined;
  /** The time that its failed probes, and the waits before them, have taken since it opened. */
  readonly probedMs: number;
}

export interface Probe {
  readonly worker: string;
  readonly startedAt: number;
}

export const blankBreaker: BreakerBook = { state: 'closed', streak: 0, openings: 0, probeAt: 0, probedMs: 0 };

export type CallEnd = 'succeeded' | 'failed' | 'lost';

/** What a call was let through on. */
export interface Pass {
  readonly openings: number;
  readonly probe?: Probe | undefined;
}

export interface Observation extends Pass {
  readonly end: CallEnd;
  readonly at: number;
  /** For a probe. */
  readonly tookMs?: number;
}

export function isSameProbe(a: Probe | undefined, b: Probe | undefined): boolean {
  return a?.worker === b?.worker && a?.startedAt === b?.startedAt;
}

function moved({ state }: BreakerBook, event: string): BreakerState {
  return guardCharts.breaker.next(state, event) as BreakerState;
}

/** Returns `book` itself if the call changes nothing. */
export function observed(book: BreakerBook, call: Observation, { failures, resetMs }: Breaker): BreakerBook {
  const { openings } = book;
  const probeAt = call.at + resetMs;
  if (call.openings !== openings) return book;
  if (call.probe) {
    // A probe that was given up for dead still proves that the service is back.
    const counts = call.end === 'succeeded' ? book.state !== 'closed' : isSameProbe(book.probe, call.probe);
    if (!counts) return book;
    const state = moved(book, `probe.${call.end}`);
    if (state === 'closed') return { state, openings, probeAt, streak: 0, probedMs: 0 };
    const probedMs = book.probedMs + (call.end === 'failed' ? (call.tookMs ?? 0) + resetMs : 0);
    return { state, openings, probeAt, streak: book.streak, probedMs };
  }
  if (book.state !== 'closed' || call.end === 'lost') return book;
  const streak = call.end === 'failed' ? book.streak + 1 : 0;
  if (streak < failures) return streak === book.streak ? book : { ...book, streak };
  return { state: moved(book, 'failures.mounted'), streak, openings: openings + 1, probeAt, probedMs: 0 };
}

/** How long until a probe is due. A wait longer than `resetMs` means that the clock has been set back, and is over. */
export function probeDueInMs({ probeAt }: BreakerBook, date: number, { resetMs }: Breaker): number {
  return probeAt - date > resetMs + clockErrorMs ? 0 : probeAt - date;
}

/** Gives `probe` the turn, if one is due and no other is under way but `lost`. */
export function claimed(book: BreakerBook, probe: Probe, lost: Probe | undefined, breaker: Breaker): BreakerBook {
  const isDue = probeDueInMs(book, probe.startedAt, breaker) <= 0;
  if (book.state === 'closed' || !isDue || !isSameProbe(book.probe, lost)) return book;
  const open = book.probe ? { ...book, state: moved(book, 'probe.lost') } : book;
  return { ...open, state: moved(open, 'probe.started'), probe, probeAt: probe.startedAt + breaker.resetMs };
}
