import { listBatch, relist, settleListing } from '../indexes/catalog.ts';
import { BatchHistory } from '../log/batch-history.ts';
import { headOf, journalLog, type BatchHeader } from '../log/records.ts';
import { enqueue, queueOf } from '../ownership/work-queue.ts';
import { callerPatienceMs, type Store } from '../store.ts';
import { park, tidyWakes } from './park.ts';
import type { Wake } from './wakes.ts';

/*
 * A delayed batch has no queue message until it is due. Until then it is listed in the index `delayed` and not in `runs`, so that
 * sweeps, and listings of other runs, do not have to pass over it.
 */

export function isDelayed({ clock }: Store, { startAt = 0 }: Pick<BatchHeader, 'startAt'>): boolean {
  return startAt > clock.date();
}

/** The wake that starts a delayed batch. */
export function wakeOf(batch: string, { pipeline, startAt = 0 }: Pick<BatchHeader, 'pipeline' | 'startAt'>): Wake {
  return { batch, queue: queueOf(pipeline), wakeAt: startAt, isDelayed: true };
}

/** Lists a delayed batch that may be listed in `runs`, such as an upload or its key's earlier run. */
export async function listDelayed(store: Store, batch: string, header: BatchHeader): Promise<void> {
  await listBatch(store, 'delayed', batch, header);
  await store.persist(() => store.engine.indexes.remove('runs', batch), callerPatienceMs);
  if (isDelayed(store, header) && (await untouchedHeader(store, batch))) return;
  // It has been woken, or runs of it have been cancelled, so it does belong there.
  await listBatch(store, 'runs', batch, header);
  await settleListing(store, batch);
  await unlistDelayed(store, batch);
}

/** Parks a delayed batch that may have been parked before. */
export async function parkDelayed(store: Store, batch: string, header: BatchHeader): Promise<void> {
  await listDelayed(store, batch, header);
  const wake = wakeOf(batch, header);
  await Promise.all([park(store, wake), tidyWakes(store, wake)]);
}

/** Lists a delayed batch that is due among the other runs, where a sweep finds it if its message is lost, and queues it. */
export async function startDelayed(store: Store, wake: Wake): Promise<void> {
  const { batch, queue } = wake;
  const header = await waitingHeader(store, wake);
  if (!header) return;
  await listBatch(store, 'runs', batch, header);
  await enqueue(store, queue, { batch });
  await store.engine.indexes.remove('delayed', batch);
}

/** For after runs of a batch have been cancelled, paused or resumed. If it was delayed, it now has runs that do not wait, and may need no wake. */
export async function noteStatusChange(
  store: Store,
  { batch, header, parked, unfinished, sequence }: BatchHistory,
): Promise<void> {
  if (header?.startAt === undefined) return;
  if (unfinished.length === 0) await tidyWakes(store, wakeOf(batch, header));
  else await listBatch(store, 'runs', batch, { ...header, parked }).then(() => settleListing(store, batch, sequence));
  await unlistDelayed(store, batch);
}

/** The header of the wake's batch, if the wake is still needed. If the batch has ended or gone, its listings are put right. */
export async function waitingHeader(store: Store, wake: Wake): Promise<BatchHeader | undefined> {
  const { batch } = wake;
  let header = await untouchedHeader(store, batch);
  if (!header) {
    const history = await BatchHistory.read(store, batch, 'outline');
    if (history.unfinished.length > 0) header = history.header;
    else await relist(store, history);
  }
  if (!header && wake.isDelayed) await unlistDelayed(store, batch);
  // A key's next run has a wake of its own.
  return (header?.startAt ?? 0) > wake.wakeAt ? undefined : header;
}

export async function unlistDelayed(store: Store, batch: string): Promise<void> {
  await store.persist(() => store.engine.indexes.remove('delayed', batch), callerPatienceMs);
  // That may have been the listing of its key's next run.
  const header = await untouchedHeader(store, batch);
  if (header && isDelayed(store, header)) await listBatch(store, 'delayed', batch, header);
}

/** Undefined unless the journal has just its first record. */
async function untouchedHeader(store: Store, batch: string): Promise<BatchHeader | undefined> {
  const last = await store.persist(() => store.engine.logs.last(journalLog(batch)), callerPatienceMs);
  return last && headOf(batch, last).header;
}
