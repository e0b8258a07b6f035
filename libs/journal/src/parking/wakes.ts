import { addTo } from '@spillway/base';
import { decodeMessage, encodeMessage, passOverDamage } from '@spillway/engine';
import type { Store } from '../store.ts';
import { placeOf, staleLog, wakeLog } from './slots.ts';
import { announce, changeTimetable, openBy } from './timetable.ts';

const mostRecordBytes = 64 * 1024;
/** How long a wake that is no longer needed may stay. Clearing it out rewrites its slot, so that is not done for each. */
const staleForMs = 3_600_000;
/** On the embedded engine such a wake keeps its worker's process alive, so a slot that is cheap to rewrite is cleared sooner. */
const smallSlot = { wakes: 200, staleForMs: 500 };

/** Asks for a message for `batch` on `queue`. */
export interface Wake {
  readonly batch: string;
  readonly queue: string;
  /** A date. */
  readonly wakeAt: number;
  /** Set if the batch has not started, and so is in the index of delayed runs. */
  readonly isDelayed?: boolean;
  /** Set on a note that asks for nothing, and says that the batch's wakes for this date may be needless or repeated. */
  readonly isStale?: boolean;
}

type Row = readonly [batch: string, queue: string, wakeAt: number, isDelayed: boolean];

/** Adds the wakes to their slots, and then the slots to the timetable. Repeating it only repeats the wakes. */
export async function storeWakes(store: Store, wakes: readonly Wake[]): Promise<void> {
  const { engine, clock } = store;
  const date = clock.date();
  const [rows, staleRows] = [new Map<number, Row[]>(), new Map<number, Row[]>()];
  const openings = new Map<number, number>();
  const clearAt = new Map<number, number>();
  for (const { batch, queue, wakeAt, isDelayed = false, isStale } of wakes) {
    const { slot, openAt } = placeOf(wakeAt, date);
    if (isStale && !clearAt.has(slot)) clearAt.set(slot, date + (await staleMsOf(store, slot)));
    const tidyAt = isStale ? (clearAt.get(slot) as number) : Infinity;
    if (isStale && wakeAt < tidyAt) continue;
    addTo(isStale ? staleRows : rows, slot, [batch, queue, wakeAt, isDelayed]);
    openings.set(slot, Math.min(openings.get(slot) ?? Infinity, openAt, tidyAt));
  }
  if (openings.size === 0) return;
  const mostBytes = Math.min(mostRecordBytes, engine.maxRecordBytes);
  const append = (bySlot: typeof rows, logOf: typeof wakeLog): Promise<number>[] =>
    [...bySlot].flatMap(([slot, own]) =>
      recordsOf(own, mostBytes).map((bytes) => engine.logs.append(logOf(slot), bytes)),
    );
  await Promise.all([...append(rows, wakeLog), ...append(staleRows, staleLog)]);
  const queuesIn = (slot: number): string[] => (engine.clustered ? [] : (rows.get(slot) ?? []).map((row) => row[1]));
  let isNews = false as boolean;
  const timetable = await changeTimetable(
    store,
    (current) => (isNews = [...openings].filter(([slot, at]) => openBy(current, slot, at, queuesIn(slot))).length > 0),
  );
  if (isNews) announce(store, timetable);
}

async function staleMsOf(store: Store, slot: number): Promise<number> {
  if (store.engine.clustered) return staleForMs;
  for await (const { wakes } of readWakes(store, wakeLog(slot), smallSlot.wakes))
    if (wakes.length >= smallSlot.wakes) return staleForMs;
  return smallSlot.staleForMs;
}

function recordsOf(rows: readonly Row[], mostBytes: number): Uint8Array[] {
  const bytes = encodeMessage(rows);
  if (bytes.length <= mostBytes || rows.length === 1) return [bytes];
  const half = rows.length >> 1;
  return [...recordsOf(rows.slice(0, half), mostBytes), ...recordsOf(rows.slice(half), mostBytes)];
}

/** Some of a log's wakes, and the sequence of the last record that they are from. */
export interface Page {
  readonly wakes: Wake[];
  readonly upTo: number;
  readonly isLast: boolean;
}

/** Reads what the log holds when it is called, in pages of about `size` wakes. */
export async function* readWakes({ engine, logger }: Store, log: string, size: number): AsyncGenerator<Page> {
  const last = await engine.logs.last(log);
  if (!last) return;
  let wakes: Wake[] = [];
  for await (const { sequence, bytes } of engine.logs.read(log, 0)) {
    if (sequence > last.sequence) break;
    try {
      for (const [batch, queue, wakeAt, isDelayed] of decodeMessage(bytes, `Record ${sequence} of ${log}`) as Row[])
        wakes.push({ batch, queue, wakeAt, isDelayed });
    } catch (error) {
      passOverDamage(logger, error, 'The runs that it would have woken are found by a sweep, and may start late.');
    }
    if (sequence === last.sequence) break;
    if (wakes.length < size) continue;
    yield { wakes, upTo: sequence, isLast: false };
    wakes = [];
  }
  yield { wakes, upTo: last.sequence, isLast: true };
}
