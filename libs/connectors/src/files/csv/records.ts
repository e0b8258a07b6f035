import type { InputFile } from '../input-file.ts';
import { problemAt } from '../problems.ts';
import { lineBreak, readText, wholeLines } from '../text.ts';

export interface Dialect {
  readonly delimiter: string;
  readonly quote: boolean;
  readonly skipLines: number;
  readonly encoding: string | undefined;
}

export interface CsvRecord {
  /** Where it starts. */
  readonly line: number;
  readonly cells: string[];
}

/** Keeps an unclosed quote from drawing the rest of a large file into memory. */
const maxRecordLength = 64 * 1024 * 1024;
const tooLong = 'this row is over 64 MiB long. Look for a quote that is never closed.';
const quotingFix =
  'Put the cell in quotes and double the quotes inside it, or set quote to false if the file quotes nothing.';

export async function* textBelow(
  file: InputFile,
  skipLines: number,
  encoding: string | undefined,
): AsyncGenerator<string> {
  let left = skipLines;
  for await (const text of wholeLines(readText(file, encoding))) {
    if (left === 0) {
      yield text;
      continue;
    }
    const lines = text.split(/(?<=\n|\r(?!\n))/);
    if (lines.length > left) yield lines.slice(left).join('');
    left = Math.max(left - lines.length, 0);
  }
}

/**
 * Every row that is not blank, with its line, which DuckDB does not tell. It also refuses the stray quotes that DuckDB lets
 * pass. Rows before an error are given before it is thrown.
 */
export async function* readRecords(file: InputFile, dialect: Dialect): AsyncGenerator<CsvRecord[]> {
  const { delimiter, quote, skipLines, encoding } = dialect;
  const marks = new RegExp(`${delimiter.replace(/\W/g, '\\$&')}|${lineBreak.source}${quote ? '|"' : ''}`, 'g');
  let record: CsvRecord = { line: skipLines + 1, cells: [] };
  /** The record's text in earlier pieces, which only a quoted line break leaves. */
  let earlier = '';
  /** What stands between this cell's quotes so far. */
  let inner: string | undefined;
  let isOpen = false;

  function cut(text: string, records: CsvRecord[]): string | undefined {
    let start = 0;
    for (let at = 0; at < text.length;) {
      if (isOpen) {
        let end = text.indexOf('"', at);
        while (end >= 0 && text[end + 1] === '"') end = text.indexOf('"', end + 2);
        isOpen = end < 0;
        inner = `${inner}${text.slice(at, isOpen ? undefined : end)}`;
        at = isOpen ? text.length : end + 1;
        continue;
      }
      marks.lastIndex = at;
      const { 0: mark, index } = marks.exec(text) as RegExpExecArray;
      const bare = text.slice(at, index).trim();
      at = index + mark.length;
      if (inner === undefined ? bare && mark === '"' : bare || mark === '"')
        return `a cell has a stray quote. ${quotingFix}`;
      isOpen = mark === '"';
      if (!isOpen) record.cells.push(inner?.includes('"') ? inner.split('""').join('"') : (inner ?? bare));
      inner = isOpen ? '' : undefined;
      if (isOpen || mark === delimiter) continue;
      const raw = earlier + text.slice(start, index);
      if (raw.length > maxRecordLength) return tooLong;
      // A lone "" is how a row of nulls is written.
      if (record.cells.some(Boolean) || /^""[^"]*$/.test(raw)) records.push(record);
      record = { line: record.line + (raw.includes('"') ? raw.split(lineBreak).length : 1), cells: [] };
      earlier = '';
      start = at;
    }
    earlier += text.slice(start);
    return earlier.length > maxRecordLength ? tooLong : undefined;
  }

  for await (const text of textBelow(file, skipLines, encoding)) {
    const records: CsvRecord[] = [];
    const problem = cut(/[\r\n]/.test(text.slice(-1)) ? text : `${text}\n`, records);
    if (records.length > 0) yield records;
    if (problem) throw problemAt(file.name, record.line, problem);
  }
  if (earlier) throw problemAt(file.name, record.line, `a quote is never closed. ${quotingFix}`);
}
