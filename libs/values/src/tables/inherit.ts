// How rows that a handler has made keep the types, the order and the spelling of the rows that they were made from.
import { digest } from '../codec.ts';
import { inPlace, keysIn } from './names.ts';
import { fieldOf } from './objects.ts';
import { pickVector } from './pick.ts';
import { isSameCell } from './same-cell.ts';
import { rowsIn, type Column, type Table } from './table.ts';
import { isSameType, type DataType } from './types.ts';
import { concatVectors, nullVector, sliceVector, textVector, type Vector } from './vector.ts';

/** One row of a table. */
export interface Origin {
  readonly table: Table;
  readonly at: number;
  readonly row: unknown;
}

/** `loaded` are the rows of all the tables, if the caller has them already. */
export function originsIn(tables: readonly Table[], loaded?: readonly unknown[]): Origin[] {
  let place = 0;
  const rowsOf = (table: Table): readonly unknown[] => loaded?.slice(place, (place += table.count)) ?? rowsIn(table);
  return tables.flatMap((table) => rowsOf(table).map((row, at) => ({ table, at, row })));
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
    const picks = runsOf(values, origins).map(({ table, from, to }) => ({
      table,
      from,
      to,
      column: byName.get(table)?.get(name),
    }));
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
  const gather = (slice: typeof spellingBetween, type: DataType): Vector =>
    concatVectors(
      picks.map(({ column, from, to }) => (column ? slice(column, from, to) : nullVector(type, to - from))),
    );
  const isOfOneColumn = sources.length === 1 && picks.length > 1 && picks.every(({ table }) => table);
  const vector = isOfOneColumn
    ? pickVector(
        sources[0]?.vector as Vector,
        picks.flatMap(({ from, to }) => [from, to]),
      )
    : gather((column, from, to) => sliceVector(column.vector as Vector, from, to), like.type as DataType);
  const spellings = new Set(sources.map((column) => column?.spelling));
  const [first] = spellings;
  if (spellings.has(undefined)) return { ...like, values: undefined, vector, spelling: undefined };
  const isOneRule = spellings.size === 1 && typeof first === 'string';
  return {
    ...like,
    values: undefined,
    vector,
    spelling: isOneRule ? first : gather(spellingBetween, { kind: 'text' }),
  };
}

function spellingBetween({ spelling, vector }: Column, from: number, to: number): Vector {
  if (typeof spelling === 'object') return sliceVector(spelling, from, to);
  const rules = Array.from({ length: to - from }, (_, at) => (vector?.nulls?.[from + at] ? null : spelling));
  return textVector(rules) ?? nullVector({ kind: 'text' }, to - from);
}

/**
 * For rows that may have been dropped, repeated or sorted: the row of `tables` that each was made from. That is the next which
 * agrees with it in every column that has no new value in any row. `loaded` is as for `originsIn`.
 */
export function findOrigins(
  rows: readonly unknown[],
  tables: readonly Table[],
  loaded?: readonly unknown[],
): (Origin | undefined)[] {
  // Rows may each have keys of their own, so only the columns that a table holds whole are compared.
  const whole = new Set<string>();
  for (const { columns } of tables)
    for (const { name, vector, values } of columns) if (vector ?? values) whole.add(name);
  const names = keysIn(rows).keys.filter((key) => whole.has(key));
  const given = names.length > 0 ? originsIn(tables, loaded) : [];
  // For each given row and then each of `rows`. Those that agree in the columns so far have the same group.
  const groups = new Int32Array(given.length + rows.length);
  const numbers = new Int32Array(groups.length);
  let isTold = false;
  for (const name of names) {
    const cells = new Map<unknown, number>();
    given.forEach(({ row }, at) => (numbers[at] = numberIn(cells, identityOf(fieldOf(row, name)))));
    const isKnown = (row: unknown, at: number): boolean =>
      (numbers[given.length + at] = cells.get(identityOf(fieldOf(row, name))) ?? -1) >= 0;
    if (!rows.every(isKnown)) continue;
    const pairs = new Map<unknown, number>();
    groups.forEach((group, at) => (groups[at] = numberIn(pairs, group * cells.size + (numbers[at] as number))));
    isTold = true;
  }
  if (!isTold) return [];
  // For each group, the given row whose turn it is; and for each given row, the next of its group, or itself if it is the last.
  const turns = new Int32Array(groups.length).fill(-1);
  const next = new Int32Array(given.length);
  for (let at = given.length - 1; at >= 0; at--) {
    const group = groups[at] as number;
    next[at] = turns[group] === -1 ? at : (turns[group] as number);
    turns[group] = at;
  }
  return rows.map((_, place) => {
    const group = groups[given.length + place] as number;
    const at = turns[group] as number;
    turns[group] = next[at] ?? -1;
    return given[at];
  });
}

function numberIn(numbers: Map<unknown, number>, key: unknown): number {
  return numbers.get(key) ?? numbers.set(key, numbers.size).size - 1;
}

/** A key for a map. Cells that differ may share one, at the cost of being taken for changed. */
function identityOf(cell: unknown): unknown {
  return cell instanceof Date ? cell.getTime() : typeof cell === 'object' && cell !== null ? digest(cell) : cell;
}
