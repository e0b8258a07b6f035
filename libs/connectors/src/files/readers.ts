import { tableOf, type Table } from '@spillway/values';
import type { Format } from './format.ts';
import type { InputFile } from './input-file.ts';
import { readJsonItems } from './json/read-json.ts';
import { readJsonLines } from './json/read-json-lines.ts';
import type { ReadOptions } from './options.ts';

type Reader = (file: InputFile, options: ReadOptions) => AsyncIterable<Table>;

/** A reader that needs a large library is loaded when it is first used. */
const readers: Record<Format, Reader> = {
  csv: (file, options) => readDelimited(file, ',', options),
  tsv: (file, options) => readDelimited(file, '\t', options),

  json: (file, options) => declared(file, readJsonItems(file, options), options),
  jsonl: (file, options) => declared(file, readJsonLines(file, options), options),

  async *parquet(file, options) {
    const { readParquet } = await import('./parquet/read-parquet.ts');
    yield* declared(file, readParquet(file, options), options);
  },
};

/** Lets DuckDB start, if the format needs it, while the caller does something else. */
export async function prepareToRead(format: Format): Promise<void> {
  if (format !== 'json' && format !== 'jsonl') (await import('../duckdb/database.ts')).openAhead();
}

export function readTables(file: InputFile, format: Format, options: ReadOptions): AsyncIterable<Table> {
  return readers[format](file, options);
}

async function* readDelimited(file: InputFile, usualDelimiter: string, options: ReadOptions): AsyncGenerator<Table> {
  const { readCsv } = await import('./csv/read-csv.ts');
  yield* readCsv(file, usualDelimiter, options);
}

export async function* tablesOf(batches: AsyncIterable<unknown[]>): AsyncGenerator<Table> {
  for await (const rows of batches) yield tableOf(rows);
}

/** Applies `options.columns`, for the formats whose values have types of their own. */
export async function* declared(
  file: InputFile,
  tables: AsyncIterable<Table>,
  options: ReadOptions,
): AsyncGenerator<Table> {
  yield* options.columns
    ? (await import('./columns/apply-columns.ts')).applyColumns(file.name, tables, options)
    : tables;
}
