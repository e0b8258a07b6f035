import { problemAt } from '../problems.ts';
import { readText, wholeLines } from '../text.ts';
import { AnyRowsParser } from './any-rows.ts';
import { RecordList, type CsvRecord, type Dialect } from './record-list.ts';
import { parseRegularRows } from './regular-rows.ts';

export async function* textBelow(
  path: string,
  skipLines: number,
  encoding: string | undefined,
): AsyncGenerator<string> {
  let left = skipLines;
  for await (const text of wholeLines(readText(path, encoding))) {
    if (left === 0) {
      yield text;
      continue;
    }
    const lines = text.split(/(?<=\n|\r(?!\n))/);
    if (lines.length > left) yield lines.slice(left).join('');
    left = Math.max(left - lines.length, 0);
  }
}

/** Every row that is not blank. Rows before a quoting error are given before it is thrown. */
export async function* readRecords(path: string, dialect: Dialect): AsyncGenerator<CsvRecord[]> {
  const list = new RecordList(dialect.skipLines + 1);
  const parser = new AnyRowsParser(dialect, list);
  function* parsed(problem?: string): Generator<CsvRecord[]> {
    const records = list.take();
    if (records.length > 0) yield records;
    if (problem) throw problemAt(path, list.line, problem);
  }
  let rest = '';
  let isRegular = true;
  for await (const text of textBelow(path, dialect.skipLines, dialect.encoding)) {
    rest += text;
    // A row that is left over may only be unfinished. If the next piece does not finish it, the slower parser goes on.
    const length: number = isRegular ? parseRegularRows(rest, dialect, list) : 0;
    isRegular = length > 0;
    yield* parsed(isRegular ? undefined : await parser.feed(rest));
    rest = isRegular ? rest.slice(length) : '';
  }
  yield* parsed((await parser.feed(rest)) ?? (await parser.feed()));
}
