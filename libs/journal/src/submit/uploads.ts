import { encodeMessage } from '@spillway/engine';
import type { BatchListing } from '../indexes/catalog.ts';
import { headOf } from '../log/records.ts';
import { firstRecord } from '../log/reading.ts';
import { callerPatienceMs, type Store } from '../store.ts';

interface Upload {
  readonly batch: string;
  readonly blobOwner: string;
  readonly pipeline: string;
}

/** So that the blobs of an input can be found and removed if this process dies before the run is stored. */
export function listUpload(store: Store, { batch, blobOwner, pipeline }: Upload): Promise<void> {
  const bytes = encodeMessage({ pipeline, at: store.clock.date(), uploadFor: batch } satisfies BatchListing);
  return store.persist(() => store.engine.indexes.put('runs', blobOwner, bytes), callerPatienceMs);
}

/** Clears up after a submission that will write no more: its blobs go, unless it became the batch's journal. */
export async function settleUpload(store: Store, { batch, blobOwner }: Omit<Upload, 'pipeline'>): Promise<void> {
  const { blobs, indexes } = store.engine;
  const first = await firstRecord(store, batch);
  const isStored = first !== undefined && (headOf(batch, first).header?.blobOwner ?? batch) === blobOwner;
  if (!isStored) await blobs.remove(blobOwner);
  // With no key, the listing of the upload has become that of the batch.
  if (!isStored || blobOwner !== batch) await indexes.remove('runs', blobOwner);
}
