import { isDeepStrictEqual } from 'node:util';
import { UsageError } from '@spillway/base';
import { fitCheck, isSameType, valuesOf, vectorOf } from '@spillway/values';
import type { Column, DataType, Table, Vector } from '@spillway/values';
import { toJson } from '../json/to-json.ts';
import type { Draft } from '../output.ts';
import { atRow, UnwritableValue } from '../problems.ts';
import { Spool } from '../spool.ts';
import { cellsIn, ColumnSurvey, isUntyped, type OutputColumn } from './column-survey.ts';
import { layOut } from './lay-out.ts';
import type { Source } from './source.ts';

/**
 * It has just the output's columns, in their order and with their types, and no `rows`. Each has a `vector` of that type, or else
 * plain `values`, none undefined; and a `spelling` if that is to be used. A column that has no type may be a JSON file's, with its `isUntyped` vector. It has at least one row, and may be of any size.
 */
export interface OutputTable extends Table {
  /** The number of rows in earlier tables. */
  readonly before: number;
}

/** Writes the whole file, over any earlier attempt. It must pass on whatever `tables` throws. There may be no columns. */
export type TableWriter = (columns: readonly OutputColumn[], tables: AsyncIterable<OutputTable>) => Promise<void>;

/** A table has changed the columns that the writer was given. */
class ColumnsChanged extends Error {}

/**
 * Has `write` write all the tables, with columns that hold for all of them. It is first called with those of the first table.
 * If a later one changes them, the rest are only surveyed, and `write` is called again: with the source read anew or, if that
 * cannot be done, with a copy from disk. A text format (`isText`) uses spellings, and takes no types from values.
 */
export function writeSettled(draft: Draft, source: Source, isText: boolean, write: TableWriter): Promise<void> {
  return settle(draft, source, { isText, keepsRows: false }, write);
}

/**
 * The same, for a text format whose rows need not be alike. Each table keeps its own columns, its `rows` and its undefined
 * values. In one with `rows`, only the columns with a type have cells.
 */
export function writeSettledRows(draft: Draft, source: Source, write: TableWriter): Promise<void> {
  return settle(draft, source, { isText: true, keepsRows: true }, write);
}

async function settle(
  draft: Draft,
  source: Source,
  { isText, keepsRows }: { isText: boolean; keepsRows: boolean },
  write: TableWriter,
): Promise<void> {
  // Rows that cannot be read again have only declared types, so their columns change only if they are laid out.
  const spool = source.isRepeatable || keepsRows ? undefined : new Spool<Table>(draft.scratch);
  const survey = new Survey(draft.path, isText);
  async function* pass(isFirst: boolean): AsyncGenerator<OutputTable> {
    const copy = isFirst ? undefined : spool?.batches();
    let before = 0;
    for await (const given of copy ?? source.tables()) {
      if (copy) await source.pause();
      const table = copy
        ? given
        : keepsRows
          ? withTypedCells(given, draft.path, before)
          : layOut(given, draft.path, before);
      if (isFirst) spool?.add(table);
      survey.add(table, before);
      if (table.count > 0) yield { ...table, before };
      before += table.count;
    }
  }
  /** Resolves with false if the columns changed. Either way, the survey has seen every table. */
  async function attempt(tables: AsyncGenerator<OutputTable>): Promise<boolean> {
    try {
      const first = await tables.next();
      const columns = survey.columns();
      try {
        if (!columns) throw new ColumnsChanged();
        await write(columns, conforming(first, tables, columns, survey, keepsRows));
        return true;
      } catch (error) {
        if (!(error instanceof ColumnsChanged)) throw error;
      }
      await drain(tables);
      return false;
    } finally {
      await tables.return(undefined);
    }
  }
  try {
    if (await attempt(pass(true))) return;
    for (let passes = 0; passes < mostSurveys && !survey.columns(); passes++) {
      survey.rewind();
      await drain(pass(false));
    }
    if (await attempt(pass(false))) return;
    throw new UsageError(`${draft.path}: the rows changed while they were being written. Write them again.`);
  } finally {
    spool?.close();
  }
}

