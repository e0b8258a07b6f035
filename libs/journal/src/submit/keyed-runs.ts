import { listBatch } from '../indexes/catalog.ts';
import { headOf, journalLog, startOf } from '../log/records.ts';
import { firstRecord } from '../log/reading.ts';
import { isDelayed, parkDelayed } from '../parking/delayed-batches.ts';
import { callerPatienceMs, type Store } from '../store.ts';
import { isUnattended } from '../ownership/attendance.ts';
import { enqueue, queueOf } from '../ownership/work-queue.ts';

/** A key either has a run, or is free: a new journal then goes after sequence `after`. */
export type KeyState = { readonly isTaken: true } | { readonly isTaken: false; readonly after: number };

/**
 * Looks for the run of a key, which names its `batch`. One that nobody is supervising is queued or parked again, so that whoever waits for
 * it gets an answer: its submitter may have died before queueing it. One that was removed and has come back does not count.
 */
export function rejoin(store: Store, batch: string, pipeline: string): Promise<KeyState> {
  const { logs, blobs } = store.engine;
  return store.persist(async (): Promise<KeyState> => {
    const last = await logs.last(journalLog(batch));
    if (!last) return { isTaken: false, after: 0 };
    const head = headOf(batch, last);
    const { header } = head;
    const [first, wasRemoved] = await Promise.all([
      header ? last : firstRecord(store, batch),
      store.removals.has(startOf(batch, last)),
    ]);
    // The next run takes over the listing, after which no sweep would find these.
    if (first && wasRemoved) await blobs.remove(headOf(batch, first).header?.blobOwner ?? batch);
    if (!first || wasRemoved) return { isTaken: false, after: last.sequence };
    if (header && isDelayed(store, header)) return parkDelayed(store, batch, header).then(() => ({ isTaken: true }));
    const needsMessage = await isUnattended(store, head);
    await Promise.all([
      header && listBatch(store, 'runs', batch, header),
      needsMessage && enqueue(store, queueOf(pipeline), { batch }),
    ]);
    return { isTaken: true };
  }, callerPatienceMs);
}
