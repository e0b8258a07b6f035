import { decodeMessage, encodeMessage, isEngineError, passOverDamage } from '@spillway/engine';
import type { Entry } from '@spillway/history';
import { PackedEntries, unpackEntries } from './packed-entries.ts';
import { nameOfJournal, type BatchHeader, type CheckpointRef, type Holder } from './records.ts';
import type { Tip } from './tip.ts';
import type { Store } from '../store.ts';

/** What a reader needs of a journal's records up to `tip`, to go on from there. It is a blob, and the journal stays whole. */
export interface Checkpoint<Items = readonly Entry[]> {
  readonly header: BatchHeader;
  readonly start: number;
  readonly tip: Tip;
  readonly holder: Holder | undefined;
  readonly records: number;
  readonly takeovers: number;
  /** Each run's entries, as `compact` leaves them. */
  readonly items: Items;
}

type Stored = Checkpoint<readonly unknown[]>;

export async function storeCheckpoint(store: Store, blobOwner: string, checkpoint: Checkpoint): Promise<CheckpointRef> {
  const address = store.blobs.newAddress(blobOwner);
  const bytes = encodeMessage({ ...checkpoint, items: PackedEntries.of(checkpoint.items) } satisfies Stored);
  await store.blobs.write(address, bytes, 0);
  return { address, sequence: checkpoint.tip.sequence, bytes: bytes.length };
}

/** Undefined if it is missing or damaged. */
export async function loadCheckpoint(
  store: Store,
  batch: string,
  { address }: CheckpointRef,
): Promise<Checkpoint | undefined> {
  try {
    const stored = decodeMessage(await store.blobs.bytesAt(address), `A checkpoint of ${batch}`) as Stored;
    return { ...stored, items: unpackEntries(stored.items) };
  } catch (error) {
    if (!isEngineError(error, 'missing'))
      passOverDamage(store.logger, error, `It was only a checkpoint. ${nameOfJournal(batch)} is read instead.`);
    return undefined;
  }
}
