import { decodeMessage, encodeMessage, type LogRecord } from '@spillway/protocol';
import { headOf, journalLog, type Snapshot } from './records.ts';
import type { Store } from './store.ts';

/** A journal takes a snapshot after this many records: scattered among other journals', they are slow to read one by one. */
export const recordsPerSnapshot = 512;
const mostSnapshotBytes = 16 * 1024 * 1024;
/** A reader looks for snapshots once a journal proves longer than this. */
const shortJournal = 32;

interface Stretch {
  readonly previous: Snapshot | undefined;
  readonly records: readonly LogRecord[];
}

/** Packs the records since `previous` into one blob. The journal itself stays as it is. */
export async function takeSnapshot(
  store: Store,
  batch: string,
  previous: Snapshot | undefined,
): Promise<Snapshot | undefined> {
  const records: LogRecord[] = [];
  let size = 0;
  for await (const { sequence, bytes } of store.engine.logs.read(journalLog(batch), previous?.sequence ?? 0)) {
    records.push({ sequence, bytes });
    if ((size += bytes.length) > mostSnapshotBytes) break;
  }
  const sequence = records.at(-1)?.sequence;
  if (sequence === undefined) return previous;
  const address = store.blobs.newAddress(batch);
  await store.blobs.write(address, encodeMessage({ previous, records } satisfies Stretch), 0);
  return { address, sequence };
}

/** The journal's records after sequence `after`, from its snapshots as far as they go. */
export async function* readJournal(store: Store, batch: string, after: number): AsyncGenerator<LogRecord> {
  const { logs } = store.engine;
  let count = 0;
  let latest: Snapshot | undefined;
  for await (const record of logs.read(journalLog(batch), after)) {
    yield record;
    after = record.sequence;
    if (++count !== shortJournal) continue;
    latest = headOf((await logs.last(journalLog(batch))) ?? record).snapshot;
    if (latest && latest.sequence > after) break;
  }
  if (!latest || latest.sequence <= after) return;
  const stretches: Stretch[] = [];
  for (let next: Snapshot | undefined = latest; next && next.sequence > after; next = stretches.at(-1)?.previous) {
    stretches.push(decodeMessage(await store.blobs.bytesAt(next.address)) as Stretch);
  }
  for (const { records } of stretches.reverse()) yield* records.filter(({ sequence }) => sequence > after);
  yield* logs.read(journalLog(batch), latest.sequence);
}
