import { UsageError } from '@spillway/base';
import type { ReadOptions } from '../options.ts';
import { problemAt } from '../problems.ts';
import { readText } from '../text.ts';
import { ArrayCutter } from './array-cutter.ts';
import { parseJson } from '@spillway/values';

/** An item this long may be a bracket that is never closed, which would draw the rest of the file into memory. */
const suspectLength = 64 * 1024 * 1024;

export async function holdsArray(path: string, options: ReadOptions): Promise<boolean> {
  for await (const text of readText(path, options.encoding)) {
    const start = text.trimStart();
    if (start) return start.startsWith('[');
  }
  throw new UsageError(`${path}: the file is empty, which is not JSON. Write [] for no rows.`);
}

/** Streams the items of the top-level array. */
export async function* readJsonItems(path: string, options: ReadOptions): AsyncGenerator<unknown[]> {
  if (!(await holdsArray(path, options))) {
    // A syntax error is the better explanation.
    await checkSyntax(path, options);
    throw problemAt(path, 1, 'the top level is not an array of rows. Put the rows in [ ], or use readInput.');
  }
  const cutter = new ArrayCutter();
  let isChecked = false;
  let isCut = false;
  function itemsOf(array: string): unknown[] {
    const items = parseJson(array) as unknown[];
    if (isCut && items.length === 0) throw new SyntaxError('A comma has no item beside it.');
    return items;
  }
  try {
    for await (const text of readText(path, options.encoding)) {
      const array = cutter.add(text);
      if (array) {
        isCut = true;
        yield itemsOf(array);
      }
      if (isChecked || cutter.rest.length < suspectLength) continue;
      await checkSyntax(path, options);
      isChecked = true;
    }
    const last = itemsOf(cutter.rest);
    if (last.length > 0) yield last;
  } catch (error) {
    await explain(error, path, options);
  }
}

/** Gives the whole value as the only row. */
export async function* readJsonValue(path: string, options: ReadOptions): AsyncGenerator<unknown[]> {
  try {
    let whole = '';
    for await (const text of readText(path, options.encoding)) whole += text;
    yield [parseJson(whole)];
  } catch (error) {
    await explain(error, path, options);
  }
}

async function checkSyntax(path: string, options: ReadOptions): Promise<void> {
  const { findSyntaxError } = await import('./find-syntax-error.ts');
  const problem = await findSyntaxError(path, options);
  if (problem) throw problem;
}

async function explain(cause: unknown, path: string, options: ReadOptions): Promise<never> {
  if (!(cause instanceof SyntaxError || cause instanceof RangeError)) throw cause;
  await checkSyntax(path, options);
  const reason =
    cause.name === 'RangeError'
      ? 'one value is too long, or nested too deep. Split it into rows.'
      : `this is not valid JSON (${cause.message}). Correct it, or export it again.`;
  throw new UsageError(`${path}: ${reason}`, { cause });
}
