import { clockErrorMs, sleep } from '@spillway/base';
import { isUnreadable } from '@spillway/engine';
import { listBatch, listedBatches, settleListing, type Listed } from '../indexes/catalog.ts';
import { headOf, journalLog, type BatchHeader, type Parked } from '../log/records.ts';
import { callerPatienceMs, type Store } from '../store.ts';
import { park, tidyWakes } from './park.ts';
import { queueOf } from '../ownership/work-queue.ts';

/*
 * A batch whose runs have started, and now only wait, has no queue message either. The last record of its journal says so, and
 * so does its listing, so that a sweep need not read the journal.
 */

const lookEveryMs = 100;

/** False once it is due, and also if the store's clock has been set back past the parking, which would make the wake late. */
export function isParked(parked: Parked | undefined, date: number): parked is Parked {
  return parked !== undefined && parked.until > date + clockErrorMs && parked.at <= date + clockErrorMs;
}

/** For a batch whose unfinished runs are all paused. It has no wake. */
export function parkedUntilResumed({ clock }: Store, { pipeline }: BatchHeader): Parked {
  return { at: clock.date(), until: Infinity, by: '', queue: queueOf(pipeline) };
}

/** Lists the batch as parked by its record `sequence`. */
export async function listParked(
  store: Store,
  batch: string,
  header: BatchHeader & { readonly parked: Parked },
  sequence?: number,
): Promise<void> {
  await listBatch(store, 'runs', batch, header);
  // It may have been cancelled meanwhile, in which case that has replaced the listing of its end.
  await settleListing(store, batch, sequence);
}

/** Once this resolves, the caller may acknowledge its message of that queue. */
export async function storeWake(store: Store, batch: string, { queue, until }: Parked): Promise<void> {
  if (until < Infinity) await park(store, { batch, queue, wakeAt: until });
}

/** For a batch that may now have a wake that it does not need, or two. */
export async function tidyWakesOf(store: Store, batch: string, { queue, until }: Parked): Promise<void> {
  if (until < Infinity) await tidyWakes(store, { batch, queue, wakeAt: until });
}

/**
 * Resolves when each batch that `worker` has parked until some date has been woken or cancelled. It goes by the listings that
 * were written since the date `since`, so the worker need remember none.
 */
export async function untilWoken(
  store: Store,
  { worker, since }: { worker: string; since: number },
  isClosed: () => boolean,
): Promise<void> {
  const findBefore = async (position: number | undefined): Promise<Listed | undefined> => {
    for await (const listed of listedBatches(store, 'runs', position)) {
      if (listed.parked?.by === worker && listed.parked.until < Infinity) return listed;
      if ((listed.ended?.at ?? listed.listedAt ?? since) < since) break;
    }
    return undefined;
  };
  const isStillParked = async (batch: string): Promise<boolean> => {
    try {
      const last = await store.engine.logs.last(journalLog(batch));
      const parked = last && headOf(batch, last).parked;
      return parked?.by === worker && parked.until < Infinity;
    } catch (error) {
      if (isUnreadable(error)) return false;
      throw error;
    }
  };
  for (let listed: Listed | undefined; !isClosed();) {
    listed = await store.persist(() => findBefore(listed?.position), callerPatienceMs);
    if (!listed) return;
    const { batch } = listed;
    while (!isClosed() && (await store.persist(() => isStillParked(batch), Infinity)))
      await sleep(store.clock, lookEveryMs);
  }
}
