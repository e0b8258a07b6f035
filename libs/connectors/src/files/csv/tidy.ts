// DuckDB keeps spaces and stray quotes in cells, and with mixed line ends it fails or loses cells. So it reads only
// tidy text: the file itself if that is tidy, and else a tidy copy.
import { writeFile } from 'node:fs/promises';
import { sqlText } from '../../duckdb/database.ts';
import type { InputFile } from '../input-file.ts';
import { problemAt, quoted } from '../problems.ts';
import { readText, wholeLines } from '../text.ts';
import type { Header } from './header.ts';
import { readRecords, type CsvRecord, type Dialect } from './records.ts';

export interface Layout {
  readonly file: InputFile;
  readonly dialect: Dialect;
  readonly header: Header;
}

/** Text that DuckDB can read. */
export interface Source {
  /** A table of text, with the columns `c0`, `c1` and so on. */
  readonly sql: string;
  /** Undefined if the text turns out not to be tidy. */
  readonly rowCount: Promise<number | undefined>;
}

/** In characters, of up to three bytes each. A file with a longer row is copied, which measures it. */
const usualRowLength = 256 * 1024;
const total = '((grand |sub)?totals?|sum)';

function readCsvSql(path: string, { columns }: Header, longestRow: number, settings: Record<string, string>): string {
  const rowBytes = Math.max(longestRow, usualRowLength) * 3 + 16;
  return `read_csv(${sqlText(path)}, auto_detect = false, hive_partitioning = false, strict_mode = true,
    max_line_size = ${rowBytes}, buffer_size = ${rowBytes * 2}, columns = {${columns.map((_, at) => `c${at}: 'VARCHAR'`).join(', ')}},
    ${Object.entries(settings)
      .map(([name, value]) => `${name} = ${sqlText(value)}`)
      .join(', ')})`;
}

