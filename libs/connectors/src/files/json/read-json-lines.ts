import type { InputFile } from '../input-file.ts';
import type { ReadOptions } from '../options.ts';
import { isPlainObject } from '../plain.ts';
import { problemAt } from '../problems.ts';
import { lineBreak, readText, wholeLines } from '../text.ts';
import { parseJson } from '@spillway/values';
import { syntaxProblem } from './syntax-problem.ts';

export async function* readJsonLines(file: InputFile, options: ReadOptions): AsyncGenerator<unknown[]> {
  let line = 0;
  let count = 0;
  let rows: unknown[] = [];
  for await (const piece of wholeLines(readText(file, options.encoding))) {
    const texts = piece.split(piece.includes('\r') ? lineBreak : '\n');
    if (texts.at(-1) === '') texts.pop();
    for (const text of texts) {
      line++;
      if (text.trim() === '') continue;
      try {
        rows.push(parseJson(text));
      } catch {
        const fix = 'Put one whole value on each line, or set format to json if the file is one value.';
        throw problemAt(file.name, line, syntaxProblem(text, fix));
      }
      count++;
    }
    if (count < 2 || rows.length === 0) continue;
    yield rows;
    rows = [];
  }
  const [only] = rows;
  if (!options.format && Array.isArray(only) && only.some(isPlainObject)) {
    const fix = 'Set format to json if its items are the rows, or to jsonl if it is one row.';
    throw problemAt(file.name, 1, `the file is one JSON array, not one row on each line. ${fix}`);
  }
  if (rows.length > 0) yield rows;
}
