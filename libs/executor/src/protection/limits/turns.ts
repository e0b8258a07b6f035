import type { Rate } from '@spillway/graph';
import { heldAt, limitInForce, type Grant, type LimitBook } from './limit-book.ts';
import { fitsIn, windowOf, type Window } from './window.ts';

/** A grant is at most this share of the limit, or one call. That bounds what a dead worker wastes. */
const blockShare = 1 / 20;
/** How long permits may be kept in hand while the key has plenty. */
export const spareForMs = 5000;
const leastSpareCalls = 16;
/** Under long windows a grant lasts at least this long, since fewer and larger ones cost them nothing. */
const longHoldMs = 1000;

/** What a call weighs under each of its limits. */
export type Costs = readonly number[];

export interface Demand {
  /** Calls that wait for a permit. With none, it asks for spares. */
  readonly waiting: number;
  /** Calls in about the last second. */
  readonly recent: number;
  /** The costs of at least one call. The first is that whose turn it is. */
  upcoming(): Iterable<Costs>;
  /** How long the worker needs to use a grant. */
  readonly holdMs: number;
}

/** What is asked of one limit. */
export interface Ask {
  readonly least: number;
  readonly most: number;
  readonly holdMs: number;
}

/** A time at which every limit of a list has room for what is asked of it. */
export interface Turn {
  readonly from: number;
  readonly asks: readonly Ask[];
  /** The place in the list of the limit that has room last. */
  readonly tightest: number;
}

type Span = readonly [from: number, to: number];

/** When the permits of one key are held, now and by the turns that workers wait for. */
export class Timetable {
  readonly window: Window;
  private readonly grants: readonly Grant[];
  private readonly opensAt: number;
  /** How many permits are held during each span, in order of time. */
  private readonly loads: (readonly [...Span, held: number])[] = [];

  constructor(
    book: LimitBook,
    own: Rate,
    private readonly now: number,
  ) {
    const rate = limitInForce(book, own, now);
    const { restMs } = (this.window = windowOf(rate));
    this.grants = heldAt(book, rate, now);
    this.opensAt = Math.max(now, book.pausedUntil);
    const changes = this.grants.flatMap(({ from, until, count }) => [
      { at: from, by: count },
      { at: until + restMs, by: -count },
    ]);
    let [since, held] = [-Infinity, 0];
    for (const { at, by } of changes.sort((a, b) => a.at - b.at)) {
      if (at > since && at > now) this.loads.push([since, at, held]);
      [since, held] = [at, held + by];
    }
  }

  /** Whether half the permits would still be free. */
  canSpare(count: number): boolean {
    const held = this.grants.reduce((total, grant) => total + grant.count, count);
    return held <= this.window.capacity / 2 && this.opensAt <= this.now;
  }

  /** The first time from which the least that is asked delays no other grant. So light calls cannot starve a heavy one. */
  firstFree({ least, holdMs }: Ask, notBefore: number): number {
    const { capacity, restMs, spacingMs } = this.window;
    // Under another worker's lower limit, a call may cost more than there is. It then goes alone.
    const needed = Math.min(least, capacity);
    const full = this.loads.filter(([, , held]) => !fitsIn(capacity, held + needed));
    const barred = full.map(([from, to]): Span => [from - holdMs - restMs, to]);
    for (const { from, count } of this.grants) barred.push([from - least * spacingMs, from + count * spacingMs]);
    barred.sort(([a], [b]) => a - b);
    return barred.reduce(
      (time, [from, to]) => (from < time && time < to ? to : time),
      Math.max(notBefore, this.opensAt),
    );
  }

  /** As much as there is room for, from the first time at which there is any. */
  place(ask: Ask, notBefore: number): Pick<Grant, 'count' | 'from' | 'until'> {
    const { capacity, restMs } = this.window;
    const from = this.firstFree(ask, notBefore);
    const until = from + ask.holdMs;
    const during = this.loads.filter(([start, end]) => end > from && start < until + restMs);
    const room = during.reduce((least, [, , held]) => Math.min(least, capacity - held), capacity);
    return { count: Math.max(ask.least, Math.min(ask.most, room)), from, until };
  }
}

/** The first turn that all the limits have free, so that none holds permits while another has none. Undefined if there are no spares. */
export function nextTurn(timetables: readonly Timetable[], demand: Demand): Turn | undefined {
  const { waiting, recent } = demand;
  const ample = asksFor(timetables, demand, Math.max(leastSpareCalls, 2 * waiting, 2 * recent), spareForMs);
  const hasPlenty = timetables.every((timetable, at) => timetable.canSpare((ample[at] as Ask).most));
  if (!hasPlenty && waiting === 0) return undefined;
  const holdMs = Math.max(demand.holdMs, timetables.every(({ window }) => window.isLong) ? longHoldMs : 0);
  const needed = Math.max(waiting, Math.ceil((recent * holdMs) / 1000));
  const asks = hasPlenty ? ample : asksFor(timetables, demand, needed, holdMs);
  for (let from = -Infinity, tightest = 0; ;) {
    const times = timetables.map((timetable, at) => timetable.firstFree(asks[at] as Ask, from));
    const latest = Math.max(...times);
    if (latest === from) return { from, asks, tightest };
    [from, tightest] = [latest, times.indexOf(latest)];
  }
}

/** Permits of each limit for the same calls: as many of those `wanted` as fit in a block of every limit, or else one. */
function asksFor(timetables: readonly Timetable[], demand: Demand, wanted: number, holdMs: number): Ask[] {
  const blocks = timetables.map(({ window }) => window.capacity * blockShare);
  let [calls, first, sums]: [number, Costs, Costs] = [0, [], []];
  for (const costs of demand.upcoming()) {
    const more = costs.map((cost, at) => cost + (sums[at] ?? 0));
    if (calls === 0) first = costs;
    else if (more.some((sum, at) => !fitsIn(blocks[at] as number, sum))) break;
    [calls, sums] = [calls + 1, more];
  }
  // Calls that have yet to come are taken to be like these.
  const fitting = Math.min(...sums.map((sum, at) => (calls * (blocks[at] as number)) / sum));
  const total = calls < demand.waiting ? calls : Math.max(calls, Math.floor(Math.min(wanted, fitting)));
  return timetables.map(({ window }, at) => {
    const most = (sums[at] as number) + ((total - calls) * (sums[at] as number)) / calls;
    // A call must not wait a minute for the sake of those behind it.
    return { least: window.isLong ? (first[at] as number) : most, most, holdMs };
  });
}
