import { copy } from '../copy.ts';
import { cellGetter, cellsOf } from './cells.ts';
import { keysIn } from './names.ts';
import { fieldOf, getAll, itemGetter, objectGetter, type Getter } from './objects.ts';
import type { DataType } from './types.ts';
import { sliceVector, type Vector } from './vector.ts';

/** It has a `vector`, or `values`, or neither if its table has `rows`. */
export interface Column {
  readonly name: string;
  /** That of its vector. For other cells, the type that they are written as if they all fit it exactly. */
  readonly type?: DataType | undefined;
  /** Set if the user stated the type. Cells are then rounded to it, where it is a number's. */
  readonly isDeclared?: boolean | undefined;
  /** Set if its timestamps are given as text, since somewhere in the column one is finer than a `Date`. */
  readonly isFine?: boolean | undefined;
  /** Cells as they were read. */
  readonly vector?: Vector | undefined;
  /** Cells as a handler gave them. */
  readonly values?: readonly unknown[] | undefined;
  /**
   * How a CSV file spelled the cells of the vector: a text for each, or one rule for all that are not null. A rule is
   * `usualSpelling`, or a time's layout like `####-##-## ##:##:##`. Each text may be a rule too, or null for the usual way.
   */
  readonly spelling?: Vector | string | undefined;
}

/** The way that Spillway itself spells a cell. */
export const usualSpelling = '#';

/** Some rows, in ordered, named and typed columns. It is plain data, and nobody changes it. */
export interface Table {
  readonly count: number;
  readonly columns: readonly Column[];
  /** Set if the rows are not all objects with just these columns. They may then have other columns, which come after these. */
  readonly rows?: readonly unknown[] | undefined;
}

/** Rows of which nothing more is known. */
export function tableOf(rows: readonly unknown[]): Table {
  return { count: rows.length, columns: [], rows };
}

/** The cells of one of the table's columns, as handlers get them. Unless they come from a vector, they are shared. */
export function valuesOf(table: Table, column: Column): readonly unknown[] {
  const { name, vector, type, isFine, values } = column;
  if (table.rows) return table.rows.map((row) => fieldOf(row, name));
  return values ?? cellsOf(vector as Vector, type as DataType, isFine);
}

/** The rows as handlers get them. Parts of them may be shared: copy them before anyone can change them. */
export function rowsIn(table: Table): readonly unknown[] {
  return table.rows ?? getAll(rowGetter(table, sharedCells), 0, table.count);
}

/** As `rowsIn`, for a caller that may change them. */
export function takeRows(table: Table): unknown[] {
  return table.rows ? copy(table.rows as unknown[]) : getAll(rowTaker(table), 0, table.count);
}

/** Gives a new copy of a row at each call. The table must not have `rows`. */
export function rowTaker(table: Table): Getter {
  return rowGetter(table, cellTaker);
}

/** Gives a new copy of a cell at each call. The column's table must not have `rows`. */
export function cellTaker(column: Column): Getter {
  const { values } = column;
  return values ? (at) => copy(values[at]) : sharedCells(column);
}

function sharedCells({ vector, type, isFine, values }: Column): Getter {
  return values ? itemGetter(values) : cellGetter(vector as Vector, type as DataType, isFine);
}

function rowGetter({ columns }: Table, getterOf: (column: Column) => Getter): Getter {
  const names = columns.map(({ name }) => name);
  return objectGetter(names, columns.map(getterOf));
}

export function sliceTable<T extends Table>(table: T, from: number, to: number): T {
  if (from === 0 && to === table.count) return table;
  const columns = table.columns.map((column) => {
    const { vector, values, spelling } = column;
    if (values) return { ...column, values: values.slice(from, to) };
    if (!vector) return column;
    const sliced = { ...column, vector: sliceVector(vector, from, to) };
    return typeof spelling === 'object' ? { ...sliced, spelling: sliceVector(spelling, from, to) } : sliced;
  });
  const sliced = { ...table, count: to - from, columns };
  return table.rows ? { ...sliced, rows: table.rows.slice(from, to) } : sliced;
}

/** The table's columns, and then any that only its `rows` have. */
export function allColumnsOf({ columns, rows }: Table): readonly Column[] {
  if (!rows) return columns;
  const listed = new Set(columns.map(({ name }) => name));
  return [...columns, ...keysIn(rows).keys.flatMap((name) => (listed.has(name) ? [] : { name }))];
}

export function columnIn(table: Table, name: string): Column | undefined {
  return table.columns.find((column) => column.name === name);
}
