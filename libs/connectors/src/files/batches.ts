import { inBatches, isAsyncIterable } from '@spillway/values';

/** The most that a DuckDB chunk holds. */
export const maxBatchRows = 2048;
const maxBatchBytes = 8 * 1024 * 1024;
/** One row is weighed for this many. It divides `maxBatchRows`. */
const sampleRows = 32;

/** Only so deep, since the value may contain itself. */
function roughBytes(value: unknown, depthLeft = 3): number {
  if (typeof value === 'string') return value.length;
  if (ArrayBuffer.isView(value)) return value.byteLength;
  if (typeof value !== 'object' || value === null || depthLeft === 0) return 8;
  return Object.values(value).reduce<number>((sum, item) => sum + roughBytes(item, depthLeft - 1), 0);
}

/** Spares the promise for each row that `inBatches` would make. */
function* inSyncBatches(rows: Iterable<unknown>, size: number): Generator<unknown[]> {
  let batch: unknown[] = [];
  for (const row of rows) {
    if (batch.push(row) < size) continue;
    yield batch;
    batch = [];
  }
  if (batch.length > 0) yield batch;
}

/** Writers make several copies of a batch, so one of wide rows is shorter. */
export async function* batchesToWrite(rows: Iterable<unknown> | AsyncIterable<unknown>): AsyncGenerator<unknown[]> {
  let batch: unknown[] = [];
  let bytes = 0;
  for await (const some of isAsyncIterable(rows) ? inBatches(rows, sampleRows) : inSyncBatches(rows, sampleRows)) {
    bytes += roughBytes(some[0]) * some.length;
    if (batch.push(...some) < maxBatchRows && bytes < maxBatchBytes) continue;
    yield batch;
    batch = [];
    bytes = 0;
  }
  if (batch.length > 0) yield batch;
}