/** The file itself, unless its start shows that it is not tidy. `path` is absolute. */
export async function inPlace(layout: Layout, path: string): Promise<Source | undefined> {
  const { file, dialect, header } = layout;
  const { delimiter, skipLines, encoding = 'utf-8' } = dialect;
  const isPattern = /[*?[]/.test(path);
  if (isPattern || skipLines > 0 || header.line > 1 || !/^[,;|\t]$/.test(delimiter) || !/^utf-?8$/i.test(encoding))
    return undefined;
  if (header.columns.some(({ position }, at) => position !== at)) return undefined;
  let lineEnd = '\n';
  for await (const text of readText(file)) {
    lineEnd = /\r?\n/.exec(text)?.[0] ?? lineEnd;
    break;
  }
  const quote = dialect.quote ? '"' : '';
  const sql = readCsvSql(path, header, 0, {
    delim: delimiter,
    quote,
    escape: quote,
    new_line: lineEnd === '\n' ? '\\n' : '\\r\\n',
    header: String(header.line === 1),
    compression: file.isGzip ? 'gzip' : 'none',
  });
  return { sql, rowCount: countTidyRows(layout, lineEnd) };
}

/** A tidy row has a cell for each column, not all empty, with no space around it and quotes only around the whole of it. */
async function countTidyRows({ file, dialect, header }: Layout, lineEnd: string): Promise<number | undefined> {
  const mark = `[${dialect.delimiter}]`;
  const special = dialect.delimiter + (dialect.quote ? '"' : '');
  const cell = `(?:[^\\s${special}][^\\r\\n${special}]*(?<!\\s)${dialect.quote ? '|"[^"]*(?:""[^"]*)*"' : ''}|)`;
  const width = header.columns.length;
  // DuckDB passes over an empty line, but in a single column it takes one for a null.
  const blank = width > 1 ? `(?:${lineEnd})*` : '';
  const row = new RegExp(`${blank}(?![${special}]*${lineEnd})${cell}(?:${mark}${cell}){${width - 1}}${lineEnd}`, 'y');
  let [count, rest, last] = [0, '', ''];
  for await (const lines of wholeLines(readText(file))) {
    const text = rest + lines + (lines.endsWith('\n') || lines.endsWith('\r') ? '' : lineEnd);
    if (text.length > usualRowLength) return undefined;
    let [start, end] = [0, 0];
    for (row.lastIndex = 0; row.test(text); count++) [start, end] = [end, row.lastIndex];
    if (end > 0) last = text.slice(start, end);
    rest = text.slice(end);
  }
  const mayEndInTotals = new RegExp(`^\\W*${total}\\b`, 'i').test(last);
  return new RegExp(`^${blank}$`).test(rest) && !mayEndInTotals ? count - header.line : undefined;
}

/** DuckDB guesses where rows start, and gives up if a cell's own lines look like rows. So a copy has a row on each line. */
function escape(cell = ''): string {
  if (!/["\n\r␛]/.test(cell)) return cell;
  // For a long cell, this takes far less memory than `replaceAll`.
  return cell.split('␛').join('␛e').split('\n').join('␛n').split('\r').join('␛r').split('"').join('""');
}

/** Writes the rows to `path`. Rejects with a `UsageError` for a row that is malformed. */
export async function tidyCopy(layout: Layout, path: string): Promise<Source> {
  const { columns } = layout.header;
  let [count, longest, hasEscapes] = [0, 0, false];
  const lineOf = ({ cells }: CsvRecord): string => {
    const line = `"${columns.map(({ position }) => escape(cells[position])).join('","')}"\n`;
    longest = Math.max(longest, line.length);
    return line;
  };
  async function* pieces(): AsyncGenerator<string> {
    for await (const records of readBody(layout)) {
      const text = records.map(lineOf).join('');
      hasEscapes ||= text.includes('␛');
      count += records.length;
      yield text;
    }
  }
  await writeFile(path, pieces());
  const sql = readCsvSql(path, layout.header, longest, {
    delim: ',',
    quote: '"',
    escape: '"',
    new_line: '\\n',
    header: 'false',
  });
  const unescaped = `replace(replace(replace(COLUMNS(*), '␛n', chr(10)), '␛r', chr(13)), '␛e', '␛') AS '\\0'`;
  return { sql: hasEscapes ? `(SELECT ${unescaped} FROM ${sql})` : sql, rowCount: Promise.resolve(count) };
}

/** The records below the header, each with a cell for every column and no value outside them. Throws if they end in totals. */
export async function* readBody(layout: Layout): AsyncGenerator<CsvRecord[]> {
  const { file, dialect, header } = layout;
  let last: CsvRecord | undefined;
  const named = new Set(header.columns.map(({ position }) => position));
  const width = (header.columns.at(-1)?.position ?? -1) + 1;
  const expected = `${header.line > 0 ? `the header on line ${header.line}` : 'columns'} names ${named.size}`;
  for await (const all of readRecords(file, dialect)) {
    const records = all.filter(({ line }) => line > header.line);
    for (const { line, cells } of records) {
      if (cells.length === width && named.size === width) continue;
      if (cells.length < width) {
        const found = `${quoted(cells.join(dialect.delimiter))} has ${cells.length} ${cells.length === 1 ? 'cell' : 'cells'}`;
        throw problemAt(file.name, line, `${found}, but ${expected}. Add the missing cells, or remove the line.`);
      }
      const stray = cells.findIndex((text, position) => text !== '' && !named.has(position));
      if (stray < 0) continue;
      throw problemAt(
        file.name,
        line,
        `${quoted(cells[stray] ?? '')} in cell ${stray + 1} is in no column: ${expected}. ` +
          `Name the column, put quotes around cells that hold ${quoted(dialect.delimiter)}, or set skipLines to pass a title.`,
      );
    }
    last = records.at(-1) ?? last;
    if (records.length > 0) yield records;
  }
  if (last) checkIsNotTotal(layout, last);
}

function checkIsNotTotal({ file, header }: Layout, { line, cells }: CsvRecord): void {
  const [label, ...others] = header.columns.filter(({ position }) => cells[position]);
  if (!label || label.declared === 'text' || !new RegExp(`^${total}:?$`, 'i').test(cells[label.position] ?? '')) return;
  if (!others.some(({ position }) => /\d/.test(cells[position] ?? ''))) return;
  const fix = `Remove it, or declare ${quoted(`${label.name}:text`)} in columns to keep it as a row.`;
  throw problemAt(file.name, line, `the last row looks like totals, not data. ${fix}`);
}
