import { stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { DuckDBConnection } from '@duckdb/node-api';
import { UsageError } from '@spillway/base';
import { cellsOf, chunkBytes, nullVector, textVector, usualSpelling, vectorOf } from '@spillway/values';
import type { Column, Table, Vector } from '@spillway/values';
import { joinSharedDatabase, openDatabase, sqlText } from '../../duckdb/database.ts';
import { fetchTables } from '../../duckdb/fetch-tables.ts';
import { sqlTypeOf } from '../../duckdb/types.ts';
import type { InputFile } from '../input-file.ts';
import { toJson } from '../json/to-json.ts';
import type { ReadOptions } from '../options.ts';
import { reasonOf } from '../problems.ts';
import { openWorkFolder, type WorkFolder } from '../work-folder.ts';
import { isNull, readBody, type Layout } from './body.ts';
import type { PlainColumn } from './census.ts';
import { ColumnSurvey } from './column-survey.ts';
import { asText } from './column-types.ts';
import { findDialect } from './dialect.ts';
import { unescapeFormula } from './formulas.ts';
import { findHeader, type HeaderColumn } from './header.ts';
import type { CsvRecord } from './records.ts';
import { inPlace, tidyCopy, type Source } from './tidy.ts';

type TypedColumn = HeaderColumn & PlainColumn;

/** A shorter file is read in less time than a database of its own takes to open. */
const leastBytesForOwnDatabase = 32 * 1024;

/** DuckDB holds several chunks of 2,048 rows, and so about 300 KB for each column. */
const mostColumnsForDuckDb = 256;

const changed = 'its rows are not those that were checked';

/** Reads the file more than once: types come from every row, and a bad row is reported before any is given. */
export async function* readCsv(file: InputFile, usualDelimiter: string, options: ReadOptions): AsyncGenerator<Table> {
  const layout = await findLayout(file, usualDelimiter, options);
  const { columns } = layout.header;
  if (columns.length === 0) {
    // The file is empty, unless a mistake in its first row ended the sample.
    for await (const _ of readBody(layout));
    return;
  }
  try {
    yield* columns.length > mostColumnsForDuckDb ? readWide(layout) : readWithDuckDb(layout);
  } catch (cause) {
    if (cause instanceof UsageError) throw cause;
    const isOfCopy =
      (cause as NodeJS.ErrnoException).syscall === 'mkdtemp' || (cause as NodeJS.ErrnoException).syscall === 'write';
    const problem = isOfCopy
      ? `it needs a tidied copy in ${tmpdir()}, which cannot be written: ${reasonOf(cause)}. Set TMPDIR to a folder with room.`
      : `it cannot be read (${reasonOf(cause).split('\n')[0]}). Read it again when nothing is changing it.`;
    throw new UsageError(`${file.name}: ${problem}`, { cause });
  }
}

/** The rows that it samples are not kept while the file is read. */
async function findLayout(file: InputFile, usualDelimiter: string, options: ReadOptions): Promise<Layout> {
  const { dialect, records } = await findDialect(file, usualDelimiter, options);
  return { file, dialect, header: findHeader(file.name, records, options), options };
}

async function* readWithDuckDb(layout: Layout): AsyncGenerator<Table> {
  const isShort = (await stat(layout.file.path)).size < leastBytesForOwnDatabase;
  // It opens on another thread, while the file is checked.
  const opening = isShort ? joinSharedDatabase() : openDatabase();
  opening.catch(() => {});
  let folder: WorkFolder | undefined;
  try {
    let source = await inPlace(layout);
    if (!source) {
      folder = await openWorkFolder(tmpdir());
      source = await tidyCopy(layout, join(folder.path, 'tidy.csv'));
    }
    const plain = source.censuses.map((census) => census.conclude());
    const columns = await surveyRest(layout, readBody(layout), plain);
    let left = source.rowCount;
    for await (const table of tablesIn((await opening).connection, source, columns, layout.options)) {
      left -= table.count;
      yield table;
    }
    if (left !== 0) throw new Error(changed);
  } finally {
    await folder?.remove();
    (await opening).close();
  }
}

/** Without DuckDB, so that it holds only a few rows at a time. */
async function* readWide(layout: Layout): AsyncGenerator<Table> {
  const { options } = layout;
  let left = 0;
  async function* counted(): AsyncGenerator<CsvRecord[]> {
    for await (const records of readBody(layout)) {
      left += records.length;
      yield records;
    }
  }
  const typed = await surveyRest(layout, counted(), []);
  const tableOf = (records: readonly CsvRecord[]): Table => ({
    count: records.length,
    columns: typed.map((column) => {
      const cells = records.map((record) => record.cells[column.position] || null);
      const texts = textVector(cells.map((text) => (isNull(text, options) ? null : text)));
      const isText = isStoredAsText(column);
      const isCast = !column.read && !isText;
      if (texts && isCast) throw new Error(changed);
      const given = texts ?? nullVector(isCast ? column.type : asText.type, records.length);
      if (!options.nullValues?.length) return columnOf(column, given, isText ? undefined : texts, options);
      const spelled = textVector(isText ? cells.map((text) => (isNull(text, options) ? text : null)) : cells);
      return columnOf(column, given, spelled ?? usualSpelling, options);
    }),
  });
  if (left === 0) yield tableOf([]);
  let [batch, bytes] = [[] as CsvRecord[], 0];
  for await (const records of readBody(layout)) {
    for (const record of records) {
      batch.push(record);
      bytes += record.cells.reduce((sum, text) => sum + text.length + 4, 0);
      if (--left !== 0 && bytes < chunkBytes) continue;
      yield tableOf(batch);
      [batch, bytes] = [[], 0];
    }
  }
  if (left !== 0) throw new Error(changed);
}

/** Surveys every cell of the columns that are not plain. Throws for one that is mixed or ambiguous. */
async function surveyRest(
  layout: Layout,
  body: AsyncIterable<CsvRecord[]>,
  plain: readonly (PlainColumn | undefined)[],
): Promise<TypedColumn[]> {
  const { options } = layout;
  const { columns } = layout.header;
  const surveys = new Map(
    columns.filter((_, at) => !plain[at]).map((column) => [column, new ColumnSurvey(column, options)]),
  );
  for await (const records of surveys.size > 0 ? body : []) {
    for (const [{ position }, survey] of surveys) {
      for (const { line, cells } of records) {
        const text = cells[position];
        if (!isNull(text, options)) survey.add(text as string, line);
      }
    }
  }
  return columns.map((column, at) => ({
    ...column,
    ...(plain[at] ?? (surveys.get(column) as ColumnSurvey).conclude(layout.file.name, layout.dialect.delimiter)),
  }));
}

async function* tablesIn(
  connection: DuckDBConnection,
  source: Source,
  columns: readonly TypedColumn[],
  options: ReadOptions,
): AsyncGenerator<Table> {
  const selected: string[] = [];
  const select = (sql: string): number => selected.push(sql) - 1;
  const nulls = (options.nullValues ?? []).map(sqlText).join(', ');
  const places = columns.map((column, at) => {
    const { type, read, spelling } = column;
    const isText = isStoredAsText(column);
    const own = `c${at}`;
    // DuckDB is much faster at reading a type than at reading text and casting it.
    if (spelling && !nulls) return { readAs: sqlTypeOf(type), cells: select(own) };
    const text = nulls ? `(CASE WHEN ${own} NOT IN (${nulls}) THEN ${own} END)` : own;
    const cells = select(read || isText ? text : `${text}::${sqlTypeOf(type)}`);
    if (!nulls) return { cells, spelled: isText ? undefined : read ? cells : select(own) };
    const isUsual = isText || spelling === usualSpelling;
    return { cells, spelled: select(isUsual ? `CASE WHEN ${own} IN (${nulls}) THEN ${own} END` : own) };
  });
  if (columns.some(({ type }) => type.kind === 'timestamp' && type.isInstant))
    await connection.run(`SET TimeZone = 'UTC'`);
  const table = source.sql(places.map(({ readAs = 'VARCHAR' }) => readAs));
  const result = await connection.stream(`SELECT ${selected.join(', ')} FROM ${table}`);
  for await (const { count, columns: fetched } of fetchTables(result)) {
    const vectorAt = (place: number): Vector => fetched[place]?.vector as Vector;
    const typed = places.map(({ cells, spelled }, at) =>
      columnOf(
        columns[at] as TypedColumn,
        vectorAt(cells),
        spelled === undefined ? undefined : vectorAt(spelled),
        options,
      ),
    );
    yield { count, columns: typed };
  }
}

function isStoredAsText({ type }: TypedColumn): boolean {
  return type.kind === 'text' || type.kind === 'json';
}

/** `given` is text if the column has `read`, and else of its type. With no `spelled`, the column's rule spells each cell. */
function columnOf(
  { name, type, isFine, read, spelling: rule = usualSpelling }: TypedColumn,
  given: Vector,
  spelled: Column['spelling'],
  { escapeFormulas = true }: ReadOptions,
): Column {
  const isText = type.kind === 'text';
  const spelling = spelled ?? (isText ? undefined : rule);
  const vector = read
    ? vectorOf(readAll(given, read), type, toJson)
    : isText && escapeFormulas
      ? unescaped(given)
      : given;
  return { name, type, isFine, spelling, vector };
}

function readAll(texts: Vector, read: (text: string) => unknown): unknown[] {
  return cellsOf(texts, asText.type).map((text) => {
    const value = text === null ? null : read(text as string);
    if (value === undefined) throw new Error(changed);
    return value;
  });
}

function unescaped(texts: Vector): Vector {
  const { data, offsets } = texts;
  const apostrophe = 0x27;
  const hasEscapes = data?.includes(apostrophe) && offsets?.some((start) => data[start] === apostrophe);
  return hasEscapes ? (textVector(readAll(texts, unescapeFormula)) as Vector) : texts;
}
