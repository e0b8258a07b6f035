// How rows that a handler has made keep the types, the order and the spelling of the rows that they were made from.
import { addTo } from '@spillway/base';
import { digest } from '../codec.ts';
import { inPlace, keysIn } from './names.ts';
import { fieldOf } from './objects.ts';
import { isSameCell } from './same-cell.ts';
import { rowsIn, type Column, type Table } from './table.ts';
import { isSameType, type DataType } from './types.ts';
import { concatVectors, nullVector, sliceVector, type Vector } from './vector.ts';

/** One row of a table. */
export interface Origin {
  readonly table: Table;
  readonly at: number;
  readonly row: unknown;
}

export function originsIn(tables: readonly Table[]): Origin[] {
  return tables.flatMap((table) => rowsIn(table).map((row, at) => ({ table, at, row })));
}

/** What is left of a column once a handler has changed it: the type to keep, if the new cells fit. */
export function changed(name: string, { type, isFine }: Partial<Column> = {}): Column {
  return { name, type, isFine };
}

/** The columns of some tables, by name. Of those that share a name, it has the first with a type. */
export type KnownColumns = ReadonlyMap<string, Column>;

export function columnsOfAll(tables: Iterable<Table>): KnownColumns {
  const known = new Map<string, Column>();
  for (const { columns } of tables)
    for (const column of columns) if (!known.get(column.name)?.type) known.set(column.name, column);
  return known;
}

/**
 * The rows as a table. `origins` has, for each, the row that it was made from, if that is known, and `known` has the columns of
 * all that it may have been made from. A column whose cells all equal those of their origins gets these, as they were read.
 */
export function inherit(
  rows: readonly unknown[],
  origins: readonly (Origin | undefined)[],
  known: KnownColumns,
): Table {
  const byName = new Map<Table | undefined, KnownColumns>();
  for (const origin of origins)
    if (origin && !byName.has(origin.table)) byName.set(origin.table, columnsOfAll([origin.table]));
  const { keys, isRegular } = keysIn(rows);
  const names = rows.length === 0 ? [...known.keys()] : inPlace(keys, [...known.keys()]);
  const columns = names.map((name): Column => {
    const earlier = known.get(name);
    if (!earlier?.type && !isRegular) return { name };
    const values = rows.map((row) => fieldOf(row, name));
    const cells = isRegular ? { values } : {};
    const isKept = (value: unknown, at: number): boolean =>
      value === undefined || isSameCell(value, fieldOf(origins[at]?.row, name));
    if (!earlier || !values.every(isKept) || (isRegular && values.includes(undefined)))
      return { ...changed(name, earlier), ...cells };
    const picks = runsOf(values, origins).map((run) => ({ ...run, column: byName.get(run.table)?.get(name) }));
    return gathered(earlier, picks) ?? { ...changed(name, earlier), isDeclared: earlier.isDeclared, ...cells };
  });
  return isRegular ? { count: rows.length, columns } : { count: rows.length, columns, rows };
}

/** Consecutive cells of one table or, with no table, cells that are missing. */
interface Run {
  readonly table: Table | undefined;
  readonly from: number;
  to: number;
}

function runsOf(values: readonly unknown[], origins: readonly (Origin | undefined)[]): Run[] {
  const runs: Run[] = [];
  values.forEach((value, place) => {
    const last = runs.at(-1);
    const { table, at = last?.to ?? 0 } = (value === undefined ? undefined : origins[place]) ?? {};
    if (last && last.table === table && last.to === at) last.to++;
    else runs.push({ table, from: at, to: at + 1 });
  });
  return runs;
}

/** Undefined unless all the cells are in vectors of one type. */
function gathered(like: Column, picks: readonly (Run & { column: Column | undefined })[]): Column | undefined {
  const sources = [...new Set(picks.filter(({ table }) => table).map(({ column }) => column))];
  const isAlike = (column: Column | undefined): boolean =>
    column?.vector !== undefined && !column.isFine === !like.isFine && isSameType(column.type, like.type);
  if (sources.length === 0 || !sources.every(isAlike)) return undefined;
  const gather = (part: 'vector' | 'spelling', type: DataType): Vector =>
    concatVectors(
      picks.map(({ column, from, to }) =>
        column ? sliceVector(column[part] as Vector, from, to) : nullVector(type, to - from),
      ),
    );
  const spelling = sources.every((column) => column?.spelling) ? gather('spelling', { kind: 'text' }) : undefined;
  return { ...like, values: undefined, vector: gather('vector', like.type as DataType), spelling };
}

/**
 * For rows that may have been dropped, repeated or sorted: the row of `tables` that each was made from. That is the next which
 * agrees with it in every column that has no new value in any row.
 */
export function findOrigins(rows: readonly unknown[], tables: readonly Table[]): (Origin | undefined)[] {
  // Rows may each have keys of their own, so only the columns that a table holds whole are compared.
  const whole = new Set<string>();
  for (const { columns } of tables)
    for (const { name, vector, values } of columns) if (vector ?? values) whole.add(name);
  const names = keysIn(rows).keys.filter((key) => whole.has(key));
  const given = names.length > 0 ? originsIn(tables) : [];
  let numbers = { given: given.map(() => 0), rows: rows.map(() => 0) };
  let isTold = false;
  for (const name of names) {
    const cells = new Map<unknown, number>();
    const numbersOfGiven = given.map(({ row }) => numberIn(cells, identityOf(fieldOf(row, name))));
    const known = cells.size;
    const numbersOfRows = rows.map((row) => numberIn(cells, identityOf(fieldOf(row, name))));
    if (cells.size > known) continue;
    // Rows that agree in the columns so far have the same number.
    const pairs = new Map<unknown, number>();
    const paired = (earlier: number[], own: number[]): number[] =>
      earlier.map((number, at) => numberIn(pairs, number * known + (own[at] as number)));
    numbers = { given: paired(numbers.given, numbersOfGiven), rows: paired(numbers.rows, numbersOfRows) };
    isTold = true;
  }
  if (!isTold) return [];
  const equals = new Map<number, Origin[]>();
  for (let at = given.length - 1; at >= 0; at--) addTo(equals, numbers.given[at] as number, given[at] as Origin);
  return numbers.rows.map((number) => {
    const left = equals.get(number);
    return left && left.length > 1 ? left.pop() : left?.[0];
  });
}

function numberIn(numbers: Map<unknown, number>, key: unknown): number {
  return numbers.get(key) ?? numbers.set(key, numbers.size).size - 1;
}

/** A key for a map. Cells that differ may share one, at the cost of being taken for changed. */
function identityOf(cell: unknown): unknown {
  return cell instanceof Date ? cell.getTime() : typeof cell === 'object' && cell !== null ? digest(cell) : cell;
}
