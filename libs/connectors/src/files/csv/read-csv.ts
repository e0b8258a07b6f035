import { realpath, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { DuckDBConnection } from '@duckdb/node-api';
import { UsageError } from '@spillway/base';
import {
  cellsOf,
  chunkBytes,
  nullVector,
  textVector,
  vectorOf,
  type Column,
  type Table,
  type Vector,
} from '@spillway/values';
import { joinSharedDatabase, openDatabase, sqlText } from '../../duckdb/database.ts';
import { fetchTables } from '../../duckdb/fetch-tables.ts';
import { sqlTypeOf } from '../../duckdb/types.ts';
import type { InputFile } from '../input-file.ts';
import { toJson } from '../json/to-json.ts';
import type { ReadOptions } from '../options.ts';
import { reasonOf } from '../problems.ts';
import { openWorkFolder, type WorkFolder } from '../work-folder.ts';
import { ColumnSurvey } from './column-survey.ts';
import { asText } from './column-types.ts';
import { findDialect } from './dialect.ts';
import { unescapeFormula } from './formulas.ts';
import { findHeader } from './header.ts';
import { takeCensus, type Census, type PlainColumn, type SampledColumn } from './plain-columns.ts';
import type { CsvRecord } from './records.ts';
import { inPlace, readBody, tidyCopy, type Layout, type Source } from './tidy.ts';

type TypedColumn = SampledColumn & PlainColumn;

/** JavaScript surveys a shorter file in less time than DuckDB takes to prepare a census. */
const leastBytesForCensus = 32 * 1024;

/** DuckDB holds several chunks of 2,048 rows, and so about 300 KB for each column. */
const mostColumnsForDuckDb = 256;

const changed = 'its rows are not those that were checked';

/** Reads the file more than once: types come from every row, and a bad row is reported before any is given. */
export async function* readCsv(file: InputFile, usualDelimiter: string, options: ReadOptions): AsyncGenerator<Table> {
  const { layout, columns } = await findLayout(file, usualDelimiter, options);
  if (columns.length === 0) {
    // The file is empty, unless a mistake in its first row ended the sample.
    for await (const _ of readBody(layout));
    return;
  }
  try {
    const read = columns.length > mostColumnsForDuckDb ? readWide : readWithDuckDb;
    yield* read(layout, columns, options);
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

async function* readWithDuckDb(
  layout: Layout,
  columns: readonly SampledColumn[],
  options: ReadOptions,
): AsyncGenerator<Table> {
  const { file } = layout;
  const isShort = (await stat(file.path)).size < leastBytesForCensus;
  const { connection, close } = await (isShort ? joinSharedDatabase() : openDatabase());
  let folder: WorkFolder | undefined;
  try {
    const count = (source: Source): Promise<Census> =>
      takeCensus(connection, source.sql, isShort ? [] : columns, layout.dialect.delimiter, options);
    await connection.run(`SET TimeZone = 'UTC'; SET threads = ${isShort ? 1 : 2}`);
    let source = await inPlace(layout, await realpath(file.path));
    let census = source && (await ifTidy(connection, source, count(source)));
    if (!source || !census) {
      folder = await openWorkFolder(tmpdir());
      source = await tidyCopy(layout, join(folder.path, 'tidy.csv'));
      census = await count(source);
    }
    const typed = await surveyRest(layout, readBody(layout), columns, census.plain, options);
    await connection.run('SET threads = 1');
    let left = (await source.rowCount) as number;
    for await (const table of tablesIn(connection, source, typed, options)) {
      left -= table.count;
      yield table;
    }
    if (left !== 0) throw new Error(changed);
  } finally {
    close();
    await folder?.remove();
  }
}

/** Without DuckDB, so that it holds only a few rows at a time. */
async function* readWide(
  layout: Layout,
  columns: readonly SampledColumn[],
  options: ReadOptions,
): AsyncGenerator<Table> {
  let left = 0;
  async function* counted(): AsyncGenerator<CsvRecord[]> {
    for await (const records of readBody(layout)) {
      left += records.length;
      yield records;
    }
  }
  const typed = await surveyRest(layout, counted(), columns, [], options);
  const tableOf = (records: readonly CsvRecord[]): Table => ({
    count: records.length,
    columns: typed.map((column) => {
      const cells = records
        .map(({ cells }) => cells[column.position])
        .map((text) => (isNull(text, options) ? null : text));
      const texts = textVector(cells);
      const isCast = !column.read && !isStoredAsText(column);
      if (texts && isCast) throw new Error(changed);
      const given = texts ?? nullVector(isCast ? column.type : asText.type, records.length);
      return columnOf(column, given, isStoredAsText(column) ? undefined : texts, options);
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

function isNull(text: string | undefined, { nullValues }: ReadOptions): boolean {
  return !text || nullValues?.includes(text) === true;
}

/** The rows that it samples are not kept while the file is read. */
async function findLayout(
  file: InputFile,
  usualDelimiter: string,
  options: ReadOptions,
): Promise<{ layout: Layout; columns: SampledColumn[] }> {
  const { nullValues = [] } = options;
  const { dialect, records } = await findDialect(file, usualDelimiter, options);
  const header = findHeader(file.name, records, options);
  const body = records.filter(({ line }) => line > header.line);
  const columns = header.columns.map((column, at) => ({
    ...column,
    sql:
      nullValues.length > 0
        ? `(CASE WHEN c${at} NOT IN (${nullValues.map(sqlText).join(', ')}) THEN c${at} END)`
        : `c${at}`,
    first: body.map(({ cells }) => cells[column.position]).find((text) => !isNull(text, options)),
  }));
  return { layout: { file, dialect, header }, columns };
}

/** DuckDB takes its census while the file is being checked. That counts only if the two find the same number of rows. */
async function ifTidy(
  connection: DuckDBConnection,
  source: Source,
  taking: Promise<Census>,
): Promise<Census | undefined> {
  const settled = taking.catch(() => undefined);
  let rowCount: number | undefined;
  try {
    rowCount = await source.rowCount;
  } finally {
    if (rowCount === undefined) connection.interrupt();
    await settled;
  }
  const census = await settled;
  return census?.rowCount === rowCount ? census : undefined;
}

/** Surveys every cell of the columns that are not plain. Throws for one that is mixed or ambiguous. */
async function surveyRest(
  layout: Layout,
  body: AsyncIterable<CsvRecord[]>,
  columns: readonly SampledColumn[],
  plain: Census['plain'],
  options: ReadOptions,
): Promise<TypedColumn[]> {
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
  const places = columns.map((column) => {
    const { sql, type, read, isOwnSpelling } = column;
    const isText = isStoredAsText(column);
    const cells = select(read || isText ? sql : `${sql}::${sqlTypeOf(type)}`);
    return { cells, spelled: isOwnSpelling || isText ? undefined : read ? cells : select(sql) };
  });
  const result = await connection.stream(`SELECT ${selected.join(', ')} FROM ${source.sql}`);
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

/** `given` is text if the column has `read`, and else of its type. With no `spelled`, our writer spells each cell as the file does. */
function columnOf(
  { name, type, isFine, read }: TypedColumn,
  given: Vector,
  spelled: Vector | undefined,
  { escapeFormulas = true }: ReadOptions,
): Column {
  const isText = type.kind === 'text';
  const spelling = isText ? undefined : (spelled ?? nullVector(asText.type, given.count));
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
