import type { InputFile } from '../input-file.ts';
import type { ReadOptions } from '../options.ts';
import { problemAt, quoted } from '../problems.ts';
import type { Header } from './header.ts';
import { readRecords, type CsvRecord, type Dialect } from './records.ts';

export interface Layout {
  readonly file: InputFile;
  readonly dialect: Dialect;
  readonly header: Header;
  readonly options: ReadOptions;
}

export const totalLabel = '((grand |sub)?totals?|sum)';

export function isNull(text: string | null | undefined, { nullValues }: ReadOptions): boolean {
  return !text || nullValues?.includes(text) === true;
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
  if (!label || label.declared === 'text' || !new RegExp(`^${totalLabel}:?$`, 'i').test(cells[label.position] ?? ''))
    return;
  if (!others.some(({ position }) => /\d/.test(cells[position] ?? ''))) return;
  const fix = `Remove it, or declare ${quoted(`${label.name}:text`)} in columns to keep it as a row.`;
  throw problemAt(file.name, line, `the last row looks like totals, not data. ${fix}`);
}
