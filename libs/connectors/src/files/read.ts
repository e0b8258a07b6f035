import { rowsIn, tableStream, type RowStream } from '@spillway/values';
import { formatOf } from './format.ts';
import { inputFileAt } from './input-file.ts';
import { holdsArray, readJsonValue } from './json/read-json.ts';
import { checkReadOptions, type ReadOptions } from './options.ts';
import { declared, readTables, tablesOf } from './readers.ts';

/**
 * Streams a file's rows. The file is opened each time the stream is read, and a missing, malformed or ambiguous
 * one fails then, with a UsageError. An unknown format or option throws at once. `Row` is not checked.
 */
export function readRows<Row = Record<string, unknown>>(path: string, options: ReadOptions = {}): RowStream<Row> {
  checkReadOptions(path, options);
  const format = formatOf(unpackedName(path), options.format);
  return tableStream(async function* () {
    yield* readTables(await inputFileAt(path), format, options);
  });
}

/**
 * A file as a pipeline's input: the value of a JSON file whose top level is not an array, and otherwise a
 * RowStream. Rejects at once if the file cannot be opened.
 */
export async function readInput(path: string, options: ReadOptions = {}): Promise<unknown> {
  const rows = readRows<unknown>(path, options);
  const file = await inputFileAt(path);
  if (formatOf(unpackedName(path), options.format) !== 'json' || (await holdsArray(file, options))) return rows;
  const values: unknown[] = [];
  for await (const table of declared(file, tablesOf(readJsonValue(file, options)), options))
    values.push(...rowsIn(table));
  return values[0];
}

function unpackedName(path: string): string {
  return path.replace(/\.gz$/i, '');
}
