import { decodeReplaceable, encodeMessage, isEngineError } from '@spillway/engine';
import type { Store } from '../store.ts';
import { allSlots, slotsOf, staleLog, wakeLog } from './slots.ts';

const log = 'wakes/timetable';
const recordsKept = 32;
/** Stands for a slot's queues if they are unknown, or so many that the timetable would no longer be small. */
export const anyQueue = '';
const mostQueues = 32;

/** Where workers hear the date on which the next slot is to be opened. */
export const timetableSubject = 'wakes';

/** A slot that is in use. */
export interface Opening {
  /** When to open it for what has been stored since it was last claimed. */
  readonly at?: number | undefined;
  /** The queues that those wakes are for. Kept only on the embedded engine, where a process with nothing to wait for exits. */
  readonly queues?: readonly string[] | undefined;
  /** Set while a worker has it open. If the claim runs out, another opens it again. */
  readonly claim?: Claim | undefined;
}

interface Claim {
  readonly id: string;
  readonly from: number;
  readonly until: number;
  /** Of the wakes that the slot had when it was claimed. */
  readonly queues?: readonly string[] | undefined;
}

/** When the first of some slots is due, and the queues of all their wakes. */
export interface Outlook {
  readonly at: number;
  readonly queues: readonly string[];
}

/**
 * When each slot is to be opened. It is one small record, replaced by compare-and-append, so a worker finds what is due in one read.
 *
 * No wake is missed, because a writer stores its wake and then sees to it that the slot has an `at`, while a worker clears `at`
 * and then reads the slot. So either that worker reads the wake, or the slot is opened again.
 */
export type Timetable = Map<number, Opening>;

interface Stored {
  readonly count: number;
  readonly openings: readonly (readonly [number, Opening])[];
}

/** The date from which a worker may claim the slot. */
export function dueAt({ at = Infinity, claim }: Opening, date: number): number {
  if (!claim) return at;
  // A claim that was made far in the future is from before the clock was set back.
  return claim.from - date > claim.until - claim.from ? date : claim.until;
}

export function outlookOf(openings: readonly Opening[], date: number): Outlook {
  return { at: Math.min(...openings.map((opening) => dueAt(opening, date))), queues: queuesOf(...openings) };
}

export function queuesOf(...openings: Opening[]): string[] {
  return [...new Set(openings.flatMap(({ queues = [], claim }) => [...queues, ...(claim?.queues ?? [])]))];
}

/** Has the slot opened by `at`, for wakes on `queues`. Returns whether that is a change. */
export function openBy(timetable: Timetable, slot: number, at: number, queues: Iterable<string>): boolean {
  const opening = timetable.get(slot);
  const { at: before = Infinity, queues: known = [] } = opening ?? {};
  const all = [...new Set([...known, ...queues])];
  const isChange = at < before || (all.length > known.length && !known.includes(anyQueue));
  if (isChange)
    timetable.set(slot, { ...opening, at: Math.min(at, before), queues: all.length > mostQueues ? [anyQueue] : all });
  return isChange;
}

/**
 * Stores the timetable as `change` leaves it, if that returns true, and resolves with it. When another writer gets in between,
 * `change` is called again, with a newer one.
 */
export async function changeTimetable(store: Store, change: (timetable: Timetable) => boolean): Promise<Timetable> {
  const { logs } = store.engine;
  for (;;) {
    const last = await logs.last(log);
    const stored =
      last && (decodeReplaceable(last.bytes, 'The timetable of waiting runs', store.logger) as Stored | undefined);
    const isDamaged = last !== undefined && !stored;
    const timetable = new Map(isDamaged ? await slotsInUse(store) : stored?.openings);
    if (!change(timetable) && !isDamaged) return timetable;
    const count = (stored?.count ?? 0) + 1;
    try {
      await logs.append(log, encodeMessage({ count, openings: [...timetable] } satisfies Stored), last?.sequence ?? 0);
    } catch (error) {
      if (isEngineError(error, 'conflict')) continue;
      throw error;
    }
    // If this fails, the next removal takes these records too.
    if (last && count % recordsKept === 0) logs.remove(log, last.sequence).catch(() => undefined);
    return timetable;
  }
}

/**
 * Resolves with a test of whether a wake for a date that has passed may still be on its way, as when no worker has been up.
 * If not, its batch has been queued, or the wake is lost.
 */
export async function pendingWakes(store: Store): Promise<(wakeAt: number) => boolean> {
  const timetable = await changeTimetable(store, () => false);
  const date = store.clock.date();
  return (wakeAt) =>
    slotsOf(wakeAt).some((slot) => {
      const { at = Infinity, claim } = timetable.get(slot) ?? {};
      return claim !== undefined || at <= date;
    });
}

/** Tells the workers of a change. One that misses it finds out when it next reads the timetable. */
export function announce({ engine, clock }: Store, timetable: Timetable): void {
  const outlook = outlookOf([...timetable.values()], clock.date());
  if (outlook.at < Infinity) engine.bus.broadcast(timetableSubject, encodeMessage(outlook));
}

/** Stands in for a damaged timetable. Opening a slot early does no harm, so each is due now. */
async function slotsInUse({ engine: { logs } }: Store): Promise<[number, Opening][]> {
  const isUsed = await Promise.all(
    allSlots.map(async (slot) => (await logs.last(wakeLog(slot))) ?? logs.last(staleLog(slot))),
  );
  return allSlots.filter((slot) => isUsed[slot]).map((slot) => [slot, { at: 0, queues: [anyQueue] }]);
}
