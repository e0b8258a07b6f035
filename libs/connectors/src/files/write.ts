import { UsageError } from '@spillway/base';
import { isAsyncIterable, type RowStream } from '@spillway/values';
import { batchesToWrite } from './batches.ts';
import { writeCsv } from './csv/write-csv.ts';
import { formatOf, type Format } from './format.ts';
import { writeJson } from './json/write-json.ts';
import { checkWriteOptions, type WriteOptions } from './options.ts';
import { findTarget, writeWhole, type Draft } from './output.ts';

type Rows = Iterable<unknown> | AsyncIterable<unknown> | RowStream;

/** Rejects with a UsageError if `writeRows` could not write there: an unknown format, or no writable folder. */
export async function checkOutput(path: string, options: WriteOptions = {}): Promise<void> {
  checkWriteOptions(path, options);
  formatOf(path, options.format);
  await findTarget(path);
}

/**
 * Writes rows to a file and resolves with their count. The file appears whole or not at all, and one that
 * exists is untouched on failure. An error thrown by `rows` is passed on as it is.
 */
export async function writeRows(path: string, rows: Rows, options: WriteOptions = {}): Promise<number> {
  checkWriteOptions(path, options);
  const format = formatOf(path, options.format);
  if (!isIterable(rows) && !isAsyncIterable(rows)) {
    throw new UsageError(`${path}: rows must be an array, an iterable or a stream. Put a single row in an array.`);
  }
  let count = 0;
  async function* batches(): AsyncGenerator<unknown[]> {
    for await (const batch of batchesToWrite(rows)) {
      options.signal?.throwIfAborted();
      count += batch.length;
      yield batch;
    }
  }
  await writeWhole(path, async (draft) => {
    await writeAs(format, draft, batches(), options);
    options.signal?.throwIfAborted();
  });
  return count;
}

function isIterable(value: unknown): boolean {
  return typeof value === 'object' && value !== null && Symbol.iterator in value;
}

async function writeAs(
  format: Format,
  draft: Draft,
  batches: AsyncIterable<unknown[]>,
  options: WriteOptions,
): Promise<void> {
  if (format === 'json' || format === 'jsonl') return writeJson(draft, batches, format);
  if (format === 'csv' || format === 'tsv') return writeCsv(draft, batches, format === 'csv' ? ',' : '\t', options);
  const { writeParquet } = await import('./parquet/write-parquet.ts');
  return writeParquet(draft, batches, options);
}
