import { isEngineError } from '@spillway/engine';
import { BatchHistory } from '../log/batch-history.ts';
import { listedBatches, unlistLetters } from '../indexes/catalog.ts';
import { commandLog, headOf, journalLog, startOf } from '../log/records.ts';
import { unlistDelayed } from '../parking/delayed-batches.ts';
import { removeJournal, restoreListings } from './removal.ts';
import type { Store } from '../store.ts';

function unlessDamaged(error: unknown): undefined {
  if (!isEngineError(error, 'damaged')) throw error;
}

/**
 * Removes a batch with all its runs and letters, if its journal is damaged. Resolves with whether it was. Its key is then free,
 * a worker that has it stops at its next write, and its queue messages are dropped when they are next delivered.
 */
export async function removeIfDamaged(store: Store, batch: string): Promise<boolean> {
  if (await BatchHistory.read(store, batch).catch(unlessDamaged)) return false;
  const { logs, blobs, indexes } = store.engine;
  const { start, blobOwner = await listedOwnerOf(store, batch) } = await salvage(store, batch);
  // The journal goes last, so that a removal which is cut short can be asked for again.
  await Promise.all([logs.remove(commandLog(batch)), blobs.remove(blobOwner), unlistLetters(store, batch)]);
  await removeJournal(store, batch, start);
  await Promise.all([indexes.remove('runs', batch), unlistDelayed(store, batch)]);
  await restoreListings(store, batch);
  return true;
}

/** What the records that can still be read say of the journal. */
async function salvage(store: Store, batch: string): Promise<{ start?: number; blobOwner?: string }> {
  const found: { start?: number; blobOwner?: string } = {};
  const read = async (): Promise<void> => {
    for await (const record of store.engine.logs.read(journalLog(batch), 0)) {
      found.start ??= record.sequence;
      try {
        const { header } = headOf(batch, record);
        found.start = startOf(batch, record);
        if (header) found.blobOwner = header.blobOwner ?? batch;
      } catch (error) {
        unlessDamaged(error);
      }
    }
  };
  await read().catch(unlessDamaged);
  return found;
}

async function listedOwnerOf(store: Store, batch: string): Promise<string> {
  for (const index of ['runs', 'delayed'] as const)
    for await (const listed of listedBatches(store, index))
      if (listed.batch === batch) return listed.blobOwner ?? batch;
  return batch;
}
