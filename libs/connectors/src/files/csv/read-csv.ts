import type { InputFile } from '../input-file.ts';
import type { ReadOptions } from '../options.ts';
import { rowMaker, type Fields } from '../plain.ts';
import { problemAt, quoted } from '../problems.ts';
import type { Spelling } from '../columns/spellings.ts';
import { ColumnSurvey } from './column-survey.ts';
import { findDialect, type Sample } from './dialect.ts';
import { unescapeFormula } from './formulas.ts';
import { findHeader, type Header } from './header.ts';
import { readRecords, type CsvRecord, type Dialect } from './records.ts';

/** Reads the file twice: types come from every row, and a bad row is reported before any is given. */
export async function* readCsv(
  file: InputFile,
  usualDelimiter: string,
  options: ReadOptions,
): AsyncGenerator<Fields[]> {
  const { header, dialect } = await findLayout(file, usualDelimiter, options);
  const { columns } = header;
  const isNull = nullTest(options);
  const spellings = await survey(file, dialect, header, options);
  const readText = options.escapeFormulas === false ? (text: string) => text : unescapeFormula;
  const readers = columns.map(({ name, position }, index) => ({
    name,
    position,
    read: spellings[index]?.read ?? readText,
  }));
  const newRow = rowMaker(columns.map(({ name }) => name));

  for await (const records of readBody(file, dialect, header)) {
    yield records.map(({ line, cells }) => {
      const row = newRow();
      for (const { name, position, read } of readers) {
        const text = cells[position] ?? '';
        if (isNull(text)) continue;
        const value = read(text);
        if (value === undefined)
          throw problemAt(file.name, line, 'the file changed while it was being read. Read it again.');
        row[name] = value;
      }
      return row;
    });
  }
}

/** The rows that it samples are not kept while the file is read. */
async function findLayout(
  file: InputFile,
  usualDelimiter: string,
  options: ReadOptions,
): Promise<{ header: Header; dialect: Dialect }> {
  const sample = await findDialect(file, usualDelimiter, options);
  const header = findHeader(file.name, sample.records, options);
  return { header, dialect: fromFirstRow(sample, header) };
}

/** The parser makes an Error for each row that is not as long as the first it saw, which after a title is every row. */
function fromFirstRow({ dialect, records }: Sample, header: Header): Dialect {
  const first = records.find(({ line }) => line > header.line);
  return first ? { ...dialect, skipLines: first.line - 1 } : dialect;
}

function nullTest({ nullValues = [] }: ReadOptions): (text: string) => boolean {
  return (text) => text === '' || nullValues.includes(text);
}

/** The records below the header, each with a cell for every column and no value outside them. */
async function* readBody(file: InputFile, dialect: Dialect, header: Header): AsyncGenerator<CsvRecord[]> {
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
    if (records.length > 0) yield records;
  }
}

async function survey(
  file: InputFile,
  dialect: Dialect,
  header: Header,
  options: ReadOptions,
): Promise<(Spelling | undefined)[]> {
  const { columns } = header;
  const isNull = nullTest(options);
  const surveys = columns.map((column) => ({ position: column.position, column: new ColumnSurvey(column, options) }));
  let last: CsvRecord | undefined;
  for await (const records of readBody(file, dialect, header)) {
    for (const { line, cells } of records) {
      for (const { position, column } of surveys) {
        const text = cells[position] ?? '';
        if (!isNull(text)) column.add(text, line);
      }
    }
    last = records.at(-1);
  }
  if (last) checkIsNotTotal(file.name, last, header);
  return surveys.map(({ column }) => column.conclude(file.name, dialect.delimiter));
}

function checkIsNotTotal(name: string, { line, cells }: CsvRecord, header: Header): void {
  const [label, ...others] = header.columns.filter(({ position }) => cells[position]);
  if (!label || label.declared === 'text' || !/^((grand |sub)?totals?|sum):?$/i.test(cells[label.position] ?? ''))
    return;
  if (!others.some(({ position }) => /\d/.test(cells[position] ?? ''))) return;
  const fix = `Remove it, or declare ${quoted(`${label.name}:text`)} in columns to keep it as a row.`;
  throw problemAt(name, line, `the last row looks like totals, not data. ${fix}`);
}
