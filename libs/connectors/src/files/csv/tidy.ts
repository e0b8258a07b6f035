// DuckDB keeps spaces and stray quotes in cells, and with mixed line ends it fails or loses cells. So it reads only
// tidy text: the file itself if that is tidy, and else a tidy copy.
import { realpath, writeFile } from 'node:fs/promises';
import { sqlText } from '../../duckdb/database.ts';
import { readText } from '../text.ts';
import { isNull, readBody, type Layout } from './body.ts';
import { Census } from './census.ts';
import type { CsvRecord } from './records.ts';
import { countTidyRows, usualRowLength } from './tidy-rows.ts';

/** Text that DuckDB can read. */
export interface Source {
  /** A table with the columns `c0`, `c1` and so on, of these SQL types. */
  readonly sql: (types: readonly string[]) => string;
  readonly rowCount: number;
  readonly censuses: readonly Census[];
}

/** In parallel, DuckDB guesses where rows start, and gives up if a cell's own lines look like rows. */
function readCsvSql(path: string, longestRow: number, settings: Record<string, string>): Source['sql'] {
  const rowBytes = Math.max(longestRow, usualRowLength) * 3 + 16;
  const stated = Object.entries(settings).map(([name, value]) => `${name} = ${sqlText(value)}`);
  return (types) => `read_csv(${sqlText(path)}, auto_detect = false, hive_partitioning = false, strict_mode = true,
    parallel = false, max_line_size = ${rowBytes}, buffer_size = ${rowBytes * 2}, ${stated.join(', ')},
    columns = {${types.map((type, at) => `c${at}: ${sqlText(type)}`).join(', ')}})`;
}

function censusesOf({ header, dialect, options }: Layout): Census[] {
  return header.columns.map((column) => new Census(column, dialect.delimiter, options));
}

/** The file itself, if it is tidy. */
export async function inPlace(layout: Layout): Promise<Source | undefined> {
  const { file, dialect, header } = layout;
  const path = await realpath(file.path);
  const { delimiter, skipLines, encoding = 'utf-8' } = dialect;
  const isPattern = /[*?[]/.test(path);
  if (isPattern || skipLines > 0 || header.line > 1 || !/^[,;|\t]$/.test(delimiter) || !/^utf-?8$/i.test(encoding))
    return undefined;
  if (header.columns.some(({ position }, at) => position !== at)) return undefined;
  const lineEnd = await firstLineEnd(layout);
  if (!lineEnd) return undefined;
  const censuses = censusesOf(layout);
  const rowCount = await countTidyRows(layout, lineEnd, censuses);
  if (rowCount === undefined) return undefined;
  const quote = dialect.quote ? '"' : '';
  const sql = readCsvSql(path, 0, {
    delim: delimiter,
    quote,
    escape: quote,
    header: String(header.line === 1),
    compression: file.isGzip ? 'gzip' : 'none',
  });
  return { sql, rowCount, censuses };
}

/** DuckDB takes a file's first line break for its line end, even in quotes, and finds no rows if it is told of CRLF. */
async function firstLineEnd({ file, dialect }: Layout): Promise<string | undefined> {
  for await (const text of readText(file)) {
    const [, line = '', end] = /^([^\r\n]*)(\r?\n)/.exec(text) ?? [];
    return dialect.quote && line.split('"').length % 2 === 0 ? undefined : end;
  }
  return undefined;
}

/** Writes the rows to `path`. Rejects with a `UsageError` for a row that is malformed. */
export async function tidyCopy(layout: Layout, path: string): Promise<Source> {
  const censuses = censusesOf(layout);
  let [rowCount, longest] = [0, 0];
  const lineOf = ({ cells }: CsvRecord): string => {
    const texts = layout.header.columns.map(({ position }, at) => {
      const text = cells[position] ?? '';
      if (!isNull(text, layout.options)) (censuses[at] as Census).add(text);
      // For a long cell, this takes far less memory than `replaceAll`.
      return text.includes('"') ? text.split('"').join('""') : text;
    });
    const line = `"${texts.join('","')}"\n`;
    longest = Math.max(longest, line.length);
    rowCount++;
    return line;
  };
  async function* pieces(): AsyncGenerator<string> {
    for await (const records of readBody(layout)) yield records.map(lineOf).join('');
  }
  await writeFile(path, pieces());
  const sql = readCsvSql(path, longest, { delim: ',', quote: '"', escape: '"', new_line: '\\n', header: 'false' });
  return { sql, rowCount, censuses };
}
