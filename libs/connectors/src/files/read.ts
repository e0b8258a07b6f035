import { existsSync } from 'node:fs';
import { UsageError } from '@spillway/base';
import { rowsIn, tableStream, type RowStream } from '@spillway/values';
import { extensionOf, formatOf } from './format.ts';
import { inputFileAt } from './input-file.ts';
import { checkContent } from './inputs/check-content.ts';
import { hasWildcard, listFiles, type Paths } from './inputs/list-files.ts';
import type { Input } from './inputs/survey.ts';
import { holdsArray, readJsonValue } from './json/read-json.ts';
import { checkReadOptions, type ReadOptions } from './options.ts';
import { declared, prepareToRead, readTables, tablesOf } from './readers.ts';

/**
 * Streams the rows of a file, a folder or a pattern, or of several. Files are found and opened each time the stream is read, and
 * a missing, malformed or ambiguous one fails then, with a UsageError. A wrong option throws at once. `Row` is not checked.
 */
export function readRows<Row = Record<string, unknown>>(paths: Paths, options: ReadOptions = {}): RowStream<Row> {
  const all = checked(paths, options);
  return tableStream(async function* () {
    const inputs = await inputsAt(all, options);
    const [{ file, format }] = inputs;
    yield* inputs.length === 1
      ? readTables(file, format, options)
      : (await import('./inputs/line-up.ts')).lineUp(inputs);
  });
}

/**
 * Files as a pipeline's input: a RowStream or, if `paths` names one JSON file whose top level is not an array, that value.
 * Rejects at once if a file cannot be opened.
 */
export async function readInput(paths: Paths, options: ReadOptions = {}): Promise<unknown> {
  const rows = readRows<unknown>(paths, options);
  const [{ file, format }] = await inputsAt(paths, options);
  await prepareToRead(format);
  if (file.name !== paths || format !== 'json' || (await holdsArray(file, options))) return rows;
  const values: unknown[] = [];
  for await (const table of declared(file, tablesOf(readJsonValue(file, options)), options))
    values.push(...rowsIn(table));
  return values[0];
}

function checked(paths: Paths, options: ReadOptions): string[] {
  const all: unknown[] = [paths].flat();
  const [first] = all;
  if (typeof first !== 'string' || !all.every((path) => typeof path === 'string' && path !== '')) {
    throw new UsageError('There is no path to read. Name a file, a folder or a pattern, or give a list of them.');
  }
  checkReadOptions(first, options);
  for (const path of all as string[]) {
    // What exists may be a folder, or a file that is better refused by what it holds.
    const isFileToCome = extensionOf(path) !== '' && !hasWildcard(path) && !existsSync(path);
    if (isFileToCome || options.format !== undefined) formatOf(path, options.format);
  }
  return all as string[];
}

async function inputsAt(paths: Paths, options: ReadOptions): Promise<[Input, ...Input[]]> {
  const inputs: Input[] = [];
  for (const path of await listFiles(paths, options)) {
    const file = await inputFileAt(path);
    inputs.push({ file, format: await checkContent(file, options), options });
  }
  return inputs as [Input, ...Input[]];
}
