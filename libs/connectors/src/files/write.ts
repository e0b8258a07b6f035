import { UsageError } from '@spillway/base';
import { headStartOn, isAsyncIterable } from '@spillway/values';
import { writeCsv } from './csv/write-csv.ts';
import type { Format } from './format.ts';
import { writeJson } from './json/write-json.ts';
import { checkWriteOptions, type WriteOptions } from './options.ts';
import { findTarget, outputFormatOf, writeWhole, type Draft } from './output.ts';
import { Source, type Rows } from './writing/source.ts';

/** Rejects with a UsageError if `writeRows` could not write there: an unknown format, or no writable folder. */
export async function checkOutput(path: string, options: WriteOptions = {}): Promise<void> {
  checkWriteOptions(path, options);
  outputFormatOf(path, options.format);
  await findTarget(path);
}

/**
 * Writes rows to a file and resolves with their count. The file appears whole or not at all, and one that
 * exists is untouched on failure. An error thrown by `rows` is passed on as it is.
 */
export async function writeRows(path: string, rows: Rows, options: WriteOptions = {}): Promise<number> {
  const declared = checkWriteOptions(path, options);
  const format = outputFormatOf(path, options.format);
  if (!isIterable(rows) && !isAsyncIterable(rows)) {
    throw new UsageError(`${path}: rows must be an array, an iterable or a stream. Put a single row in an array.`);
  }
  const write = async (given: Rows): Promise<number> => {
    const source = new Source(given, options.signal, declared);
    await writeWhole(path, async (draft) => {
      await writeAs(format, draft, source, options);
      options.signal?.throwIfAborted();
    });
    return source.count;
  };
  // A wrong path is reported without waiting for a run.
  await findTarget(path);
  if (format === 'parquet') (await import('./parquet/group-writer.ts')).prepareToWrite();
  const early = await headStartOn(rows);
  // Only the final rows can say what, if anything, is wrong.
  return early ? write(early).catch(() => write(rows)) : write(rows);
}

function isIterable(value: unknown): boolean {
  return typeof value === 'object' && value !== null && Symbol.iterator in value;
}

async function writeAs(format: Format, draft: Draft, source: Source, options: WriteOptions): Promise<void> {
  if (format === 'json' || format === 'jsonl') return writeJson(draft, source, format);
  if (format === 'csv' || format === 'tsv') return writeCsv(draft, source, format === 'csv' ? ',' : '\t', options);
  const { writeParquet } = await import('./parquet/write-parquet.ts');
  return writeParquet(draft, source);
}
