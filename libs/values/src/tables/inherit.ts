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

/**
 * The rows as a table. `origins` has, for each, the row of `sources` that it was made from, if that is known. A column whose cells
 * all equal those of their origins gets these, as they were read.
 */
export function inherit(
  rows: readonly unknown[],
  origins: readonly (Origin | undefined)[],
  sources: readonly Table[],
): Table {
  const byName = new Map(
    sources.map((table) => [table, new Map(table.columns.map((column) => [column.name, column]))]),
  );
  const known = new Map<string, Column>();
  for (const column of sources.flatMap((table) => table.columns))
    if (!known.get(column.name)?.type) known.set(column.name, column);
  const { keys, isRegular } = keysIn(rows);
  const names = rows.length === 0 ? [...known.keys()] : inPlace(keys, [...known.keys()]);
  const columns = names.map((name): Column => {
    const earlier = known.get(name);
    if (!earlier && !isRegular) return { name };
    const values = rows.map((row) => fieldOf(row, name));
    const cells = isRegular ? { values } : {};
    const isKept = (value: unknown, at: number): boolean =>
      value === undefined || isSameCell(value, fieldOf(origins[at]?.row, name));
    if (!earlier || !values.every(isKept) || (isRegular && values.includes(undefined)))
      return { ...changed(name, earlier), ...cells };
    const picks = runsOf(values, origins).map((run) => ({ ...run, column: byName.get(run.table as Table)?.get(name) }));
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
 * For rows that may have been dropped, repeated or sorted: the one of `given` that each was made from. That is the next which
 * agrees with it in every column that has no new value in any row.
 */
export function findOrigins(rows: readonly unknown[], given: readonly Origin[]): (Origin | undefined)[] {
  let numbers = { given: given.map(() => 0), rows: rows.map(() => 0) };
  let isTold = false;
  for (const name of keysIn(rows).keys) {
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
