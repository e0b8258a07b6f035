import { isFinalState, runIdOf, type Entry, type RunHistory } from '@spillway/history';
import { isAddress } from '@spillway/values';
import pLimit from 'p-limit';
import type { BatchHistory } from '../log/batch-history.ts';
import { listBatch, listEnded } from '../indexes/catalog.ts';
import { listCauses } from '../indexes/causes.ts';
import { PackedEntries } from '../log/packed-entries.ts';
import { appendAfter, openJournalRecord, sealRecord, type BatchHeader } from '../log/records.ts';
import { readJournal } from '../log/reading.ts';
import { callerPatienceMs, type Store } from '../store.ts';
import { enqueue, queueOf } from './work-queue.ts';
import { listParked, parkedUntilResumed } from '../parking/parked-batches.ts';

const movesAtOnce = 32;
/** A run that takes longer than this has no business in a shared batch. */
export const longRunMs = 60_000;

/** Whether `unfinished` runs are all that keeps an old batch, and so the other runs in it, from being closed and removed. */
export function isMostlyOver({ header, runs }: BatchHistory, unfinished: number, now: number): boolean {
  return unfinished > 0 && unfinished <= runs.length / 2 && now - (header?.at ?? now) > longRunMs;
}

/**
 * Gives each of the runs a batch of its own, and completes any move that was left half done. Nobody may be supervising them.
 * Resolves with false if another writer got in between; `history` is then up to date, and it can be asked again.
 *
 * The move is recorded first. That fences the old journal, so the copy is the same whoever makes it, and a run is never live
 * in two places.
 */
export async function moveOut(store: Store, history: BatchHistory, numbers: readonly number[]): Promise<boolean> {
  const staged = (runs: readonly number[], stage: 'moving' | 'moved'): Entry[] =>
    runs.map((run) => ({ type: 'move', run, stage }));
  if (numbers.length > 0 && !(await history.append(staged(numbers, 'moving')))) return false;
  const copies = new Map<number, Entry[]>();
  for (const [number, stage] of history.moves) if (stage === 'moving') copies.set(number, []);
  // A removed journal may be back without the end of a move, whose run must not be started again.
  if (copies.size === 0 || (await store.persist(() => store.removals.has(history.start), callerPatienceMs)))
    return true;
  await store.persist(async () => {
    for (const entries of copies.values()) entries.length = 0;
    for await (const { bytes } of readJournal(store, history.batch)) {
      for (const entry of (await openJournalRecord(store, history.batch, bytes)).items)
        if (entry.type !== 'move') copies.get(entry.run)?.push({ ...entry, run: 0 });
    }
  }, callerPatienceMs);
  // Another has finished the move, and the old journal has been removed since.
  if ([...copies.values()].some((entries) => entries.length === 0)) return history.noticeRemoval().then(() => false);
  await pLimit(movesAtOnce).map([...copies], ([number, entries]) => settleIn(store, history, number, entries));
  const { holder, parked, unfinished } = history;
  return history.append(staged([...copies.keys()], 'moved'), {
    holder,
    parked: unfinished.length > 0 ? parked : undefined,
  });
}

async function settleIn(store: Store, from: BatchHistory, number: number, entries: Entry[]): Promise<void> {
  const batch = runIdOf(from.batch, number);
  const copied = new Set<string>();
  for (const [at, entry] of entries.entries()) {
    if (entry.type !== 'datum' || !isAddress(entry.content)) continue;
    // Copied, so that the old batch can be removed with all its blobs.
    const content = { ...entry.content, owner: batch };
    if (!copied.has(content.name)) await store.blobs.copy(entry.content, batch, callerPatienceMs);
    copied.add(content.name);
    entries[at] = { ...entry, content };
  }
  const header = { ...(from.header as BatchHeader), isMoved: true };
  const write = store.uniqueId();
  const history = from.runs[number] as RunHistory;
  const { status, openLetters } = history;
  const parked = status === 'paused' ? parkedUntilResumed(store, header) : undefined;
  const holder = isFinalState(status) || parked ? undefined : from.holder;
  const bytes = await sealRecord(
    store,
    batch,
    { write, header, holder, parked, items: PackedEntries.of(entries) },
    callerPatienceMs,
  );
  await appendAfter(store, batch, { expected: 0, write, bytes }, callerPatienceMs);
  if (openLetters > 0) await listBatch(store, 'letters', batch, header);
  if (isFinalState(status))
    return listEnded(store, { batch, header, runs: [{ history, status }], mayBeLettered: false });
  if (openLetters > 0)
    await listCauses(store, batch, { pipeline: header.pipeline, count: openLetters, isUnsettled: true });
  if (parked) await listParked(store, batch, { ...header, parked });
  else
    await Promise.all([listBatch(store, 'runs', batch, header), enqueue(store, queueOf(header.pipeline), { batch })]);
}
