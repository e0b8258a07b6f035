/** Added to every second, for errors in reading the store's clock and for calls that are slower on their way than others. */
const marginMs = 50;
/** A grant is at most this much of the limit's time, which bounds both a burst and what a dead worker wastes. */
const blockMs = 50;
/** How long permits may be kept in hand while the key has plenty. */
export const spareForMs = 5000;
const leastSpare = 16;

/** Leave for one worker to start `count` calls between two times. */
export interface Grant {
  readonly id: string;
  readonly count: number;
  readonly from: number;
  readonly until: number;
  /** The limit in that worker's code. */
  readonly perSecond: number;
}

/**
 * What the workers share of one limit. It has a second's worth of permits, and each rests for a second after the last
 * moment at which it may have been used. So no second, wherever it begins, has more calls than that.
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

export interface Demand {
  readonly id: string;
  readonly perSecond: number;
  /** Calls that wait for a permit. With none, it asks for spares. */
  readonly waiting: number;
  /** Calls in about the last second. */
  readonly recent: number;
  /** How long the worker needs to use a grant. */
  readonly holdMs: number;
}

function capacityOf(perSecond: number): number {
  return Math.max(1, Math.floor(perSecond));
}

function freedAt({ until }: Grant, perSecond: number): number {
  return until + (1000 * capacityOf(perSecond)) / perSecond + marginMs;
}

function heldAt({ grants }: LimitBook, now: number): Grant[] {
  return grants.filter((grant) => freedAt(grant, grant.perSecond) > now);
}

/** Workers that disagree all keep to the lowest limit of those that are making calls. */
export function limitInForce(book: LimitBook, own: number, now: number): number {
  return heldAt(book, now).reduce((lowest, grant) => Math.min(lowest, grant.perSecond), own);
}

/** Puts what became of some grants in their place, which frees the permits that were not used. */
export function settled(book: LimitBook, used: readonly Grant[]): LimitBook {
  if (used.length === 0) return book;
  const others = book.grants.filter((grant) => !used.some(({ id }) => id === grant.id));
  return { ...book, grants: [...others, ...used.filter(({ count }) => count > 0)] };
}

export function paused(book: LimitBook, until: number): LimitBook {
  return until > book.pausedUntil ? { ...book, pausedUntil: until } : book;
}

/** Adds a grant that starts after all the others, so workers take turns. Spares are given only while half the permits are free. */
export function reserved(book: LimitBook, demand: Demand, now: number): LimitBook {
  const { id, waiting, recent, holdMs } = demand;
  const grants = heldAt(book, now);
  const perSecond = limitInForce(book, demand.perSecond, now);
  const capacity = capacityOf(perSecond);
  const block = capacityOf((perSecond * blockMs) / 1000);
  let held = grants.reduce((total, { count }) => total + count, 0);
  const ample = Math.min(block, Math.max(leastSpare, 2 * waiting, 2 * recent));
  const hasPlenty = held + ample <= capacity / 2 && book.pausedUntil <= now;
  if (!hasPlenty && waiting === 0) return book;
  const count = hasPlenty ? ample : Math.min(block, Math.max(waiting, Math.ceil((recent * holdMs) / 1000)));
  let from = grants.reduce(
    (latest, grant) => Math.max(latest, grant.from + (1000 * grant.count) / perSecond),
    Math.max(now, book.pausedUntil),
  );
  for (const grant of grants.toSorted((a, b) => a.until - b.until)) {
    if (held + count <= capacity) break;
    held -= grant.count;
    from = Math.max(from, freedAt(grant, perSecond));
  }
  const until = from + (hasPlenty ? spareForMs : holdMs);
  return { ...book, grants: [...grants, { id, count, from, until, perSecond: demand.perSecond }] };
}
