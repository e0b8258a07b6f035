import { inBatches } from '@spillway/values';

/** The most that a DuckDB chunk holds. */
export const maxBatchRows = 2048;
const maxBatchBytes = 8 * 1024 * 1024;

/** Writers make several copies of a batch, so one of wide rows is shorter. */
export function batchesToWrite(rows: Iterable<unknown> | AsyncIterable<unknown>): AsyncIterable<unknown[]> {
  return inBatches(rows, { rows: maxBatchRows, bytes: maxBatchBytes });
}
