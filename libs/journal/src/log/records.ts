import { damageError, decodeMessage, encodeMessage, isEngineError } from '@spillway/engine';
import type { EngineError, LogRecord } from '@spillway/engine';
import type { DatumEntry, Entry } from '@spillway/history';
import { encode, decode, type BlobAddress } from '@spillway/values';
import { unpackEntries } from './packed-entries.ts';
import type { Store } from '../store.ts';

/** The worker that has a batch, and the queue message that is its lease. */
export interface Holder {
  readonly worker: string;
  readonly lease: string;
}

export interface BatchHeader {
  readonly pipeline: string;
  readonly at: number;
  /** No worker takes it on before then: the latest `startAt` of its runs. */
  readonly startAt?: number | undefined;
  /** The process that waits for its results. */
  readonly replyTo: string;
  /** Set if its one run was moved here from a shared batch. The batch is then named by that run's id. */
  readonly isMoved?: boolean;
  /** Only under a key, whose runs share the batch's name one after another: the owner of this run's blobs. */
  readonly blobOwner?: string;
}

/** Where a checkpoint is, the sequence of the last record that it stands for, and its size. */
export interface CheckpointRef {
  readonly address: BlobAddress;
  readonly sequence: number;
  readonly bytes: number;
}

/** Says that all of a batch's runs wait, and that no worker need have it until a date. */
export interface Parked {
  readonly at: number;
  /** Infinity if only a message that is sent for another reason will wake it. */
  readonly until: number;
  /** The worker that parked it, and the queue that its lease was of. */
  readonly by: string;
  readonly queue: string;
}

/** What a record says besides its items. It can be read without fetching them. */
export interface RecordHead {
  /** Tells a writer whether a write whose answer it missed is its own. */
  readonly write: string;
  /** Only on the first record of a journal. */
  readonly header?: BatchHeader | undefined;
  /**
   * On every other record, and on commands: the sequence of that first record. A killed NATS server can bring back records
   * that were removed, and a key that was used again must not meet those of its earlier run.
   */
  readonly start?: number | undefined;
  /** On all but a journal's first record: the sequence of the one before, so that a reader notices one that has gone. */
  readonly previous?: number | undefined;
  /** Absent while nobody has the batch. */
  readonly holder?: Holder | undefined;
  /** The journal's latest. */
  readonly checkpoint?: CheckpointRef | undefined;
  readonly parked?: Parked | undefined;
  /** Set if every run had ended. */
  readonly isClosed?: boolean | undefined;
}

export interface StoredRecord<Item> extends RecordHead {
  /** In a blob, if they do not fit. */
  readonly items: readonly Item[] | BlobAddress;
}

export function journalLog(batch: string): string {
  return `journal/${batch}`;
}

export function commandLog(batch: string): string {
  return `commands/${batch}`;
}

/** The bytes of a record of any size. */
export async function sealRecord<Item>(
  store: Store,
  blobOwner: string,
  record: StoredRecord<Item>,
  patienceMs: number,
  beforeSpill?: () => unknown,
): Promise<Uint8Array> {
  const { maxRecordBytes } = store.engine;
  const bytes = bytesIn(record.items) > maxRecordBytes ? undefined : encodeMessage(record);
  if (bytes && bytes.length <= maxRecordBytes) return bytes;
  await beforeSpill?.();
  const items = store.blobs.newAddress(blobOwner);
  await store.blobs.write(items, encode(record.items), patienceMs);
  return encodeMessage({ ...record, items });
}

/** What the encoded datums among the items take, which spares encoding a record only to find it too large. */
function bytesIn(items: StoredRecord<unknown>['items']): number {
  let total = 0;
  for (const item of items as readonly (Partial<DatumEntry> | null)[])
    if (typeof item === 'object' && item?.content instanceof Uint8Array) total += item.content.length;
  return total;
}

/** For the start of a sentence. */
export function nameOfJournal(batch: string): string {
  return `The journal of ${batch.includes('-') ? `run ${batch}` : `the runs ${batch}-*`}`;
}

export function damagedJournal(batch: string, how: string): EngineError {
  return damageError(nameOfJournal(batch), how, remedyFor(batch));
}

function remedyFor(batch: string): string {
  return `give up its runs with 'spillway remove-damaged ${batch.includes('-') ? batch : `${batch}-0`}'`;
}

/** Of a record of the batch's journal. */
export function headOf(batch: string, record: Pick<LogRecord, 'bytes'>): RecordHead {
  return decodeMessage(record.bytes, nameOfJournal(batch), remedyFor(batch)) as RecordHead;
}

/** The sequence of the first record of the journal that `record` is in. */
export function startOf(batch: string, record: LogRecord): number {
  return headOf(batch, record).start ?? record.sequence;
}

export async function openRecord<Item>(
  store: Store,
  record: StoredRecord<Item>,
): Promise<RecordHead & { items: readonly Item[]; isSpilled: boolean }> {
  const { items } = record;
  const isSpilled = 'owner' in items;
  return { isSpilled, ...record, items: isSpilled ? (decode(await store.blobs.bytesAt(items)) as Item[]) : items };
}

export async function openJournalRecord(
  store: Store,
  batch: string,
  bytes: Uint8Array,
): Promise<RecordHead & { items: readonly Entry[]; isSpilled: boolean }> {
  const record = await openRecord(store, headOf(batch, { bytes }) as StoredRecord<unknown>);
  return { ...record, items: unpackEntries(record.items) };
}

/**
 * Appends exactly once, right after sequence `expected`. Resolves with undefined if another writer got there first.
 * `confirm` is asked before each try, and rejects if that sequence no longer stands for the record that it did.
 */
export function appendAfter(
  store: Store,
  batch: string,
  { expected, write, bytes }: { expected: number; write: string; bytes: Uint8Array },
  patienceMs: number,
  confirm?: () => Promise<void> | undefined,
): Promise<number | undefined> {
  const { logs } = store.engine;
  let tries = 0;
  return store.persist(async () => {
    const confirming = confirm?.();
    if (confirming) await confirming;
    tries++;
    try {
      return await logs.append(journalLog(batch), bytes, expected);
    } catch (error) {
      if (!isEngineError(error, 'conflict')) throw error;
      if (tries === 1) return undefined;
      // An earlier try may have been stored although its answer never came.
      for await (const record of logs.read(journalLog(batch), expected)) {
        return headOf(batch, record).write === write ? record.sequence : undefined;
      }
      return undefined;
    }
  }, patienceMs);
}
