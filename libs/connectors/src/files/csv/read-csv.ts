import { realpath, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { DuckDBConnection } from '@duckdb/node-api';
import { UsageError } from '@spillway/base';
import { cellsOf, nullVector, textVector, vectorOf, type Column, type Table, type Vector } from '@spillway/values';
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
import { inPlace, readBody, tidyCopy, type Layout, type Source } from './tidy.ts';

type TypedColumn = SampledColumn & PlainColumn;

/** JavaScript surveys a shorter file in less time than DuckDB takes to prepare a census. */
const leastBytesForCensus = 32 * 1024;

const changed = 'its rows are not those that were checked';

/** Reads the file more than once: types come from every row, and a bad row is reported before any is given. */
export async function* readCsv(file: InputFile, usualDelimiter: string, options: ReadOptions): AsyncGenerator<Table> {
  const { layout, columns } = await findLayout(file, usualDelimiter, options);
  if (columns.length === 0) {
    // The file is empty, unless a mistake in its first row ended the sample.
    for await (const _ of readBody(layout));
    return;
  }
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
    const typed = await surveyRest(layout, columns, census, options);
    await connection.run('SET threads = 1');
    let left = (await source.rowCount) as number;
    for await (const table of tablesIn(connection, source, typed, options)) {
      left -= table.count;
      yield table;
    }
    if (left !== 0) throw new Error(changed);
  } catch (cause) {
    if (cause instanceof UsageError) throw cause;
    const isOfCopy =
      (cause as NodeJS.ErrnoException).syscall === 'mkdtemp' || (cause as NodeJS.ErrnoException).syscall === 'write';
    const problem = isOfCopy
      ? `it needs a tidied copy in ${tmpdir()}, which cannot be written: ${reasonOf(cause)}. Set TMPDIR to a folder with room.`
      : `it cannot be read (${reasonOf(cause).split('\n')[0]}). Read it again when nothing is changing it.`;
    throw new UsageError(`${file.name}: ${problem}`, { cause });
  } finally {
    close();
    await folder?.remove();
  }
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
    first: body.map(({ cells }) => cells[column.position]).find((text) => text && !nullValues.includes(text)),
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
  columns: readonly SampledColumn[],
  { plain }: Census,
  options: ReadOptions,
): Promise<TypedColumn[]> {
  const surveys = new Map(
    columns.filter((_, at) => !plain[at]).map((column) => [column, new ColumnSurvey(column, options)]),
  );
  for await (const records of surveys.size > 0 ? readBody(layout) : []) {
    for (const [{ position }, survey] of surveys) {
      for (const { line, cells } of records) {
        const text = cells[position];
        if (text && !options.nullValues?.includes(text)) survey.add(text, line);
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
  { escapeFormulas = true }: ReadOptions,
): AsyncGenerator<Table> {
  const selected: string[] = [];
  const select = (sql: string): number => selected.push(sql) - 1;
  const places = columns.map(({ sql, type, read, isOwnSpelling }) => {
    const isText = type.kind === 'text' || type.kind === 'json';
    const cells = select(read || isText ? sql : `${sql}::${sqlTypeOf(type)}`);
    return { cells, spelled: isOwnSpelling || isText ? undefined : read ? cells : select(sql) };
  });
  const result = await connection.stream(`SELECT ${selected.join(', ')} FROM ${source.sql}`);
  for await (const { count, columns: fetched } of fetchTables(result)) {
    const vectorAt = (place: number): Vector => fetched[place]?.vector as Vector;
    const unspelled = nullVector(asText.type, count);
    const typed = places.map(({ cells, spelled }, at): Column => {
      const { name, type, isFine, read } = columns[at] as TypedColumn;
      const spelling = spelled === undefined ? (type.kind === 'text' ? undefined : unspelled) : vectorAt(spelled);
      const given = vectorAt(cells);
      if (read) return { name, type, isFine, spelling, vector: vectorOf(readAll(given, read), type, toJson) };
      return {
        name,
        type,
        isFine,
        spelling,
        vector: type.kind === 'text' && escapeFormulas ? unescaped(given) : given,
      };
    });
    yield { count, columns: typed };
  }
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
