import { access, constants, stat } from 'node:fs/promises';
import { UsageError } from '@spillway/base';
import { rowStream, type RowStream } from '@spillway/values';
import { formatOf, type Format } from './format.ts';
import { holdsArray, readJsonItems, readJsonValue } from './json/read-json.ts';
import { readJsonLines } from './json/read-json-lines.ts';
import { checkReadOptions, type ReadOptions } from './options.ts';
import { reasonOf } from './problems.ts';

/**
 * Streams a file's rows. The file is opened each time the stream is read, and a missing, malformed or ambiguous
 * one fails then, with a UsageError. An unknown format or option throws at once. `Row` is not checked.
 */
export function readRows<Row = Record<string, unknown>>(path: string, options: ReadOptions = {}): RowStream<Row> {
  checkReadOptions(path, options);
  const format = formatOf(path, options.format);
  return rowStream(() => readBatches(path, format, options) as AsyncIterable<Row[]>);
}

/**
 * A file as a pipeline's input: the value of a JSON file whose top level is not an array, and otherwise a
 * RowStream. Rejects at once if the file cannot be opened.
 */
export async function readInput(path: string, options: ReadOptions = {}): Promise<unknown> {
  const rows = readRows<unknown>(path, options);
  await checkReadable(path);
  if (formatOf(path, options.format) !== 'json' || (await holdsArray(path, options))) return rows;
  const values: unknown[] = [];
  for await (const batch of declared(path, readJsonValue(path, options), options)) values.push(...batch);
  return values[0];
}

async function checkReadable(path: string): Promise<void> {
  try {
    // Most formats are opened more than once, which would lose the start of a pipe.
    if (!(await stat(path)).isFile()) throw new Error('it is not a regular file');
    await access(path, constants.R_OK);
  } catch (cause) {
    throw new UsageError(`${path} cannot be read: ${reasonOf(cause)}. Name a readable file.`, { cause });
  }
}

async function* readBatches(path: string, format: Format, options: ReadOptions): AsyncGenerator<unknown[]> {
  await checkReadable(path);
  if (format === 'csv' || format === 'tsv') {
    const { readCsv } = await import('./csv/read-csv.ts');
    yield* readCsv(path, format === 'csv' ? ',' : '\t', options);
  } else if (format === 'parquet') {
    const { readParquet } = await import('./parquet/read-parquet.ts');
    yield* declared(path, readParquet(path, options), options);
  } else {
    yield* declared(path, format === 'json' ? readJsonItems(path, options) : readJsonLines(path, options), options);
  }
}

async function* declared(
  path: string,
  batches: AsyncIterable<unknown[]>,
  options: ReadOptions,
): AsyncGenerator<unknown[]> {
  if (!options.columns) {
    yield* batches;
    return;
  }
  const { applyColumns } = await import('./columns/apply-columns.ts');
  yield* applyColumns(path, batches, options);
}
