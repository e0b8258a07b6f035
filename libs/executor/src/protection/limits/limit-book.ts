import { rateOf, type Rate } from '@spillway/graph';
import { averagePerSecond, windowOf } from './window.ts';

/** After this long, a grant's worker has said what became of it. */
const settledAfterMs = 2000;
/** Old grants that ended within this long of each other become one, which bounds the book of a long window. */
const mergeWithinMs = 1000;

/** Leave for one worker to use `count` permits between two times. The rate is the one in that worker's code. */
export type Grant = Rate & {
  readonly id: string;
  readonly count: number;
  readonly from: number;
  readonly until: number;
};

/**
 * What the workers share of one limit. A grant holds its permits from its start until a window after its end, and no
 * more are ever held than the limit has. So no second or minute, wherever it begins, has more than that.
 */
export interface LimitBook {
  readonly grants: readonly Grant[];
  readonly pausedUntil: number;
}

export const blankLimit: LimitBook = { grants: [], pausedUntil: 0 };

export function retimed({ grants, pausedUntil }: LimitBook, convert: (time: number) => number): LimitBook {
  return {
    grants: grants.map((grant) => ({ ...grant, from: convert(grant.from), until: convert(grant.until) })),
    pausedUntil: pausedUntil && convert(pausedUntil),
  };
}

function isHeld(grant: Grant, rate: Rate, now: number): boolean {
  return grant.until + windowOf(rate).restMs > now;
}

/** Workers that disagree all keep to the lowest rate of those that are making calls. */
export function limitInForce({ grants }: LimitBook, own: Rate, now: number): Rate {
  const lower = (a: Rate, b: Rate): Rate => (averagePerSecond(b) < averagePerSecond(a) ? b : a);
  return rateOf(grants.filter((grant) => isHeld(grant, grant, now)).reduce(lower, own));
}

/** The grants whose permits are not free yet. */
export function heldAt({ grants }: LimitBook, inForce: Rate, now: number): Grant[] {
  return grants.filter((grant) => isHeld(grant, grant, now) || isHeld(grant, inForce, now));
}

/** Puts what became of some grants in their place, which frees the permits that were not used. */
export function settled(book: LimitBook, used: readonly Grant[]): LimitBook {
  if (used.length === 0) return book;
  const latest = new Map(used.map((grant) => [grant.id, grant]));
  const others = book.grants.filter(({ id }) => !latest.has(id));
  return { ...book, grants: [...others, ...[...latest.values()].filter(({ count }) => count > 0)] };
}

export function without(book: LimitBook, id: string): LimitBook {
  const grants = book.grants.filter((grant) => grant.id !== id);
  return grants.length < book.grants.length ? { ...book, grants } : book;
}

export function paused(book: LimitBook, until: number): LimitBook {
  return until > book.pausedUntil ? { ...book, pausedUntil: until } : book;
}

/** Adds the grant, and drops those that are over. */
export function granted(book: LimitBook, grant: Grant, now: number): LimitBook {
  const held = heldAt(book, limitInForce(book, grant, now), now);
  const isOld = ({ until }: Grant): boolean => until < now - settledAfterMs;
  return { ...book, grants: [...merged(held.filter(isOld)), ...held.filter((each) => !isOld(each)), grant] };
}

function merged(old: readonly Grant[]): Grant[] {
  const grants: Grant[] = [];
  for (const grant of old.toSorted((a, b) => a.until - b.until)) {
    const last = grants.at(-1);
    const isAlike = last && last.perSecond === grant.perSecond && last.perMinute === grant.perMinute;
    if (isAlike && grant.until - last.from <= mergeWithinMs)
      grants[grants.length - 1] = { ...last, count: last.count + grant.count, until: grant.until };
    // It has lost its id, so that its worker cannot settle it, and with it those that are merged in.
    else grants.push(grant.id ? { ...grant, id: '', from: grant.until } : grant);
  }
  return grants;
}
