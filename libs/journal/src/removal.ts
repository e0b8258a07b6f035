import type { RunHistory } from '@spillway/protocol';
import { BatchHistory } from './batch-history.ts';
import { listBatch, listUnsettled, relist, settleListing, unlistLetters, type Listed } from './catalog.ts';
import { moveOut } from './moves.ts';
import { commandLog, journalLog } from './records.ts';
import type { Store } from './store.ts';

/**
 * Removes a batch that is listed as ended, unless it must be kept after all. The journal goes first and the listing last, so
 * that a removal which is cut short is finished by the next sweep.
 */
export async function removeBatch(store: Store, listed: Listed): Promise<void> {
  const { batch, blobOwner, ended } = listed;
  const { logs, blobs, indexes } = store.engine;
  if (blobOwner) return removeKeyed(store, listed, blobOwner);
  if (!ended?.isPlain && !(await vacate(store, await BatchHistory.read(store, batch, 'outline')))) return;
  await logs.remove(journalLog(batch));
  if (!ended?.isPlain)
    await Promise.all([logs.remove(commandLog(batch)), blobs.remove(batch), unlistLetters(store, batch)]);
  await indexes.remove('runs', batch);
}

/** The key may get its next run at any step, so only records that were read before the journal was checked are removed. */
async function removeKeyed(store: Store, { batch, ended }: Listed, blobOwner: string): Promise<void> {
  const { logs, blobs, indexes } = store.engine;
  const last = await logs.last(journalLog(batch));
  if (last && ended?.isPlain && last.sequence === ended.sequence) {
    await logs.remove(journalLog(batch), last.sequence);
  } else {
    const lastCommand = await logs.last(commandLog(batch));
    const history = await BatchHistory.read(store, batch, 'outline');
    if (history.header && history.blobOwner !== blobOwner)
      return blobs.remove(blobOwner).then(() => restoreListings(store, batch));
    if (!(await vacate(store, history))) return;
    if (last) await logs.remove(journalLog(batch), Math.max(last.sequence, history.sequence));
    await Promise.all([
      lastCommand && logs.remove(commandLog(batch), lastCommand.sequence),
      blobs.remove(blobOwner),
      unlistLetters(store, batch),
    ]);
  }
  await indexes.remove('runs', batch);
  await restoreListings(store, batch);
}

/** For after a key's listings were removed, since they may have been those of its next run. */
export async function restoreListings(store: Store, batch: string): Promise<void> {
  const history = await BatchHistory.read(store, batch, 'outline');
  const { header } = history;
  if (!header) return;
  // A letter may be on its way to the journal. If none is, settling takes it off those lists again.
  await Promise.all([
    listBatch(store, 'runs', batch, header),
    listBatch(store, 'letters', batch, header),
    listUnsettled(store, history),
  ]);
  await settleListing(store, batch);
}

/** Moves out the runs that have open letters. Resolves with whether nothing is left that must be kept. */
async function vacate(store: Store, history: BatchHistory): Promise<boolean> {
  if (history.holder && (await store.engine.presence.probe(history.holder.worker)) !== 'gone') return false;
  if (history.unfinished.length > 0) return false;
  const lettered = history.present.filter((number) => (history.runs[number] as RunHistory).openLetters > 0);
  if (history.runs.length > 1 || lettered.length === 0) return moveOut(store, history, lettered);
  await relist(store, history);
  return false;
}
