import { Chunker } from './chunker.ts';
import type { Datum } from './datum.ts';
import { takeRows, type Table } from './tables/table.ts';
import { weigh } from './weigh.ts';

/** Rows that need not fit in memory. Iterate it for single rows, or use `batches` for speed. */
export interface RowStream<Row = unknown> extends AsyncIterable<Row> {
  batches(): AsyncIterable<Row[]>;
}

/** Makes a stream that calls `batches` afresh each time it is read. */
export function rowStream<Row>(batches: () => AsyncIterable<Row[]>): RowStream<Row> {
  return {
    batches,
    async *[Symbol.asyncIterator]() {
      for await (const batch of batches()) yield* batch;
    },
  };
}

/** Not a method of `RowStream`, since tables are no part of the public interface. */
const tablesKey = Symbol.for('spillway.tables');
const headStartKey = Symbol.for('spillway.headStart');

type Tables = () => AsyncIterable<Table>;

/** As `rowStream`, for rows whose columns are known. Whatever stores or writes the stream takes its tables, and so keeps those. */
export function tableStream<Row>(tables: Tables, headStart?: () => Promise<Tables | undefined>): RowStream<Row> {
  const stream = rowStream(async function* () {
    for await (const table of tables()) if (table.count > 0) yield takeRows(table) as Row[];
  });
  return Object.defineProperties(stream, { [tablesKey]: { value: tables }, [headStartKey]: { value: headStart } });
}

/**
 * For a reader that can start again: the same rows, before they are known to be final, if that saves time. Reading them fails
 * if they turn out not to be.
 */
export async function headStartOn(rows: object): Promise<RowStream | undefined> {
  const tables = await (rows as { [headStartKey]?: () => Promise<Tables | undefined> })[headStartKey]?.();
  return tables && tableStream(tables);
}

/** Undefined unless `rows` was made by `tableStream`. The first may have no rows, and then only tells the columns. */
export function tablesIn(rows: object): AsyncIterable<Table> | undefined {
  return (rows as { [tablesKey]?: Tables })[tablesKey]?.();
}

export function isAsyncIterable(value: unknown): value is AsyncIterable<unknown> {
  return typeof value === 'object' && value !== null && Symbol.asyncIterator in value;
}

/** Gives each row to `add` before it asks for the next. It yields, and so pauses, whenever `add` returns true. */
export async function* feed<Row>(
  rows: AsyncIterable<Row> | Iterable<Row>,
  add: (row: Row) => boolean,
): AsyncIterable<void> {
  if ('batches' in rows) {
    for await (const batch of (rows as RowStream<Row>).batches()) for (const row of batch) if (add(row)) yield;
  } else if (isAsyncIterable(rows)) {
    for await (const row of rows) if (add(row)) yield;
  } else {
    // As `for await`, but with no promise for a row that is not one.
    for (const row of rows) {
      const isPromise = typeof (row as PromiseLike<Row> | undefined)?.then === 'function';
      if (add(isPromise ? await row : row)) yield;
    }
  }
}

/** Regroups any rows into chunks. `take` gives the chunk its own copy of a row, before the next is asked for. */
export async function* inChunks(rows: AsyncIterable<unknown>, take: (row: unknown) => unknown): AsyncIterable<Datum> {
  const chunker = new Chunker();
  for await (const _ of feed(rows, (row) => chunker.add(take(row)))) yield* chunker.take();
  yield* chunker.cut().take();
}

/** Regroups any rows into arrays. Each ends once it has `most.rows` rows, or about `most.bytes` bytes. */
export async function* inBatches<Row>(
  rows: AsyncIterable<Row> | Iterable<Row>,
  most: { readonly rows: number; readonly bytes: number },
): AsyncIterable<Row[]> {
  let batch: Row[] = [];
  let bytes = 0;
  const add = (row: Row): boolean => batch.push(row) === most.rows || (bytes += weigh(row, most.bytes)) >= most.bytes;
  for await (const _ of feed(rows, add)) {
    yield batch;
    batch = [];
    bytes = 0;
  }
  if (batch.length > 0) yield batch;
}

/** Rejects with the reason as soon as `signal` aborts, even if `source` has stalled. That is closed when it next yields. */
export async function* untilAborted<T>(source: AsyncIterable<T>, signal: AbortSignal): AsyncIterable<T> {
  const iterator = source[Symbol.asyncIterator]();
  let giveUp: ((reason: unknown) => void) | undefined;
  const onAbort = (): void => giveUp?.(signal.reason);
  signal.addEventListener('abort', onAbort);
  try {
    for (;;) {
      signal.throwIfAborted();
      const next = await new Promise<IteratorResult<T>>((resolve, reject) => {
        giveUp = reject;
        iterator.next().then(resolve, reject);
      });
      if (next.done) return;
      yield next.value;
    }
  } finally {
    signal.removeEventListener('abort', onAbort);
    const closed = iterator.return?.().catch(() => undefined);
    if (!signal.aborted) await closed;
  }
}