/** One to check the cells against a type that was stated late, and one to take a type from the values if they do not fit. */
const mostSurveys = 2;

async function drain(tables: AsyncIterator<unknown>): Promise<void> {
  while (!(await tables.next()).done);
}

function withTypedCells(table: Table, path: string, before: number): Table {
  const filled = (column: Column): Column => {
    if (!column.type || column.vector || column.values) return column;
    const alone = { count: table.count, columns: [{ ...column, values: valuesOf(table, column) }] };
    return layOut(alone, path, before).columns[0] as Column;
  };
  return { ...table, columns: table.columns.map(filled) };
}

/** It leaves `rest` open. */
async function* conforming(
  first: IteratorResult<OutputTable>,
  rest: AsyncIterator<OutputTable>,
  columns: readonly OutputColumn[],
  survey: Survey,
  keepsRows: boolean,
): AsyncGenerator<OutputTable> {
  const settled = new Map(columns.map((column) => [column.name, column]));
  for (let next = first; ; next = await rest.next()) {
    if (!isDeepStrictEqual(survey.columns(), columns)) throw new ColumnsChanged();
    if (next.done) return;
    const table = next.value;
    if (keepsRows) {
      const own = (column: Column): Column =>
        (column.vector ?? column.values)
          ? conformed(column, settled.get(column.name) as OutputColumn, table.count)
          : column;
      yield { ...table, columns: table.columns.map(own) };
      continue;
    }
    const given = new Map(table.columns.map((column) => [column.name, column]));
    yield { ...table, columns: columns.map((column) => conformed(given.get(column.name), column, table.count)) };
  }
}

function conformed(given: Column | undefined, { name, type, dropsSpelling }: OutputColumn, count: number): Column {
  if (!given) return { name, type, values: new Array<null>(count).fill(null) };
  const keepsJson = type ? type.kind === 'json' : !dropsSpelling;
  if (given.vector && isUntyped(given.type) && keepsJson)
    return { name, type: type ?? given.type, vector: given.vector };
  const cells = given.vector && isSameType(given.type, type) ? { vector: given.vector } : { values: cellsIn(given) };
  return { name, type, isFine: given.isFine, spelling: dropsSpelling ? undefined : given.spelling, ...cells };
}

/** The cells of one of the table's columns, which must have a type. `path` is for errors. */
export function vectorIn(table: OutputTable, { name, type, vector, values = [] }: Column, path: string): Vector {
  try {
    return vector ?? vectorOf(values, type as DataType, toJson);
  } catch (error) {
    // The survey has checked all else.
    const at = values.map(fitCheck(type as DataType, true)).findIndex(Boolean);
    if (at < 0) throw error;
    const advice = 'as slicing an emoji leaves. Call toWellFormed() on it, or write JSON Lines.';
    throw atRow(new UnwritableValue(`${(error as Error).message}, ${advice}`), path, table.before + at + 1, name);
  }
}

/** The columns in the order in which they first appear. */
class Survey {
  readonly #columns = new Map<string, ColumnSurvey>();

  constructor(
    private readonly path: string,
    private readonly isText: boolean,
  ) {}

  add(table: Table, before: number): void {
    for (const column of table.columns) {
      if (!column.vector && !column.values) continue;
      let survey = this.#columns.get(column.name);
      if (!survey) this.#columns.set(column.name, (survey = new ColumnSurvey(column.name, this.isText)));
      const misfit = survey.add(column);
      if (!misfit) continue;
      const problem = new UnwritableValue(`${misfit.reason}. Change the value, or the column's declared type.`);
      throw atRow(problem, this.path, before + misfit.at + 1, column.name);
    }
  }

  /** Undefined if it takes another pass over the tables to tell. */
  columns(): OutputColumn[] | undefined {
    const columns = Array.from(this.#columns.values(), (survey) => survey.result);
    return columns.includes(undefined) ? undefined : (columns as OutputColumn[]);
  }

  rewind(): void {
    for (const survey of this.#columns.values()) survey.rewind();
  }
}
