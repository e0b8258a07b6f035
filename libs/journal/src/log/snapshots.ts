import { decodeMessage, encodeMessage, isEngineError, passOverDamage, type LogRecord } from '@spillway/engine';
import { damagedJournal, headOf, journalLog, type Snapshot } from './records.ts';
import type { Store } from '../store.ts';

/** A journal takes a snapshot after this many records: scattered among other journals', they are slow to read one by one. */
export const recordsPerSnapshot = 512;
const mostSnapshotBytes = 16 * 1024 * 1024;

interface Stretch {
  readonly previous: Snapshot | undefined;
  readonly records: readonly LogRecord[];
}

/** Packs the records since `previous` into one blob. The journal itself stays as it is. */
export async function takeSnapshot(
  store: Store,
  {
    batch,
    blobOwner,
    start,
    snapshot: previous,
  }: { batch: string; blobOwner: string; start: number; snapshot: Snapshot | undefined },
): Promise<Snapshot | undefined> {
  const records: LogRecord[] = [];
  let size = 0;
  for await (const { sequence, bytes } of store.engine.logs.read(journalLog(batch), previous?.sequence ?? start - 1)) {
    records.push({ sequence, bytes });
    if ((size += bytes.length) > mostSnapshotBytes) break;
  }
  const sequence = records.at(-1)?.sequence;
  if (sequence === undefined) return previous;
  const address = store.blobs.newAddress(blobOwner);
  await store.blobs.write(address, encodeMessage({ previous, records } satisfies Stretch), 0);
  return { address, sequence };
}

/** The journal's records after sequence `after`. A reading from the start uses its snapshots, as far as they go. */
export function readJournal(store: Store, batch: string, after: number): AsyncIterable<LogRecord> {
  return after > 0 ? store.engine.logs.read(journalLog(batch), after) : readWhole(store, batch);
}

export async function firstRecord(store: Store, batch: string): Promise<LogRecord | undefined> {
  for await (const record of readWhole(store, batch)) return record;
  return undefined;
}

async function* readWhole(store: Store, batch: string): AsyncGenerator<LogRecord, void> {
  const { logs } = store.engine;
  const last = await logs.last(journalLog(batch));
  if (!last) return;
  const { start, snapshot } = headOf(batch, last);
  if (start === undefined) return yield* [last];
  let isFirst = true;
  for await (const record of logs.read(journalLog(batch), start - 1)) {
    if (isFirst && record.sequence !== start) {
      // A journal that starts later is of the key's next run.
      if (record.sequence > last.sequence || (await store.removals.has(start))) return;
      throw damagedJournal(batch, 'its first record has gone');
    }
    isFirst = false;
    yield record;
    if (snapshot) return yield* readSnapshots(store, batch, snapshot, start);
  }
}

async function* readSnapshots(
  store: Store,
  batch: string,
  latest: Snapshot,
  after: number,
): AsyncGenerator<LogRecord, void> {
  const stretches: Stretch[] = [];
  try {
    for (let next: Snapshot | undefined = latest; next; next = stretches.at(-1)?.previous) {
      stretches.push(decodeMessage(await store.blobs.bytesAt(next.address), `A snapshot of ${batch}`) as Stretch);
    }
  } catch (error) {
    if (!isEngineError(error, 'missing')) passOverDamage(store.logger, error, 'It was only a copy of the journal.');
    yield* store.engine.logs.read(journalLog(batch), after);
    return;
  }
  for (const { records } of stretches.reverse()) yield* records.filter(({ sequence }) => sequence > after);
  yield* store.engine.logs.read(journalLog(batch), latest.sequence);
}
