import { access, constants, stat } from 'node:fs/promises';
import { UsageError } from '@spillway/base';
import { rowsIn, tableOf, tableStream, type RowStream, type Table } from '@spillway/values';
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
  return tableStream(() => readTables(path, format, options));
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

async function* readTables(path: string, format: Format, options: ReadOptions): AsyncGenerator<Table> {
  await checkReadable(path);
  if (format === 'parquet' && !options.columns) {
    const { readParquet } = await import('./parquet/read-parquet.ts');
    yield* readParquet(path, options);
  } else for await (const rows of readBatches(path, format, options)) yield tableOf(rows);
}

async function* rowsOfEach(tables: AsyncIterable<Table>): AsyncGenerator<unknown[]> {
  for await (const table of tables) yield [...rowsIn(table)];
}

async function* readBatches(path: string, format: Format, options: ReadOptions): AsyncGenerator<unknown[]> {
  if (format === 'csv' || format === 'tsv') {
    const { readCsv } = await import('./csv/read-csv.ts');
    yield* readCsv(path, format === 'csv' ? ',' : '\t', options);
  } else if (format === 'parquet') {
    const { readParquet } = await import('./parquet/read-parquet.ts');
    yield* declared(path, rowsOfEach(readParquet(path, options)), options);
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
