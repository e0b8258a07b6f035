import type { Effects } from '@spillway/actors';
import type { Breaker } from '@spillway/graph';
import { clockErrorMs } from '@spillway/base';
import { breakerChart, type BreakerState } from './breaker-chart.ts';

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

/** Returns `book` itself if the call changes nothing. */
export function observed(book: BreakerBook, call: Observation, breaker: Breaker): BreakerBook {
  if (call.openings !== book.openings) return book;
  return new Change(book, breaker).after({ ...call, type: `${call.probe ? 'probe' : 'call'}.${call.end}` });
}

/** Gives `probe` the turn, if one is due and no other is under way but `lost`. */
export function claimed(book: BreakerBook, probe: Probe, lost: Probe | undefined, breaker: Breaker): BreakerBook {
  return new Change(book, breaker).after({ type: 'probe.claimed', at: probe.startedAt, probe, lost });
}

/** How long until a probe is due. A wait longer than `resetMs` means that the clock has been set back, and is over. */
export function probeDueInMs({ probeAt }: BreakerBook, date: number, { resetMs }: Breaker): number {
  return probeAt - date > resetMs + clockErrorMs ? 0 : probeAt - date;
}

interface BreakerEvent extends Pick<Observation, 'at' | 'probe' | 'tookMs'> {
  readonly type: `${'call' | 'probe'}.${CallEnd}` | 'probe.claimed';
  readonly lost?: Probe | undefined;
}

/** Carries out one step of the chart on a copy of a book. */
class Change implements Effects<typeof breakerChart.config> {
  constructor(
    private book: BreakerBook,
    private readonly breaker: Breaker,
  ) {}

  after(event: BreakerEvent): BreakerBook {
    const { before, target, after } = breakerChart.state(this.book.state).next(event, this);
    for (const action of [...before, ...after]) this[action as keyof Effects<typeof breakerChart.config>](event);
    if (target.name !== this.book.state) this.set({ state: target.name as BreakerState });
    return this.book;
  }

  completesStreak(): boolean {
    return this.book.streak + 1 >= this.breaker.failures;
  }

  isProbeDue({ at, lost }: BreakerEvent): boolean {
    return probeDueInMs(this.book, at, this.breaker) <= 0 && isSameProbe(this.book.probe, lost);
  }

  isCurrentProbe({ probe }: BreakerEvent): boolean {
    return isSameProbe(this.book.probe, probe);
  }

  extendStreak(): void {
    this.set({ streak: this.book.streak + 1 });
  }

  endStreak(): void {
    if (this.book.streak > 0) this.set({ streak: 0 });
  }

  countOpening(): void {
    this.set({ openings: this.book.openings + 1 });
  }

  scheduleProbe({ at }: BreakerEvent): void {
    this.set({ probeAt: at + this.breaker.resetMs });
  }

  recordProbe({ probe }: BreakerEvent): void {
    this.set({ probe });
  }

  forgetProbe(): void {
    this.set({ probe: undefined });
  }

  addProbeTime({ tookMs = 0 }: BreakerEvent): void {
    this.set({ probedMs: this.book.probedMs + tookMs + this.breaker.resetMs });
  }

  forgetProbeTime(): void {
    this.set({ probedMs: 0 });
  }

  private set(fields: Partial<BreakerBook>): void {
    this.book = { ...this.book, ...fields };
  }
}
