import type { Table } from '@spillway/values';
import type { InputFile } from '../input-file.ts';
import type { ReadOptions } from '../options.ts';
import { isPlainObject } from '../plain.ts';
import { problemAt } from '../problems.ts';
import { lineBreak, readText, wholeLines } from '../text.ts';
import { areFlatLines } from './flat.ts';
import { syntaxProblem } from './syntax-problem.ts';
import { tablesFrom } from './tables-from.ts';

export function readJsonLines(file: InputFile, options: ReadOptions): AsyncIterable<Table> {
  return tablesFrom(checkedLines(file, options));
}

async function* checkedLines(file: InputFile, options: ReadOptions): AsyncGenerator<string> {
  let line = 0;
  let count = 0;
  let last: unknown;
  for await (const piece of wholeLines(readText(file, options.encoding))) {
    if (areFlatLines(piece)) {
      for (let at = 0; at < piece.length; at = piece.indexOf('\n', at) + 1, count++) line++;
      yield piece;
      continue;
    }
    const texts = piece.split(piece.includes('\r') ? lineBreak : '\n');
    if (texts.at(-1) === '') texts.pop();
    const rows: string[] = [];
    for (const text of texts) {
      line++;
      if (text.trim() === '') continue;
      try {
        last = JSON.parse(text);
      } catch {
        const fix = 'Put one whole value on each line, or set format to json if the file is one value.';
        throw problemAt(file.name, line, syntaxProblem(text, fix));
      }
      rows.push(text);
      count++;
    }
    yield rows.join('\n');
  }
  if (!options.format && count === 1 && Array.isArray(last) && last.some(isPlainObject)) {
    const fix = 'Set format to json if its items are the rows, or to jsonl if it is one row.';
    throw problemAt(file.name, 1, `the file is one JSON array, not one row on each line. ${fix}`);
  }
}
