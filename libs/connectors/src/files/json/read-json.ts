import { UsageError } from '@spillway/base';
import { parseJson, type Table } from '@spillway/values';
import type { InputFile } from '../input-file.ts';
import type { ReadOptions } from '../options.ts';
import { problemAt } from '../problems.ts';
import { readText } from '../text.ts';
import { isFlatArray } from './flat.ts';
import { ArrayCutter } from './scan.ts';
import { tablesFrom } from './tables-from.ts';

/** An item this long may be a bracket that is never closed, which would draw the rest of the file into memory. */
const suspectLength = 64 * 1024 * 1024;

export async function holdsArray(file: InputFile, options: ReadOptions): Promise<boolean> {
  for await (const text of readText(file, options.encoding)) {
    const start = text.trimStart();
    if (start) return start.startsWith('[');
  }
  throw new UsageError(`${file.name}: the file is empty, which is not JSON. Write [] for no rows.`);
}

/** Streams the items of the top-level array. */
export function readJsonItems(file: InputFile, options: ReadOptions): AsyncIterable<Table> {
  return tablesFrom(checkedItems(file, options));
}

async function* checkedItems(file: InputFile, options: ReadOptions): AsyncGenerator<string> {
  if (!(await holdsArray(file, options))) {
    // A syntax error is the better explanation.
    await checkSyntax(file, options);
    throw problemAt(file.name, 1, 'the top level is not an array of rows. Put the rows in [ ], or use readInput.');
  }
  const cutter = new ArrayCutter();
  let isChecked = false;
  let isCut = false;
  function itemsOf(array: string): string {
    const isEmpty = !isFlatArray(array) && (JSON.parse(array) as unknown[]).length === 0;
    if (isCut && isEmpty) throw new SyntaxError('A comma has no item beside it.');
    return array.trim().slice(1, -1);
  }
  try {
    for await (const text of readText(file, options.encoding)) {
      const array = cutter.add(text);
      if (array) {
        isCut = true;
        yield itemsOf(array);
      }
      if (isChecked || cutter.rest.length < suspectLength) continue;
      await checkSyntax(file, options);
      isChecked = true;
    }
    yield itemsOf(cutter.rest);
  } catch (error) {
    await explain(error, file, options);
  }
}

/** Gives the whole value as the only row. */
export async function* readJsonValue(file: InputFile, options: ReadOptions): AsyncGenerator<unknown[]> {
  try {
    let whole = '';
    for await (const text of readText(file, options.encoding)) whole += text;
    yield [parseJson(whole)];
  } catch (error) {
    await explain(error, file, options);
  }
}

async function checkSyntax(file: InputFile, options: ReadOptions): Promise<void> {
  const { findSyntaxError } = await import('./find-syntax-error.ts');
  const problem = await findSyntaxError(file, options);
  if (problem) throw problem;
}

async function explain(cause: unknown, file: InputFile, options: ReadOptions): Promise<never> {
  if (!(cause instanceof SyntaxError || cause instanceof RangeError)) throw cause;
  await checkSyntax(file, options);
  const reason =
    cause.name === 'RangeError'
      ? 'one value is too long, or nested too deep. Split it into rows.'
      : `this is not valid JSON (${cause.message}). Correct it, or export it again.`;
  throw new UsageError(`${file.name}: ${reason}`, { cause });
}
