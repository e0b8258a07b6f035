import { UsageError } from '@spillway/base';
import { isAsyncIterable, sliceTable, tablesIn, tableStream } from '@spillway/values';

/** The input as `--limit` leaves it. Of a stream, no more is read than that. */
export function firstRows(input: unknown, limit: number | undefined): unknown {
  if (limit === undefined) return input;
  if (Array.isArray(input)) return input.slice(0, limit);
  if (!isAsyncIterable(input)) {
    const problem = input === undefined ? 'there is no input. Add --input FILE' : 'this input is one value, not rows';
    throw new UsageError(`--limit takes the first rows of the input, and ${problem}.`);
  }
  return tableStream(async function* () {
    let left = limit;
    for await (const table of tablesIn(input) ?? []) {
      yield sliceTable(table, 0, Math.min(left, table.count));
      if ((left -= table.count) <= 0) return;
    }
  });
}
