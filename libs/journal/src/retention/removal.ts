import { isEngineError } from '@spillway/engine';
import type { RunHistory } from '@spillway/history';
import { BatchHistory } from '../log/batch-history.ts';
import { listBatch, listUnsettled, relist, settleListing, unlistLetters, type Listed } from '../indexes/catalog.ts';
import { moveOut } from '../ownership/moves.ts';
import { commandLog, journalLog, startOf } from '../log/records.ts';
import type { Store } from '../store.ts';

type Removable = Pick<Listed, 'batch' | 'blobOwner' | 'ended'>;

/**
 * Removes a batch that is listed as ended, unless it must be kept after all. The journal goes first and the listing last, so
 * that a removal which is cut short is finished by the next sweep.
 */
export async function removeBatch(store: Store, listed: Removable): Promise<void> {
  const { batch, blobOwner, ended } = listed;
  const { logs, blobs, indexes } = store.engine;
  if (blobOwner) return removeKeyed(store, listed, blobOwner);
  if (ended?.isPlain) {
    await removeJournal(store, batch, await startToRecord(store, batch));
  } else {
    const history = await BatchHistory.read(store, batch, 'outline');
    if (!(await vacate(store, history))) return;
    await removeJournal(store, batch, history.header && history.start);
    await Promise.all([logs.remove(commandLog(batch)), blobs.remove(batch), unlistLetters(store, batch)]);
  }
  await indexes.remove('runs', batch);
}

/**
 * The sequence of the journal's first record, where removals are recorded. It is not kept in the listing: once the journals
 * have been restored from a backup, a listing's sequence may be that of another journal.
 */
async function startToRecord({ engine }: Store, batch: string): Promise<number | undefined> {
  const last = engine.clustered ? await engine.logs.last(journalLog(batch)) : undefined;
  return last && startOf(batch, last);
}

/** Removes a journal again if it had been removed, and the store has brought it back. Resolves with whether that is so. */
export async function finishRemoval(store: Store, { batch, header, start }: BatchHistory): Promise<boolean> {
  if (!header || !(await store.removals.has(start))) return false;
  await removeBatch(store, { batch, blobOwner: header.blobOwner });
  return true;
}

/** The removal is put on record first, unless only removing can make room for that. */
export async function removeJournal(
  store: Store,
  batch: string,
  start: number | undefined,
  upTo?: number,
): Promise<void> {
  const record = async (): Promise<void> => (start === undefined ? undefined : store.removals.add(start));
  const isRecorded = await record().then(
    () => true,
    (error: unknown) => {
      if (!isEngineError(error, 'full')) throw error;
      return false;
    },
  );
  await store.engine.logs.remove(journalLog(batch), upTo);
  if (!isRecorded) await record().catch(() => undefined);
}

/** The key may get its next run at any step, so only records that were read before the journal was checked are removed. */
async function removeKeyed(store: Store, { batch, ended }: Removable, blobOwner: string): Promise<void> {
  const { logs, blobs, indexes } = store.engine;
  const last = await logs.last(journalLog(batch));
  if (last && ended?.isPlain && last.sequence === ended.sequence) {
    await removeJournal(store, batch, startOf(batch, last), last.sequence);
  } else {
    const lastCommand = await logs.last(commandLog(batch));
    const history = await BatchHistory.read(store, batch, 'outline');
    // The key got its next run during the read, whose sequence is then of that run.
    if (!history.header && history.start > 0 && history.start < Infinity)
      return removeKeyed(store, { batch, ended }, blobOwner);
    if (history.header && history.blobOwner !== blobOwner)
      return blobs.remove(blobOwner).then(() => restoreListings(store, batch));
    if (!(await vacate(store, history))) return;
    const start = history.header && history.start;
    if (last) await removeJournal(store, batch, start, Math.max(last.sequence, history.sequence));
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
  const isInUse = history.holder !== undefined || history.unfinished.length + history.openLetters > 0;
  if (isInUse && history.header && (await store.removals.has(history.start))) return true;
  if (history.holder && (await store.engine.presence.probe(history.holder.worker)) !== 'gone') return false;
  if (history.unfinished.length > 0) return false;
  const lettered = history.present.filter((number) => (history.runs[number] as RunHistory).openLetters > 0);
  if (history.runs.length > 1 || lettered.length === 0) return moveOut(store, history, lettered);
  await relist(store, history);
  return false;
}
