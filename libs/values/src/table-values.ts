// Values that are tables: how a node's results are stored, so that they keep what is known of the columns of its input.
import { isDeepStrictEqual } from 'node:util';
import { andThen, type Eventually } from '@spillway/base';
import { chunkBytes } from './chunker.ts';
import { Datum, type Slice } from './datum.ts';
import { declare } from './tables/declared/declare.ts';
import { patchOf } from './tables/differences.ts';
import { columnsOfAll, findOrigins, inherit, originsIn, type KnownColumns, type Origin } from './tables/inherit.ts';
import { loadTables, partsWithin } from './tables/load.ts';
import { isRow } from './tables/objects.ts';
import { newColumn, type Patch } from './tables/patch.ts';
import { sliceTable, tableOf, type Table } from './tables/table.ts';
import type { Field } from './tables/types.ts';
import { Fields, Rows, rowsOf, valueOf, type Value } from './value.ts';

/** What a node says of the columns of its results. */
export interface Output {
  /** The one column that it sets. Without it, its results are whole rows. */
  readonly as?: string | undefined;
  readonly declared?: readonly Field[] | undefined;
}

/** Reading a patch reads all those under it, so a longer chain of them is replaced by a copy. */
const mostPatches = 8;

/** Whether the value's rows, or those of one of its fields, are a table's. It loads nothing. */
export function hasTables(value: Value | undefined): boolean {
  if (value instanceof Fields) return [...value.fields.values()].some(hasTables);
  return value instanceof Rows ? value.hasTables : value?.base !== undefined;
}

/** Those of the value that `hasTables` speaks of. A table with no rows has a slice too. */
function slicesOfTables(value: Value): readonly Slice[] {
  if (!hasTables(value)) return [];
  if (value instanceof Fields) return [...value.fields.values()].flatMap(slicesOfTables);
  return value instanceof Rows ? value.slices : [{ datum: value, from: 0, to: value.rows }];
}

/** Any value as tables: one that is not an array is a single row. A table with no rows is given too. */
export async function* tablesOf(value: Value): AsyncGenerator<Table> {
  const rows = rowsOf(value);
  if (rows?.count === 0) yield* await loadTables(slicesOfTables(value));
  else if (rows) yield* withNullsUntyped(rows.tables());
  else yield tableOf([await value.load()]);
}

/** Rows that are all null know only their declared columns. Those are told last, so that they do not come before the others. */
async function* withNullsUntyped(tables: AsyncIterable<Table>): AsyncGenerator<Table> {
  let columnsAlone: Table | undefined;
  for await (const table of tables) {
    const { rows, columns } = table;
    const isAllNull = rows && columns.length > 0 && rows.every((row) => row === null || row === undefined);
    if (isAllNull) columnsAlone = sliceTable(table, 0, 0);
    yield isAllNull ? tableOf(rows) : table;
  }
  if (columnsAlone) yield columnsAlone;
}

/** Takes over the table. It is cut where it is large, and one with no rows gives one chunk. */
export function* chunksOf(table: Table): Generator<Datum> {
  const { count, columns, rows } = table;
  if (rows && columns.length === 0) return yield* (rowsOf(valueOf(rows)) as Rows).slices.map(({ datum }) => datum);
  const datum = Datum.ofTable(table);
  const half = Math.ceil(count / 2);
  if (count < 2 || datum.size <= chunkBytes) yield datum;
  else for (const part of [sliceTable(table, 0, half), sliceTable(table, half, count)]) yield* chunksOf(part);
}

/** The same rows, fit to be the base of a patch. */
export function asBase(rows: Rows): Eventually<Rows> {
  if (rows.slices.every(({ datum }) => datum.depth < mostPatches)) return rows;
  return andThen(copyOfRows(rows), (copied) => new Rows().add(copied));
}

/** The rows in one chunk of their own. */
export function copyOfRows(rows: Rows): Eventually<Datum> {
  if (!rows.hasTables) return andThen(rows.load(), (loaded) => Datum.of(loaded));
  return andThen(loadTables(rows.slices), (tables) => {
    const origins = originsIn(tables);
    const loaded = origins.map(({ row }) => row);
    return Datum.ofTable(inherit(loaded, origins, columnsOfAll(tables)));
  });
}

/** Rows that stand in for those of `base`, one for one, as an edit does. */
export function inPlaceOf(base: Rows, rows: readonly unknown[], declared?: readonly Field[]): Datum {
  if (!declared && !base.hasTables) return Datum.of(rows);
  return Datum.ofTable({ ...tableOf(rows), declared }, base.slices.flatMap(notTooDeep));
}

/** A row that fails in every round of a loop is stood in for again and again. Whole rows need only types, so a lower base will do. */
function notTooDeep(slice: Slice): Slice[] {
  const { datum, from, to } = slice;
  return datum.depth < 2 * mostPatches ? [slice] : partsWithin(datum.base ?? [], from, to).flatMap(notTooDeep);
}

/**
 * Takes over `data`, which replaces the whole of an input. If that was a table, each row stands in for the one at its place, or
 * past the end for an earlier one, so that the columns keep their types. It loads nothing.
 */
export function editOf(original: Value | undefined, data: unknown): Value {
  const [edit, base] = [valueOf(data), original && rowsOf(original)];
  if (!Array.isArray(data) || !base?.hasTables) return edit;
  if (data.length === 0) return noRowsFrom(base, {});
  const rows = new Rows();
  for (const { datum } of (rowsOf(edit) as Rows).slices) {
    const own = base.slice(rows.count, rows.count + datum.rows);
    while (own.count < datum.rows) own.append(base.slice(0, datum.rows - own.count));
    rows.add(inPlaceOf(own, datum.load() as unknown[]));
  }
  return rows;
}

/** The rows that a node gives with one result for each row of `base`. Without `as`, `Differences` has given the results. */
export function rowByRow(base: Rows, results: readonly unknown[], { as, declared }: Output): Datum {
  const count = results.length;
  if (as !== undefined)
    return Datum.ofTable({ count, columns: [newColumn(as, results)], isAdded: true, declared }, base.slices);
  const { patch, needsBase } = patchOf(results);
  if (needsBase) return Datum.ofTable({ ...patch, declared }, base.slices);
  return patch.rows && !declared ? Datum.of(patch.rows) : Datum.ofTable(declare(patch, declared ?? []));
}

/** The result of a handler that has had all of `input` at once. Its rows may be any of those, in any order. `loaded` is what `input.load` gave. */
export function resultFrom(
  input: Value,
  result: unknown,
  { declared = [] }: Output,
  loaded?: unknown,
): Eventually<Value> {
  if (!Array.isArray(result)) return valueOf(result);
  if (declared.length === 0 && result.length > 0 && !result.some(isRow)) return valueOf(result);
  return andThen(loadTables(slicesOfTables(input)), (tables) => {
    const known = columnsOfAll(tables);
    if (result.length === 0) return madeFrom([], [], declared, known);
    const origins = findOrigins(result, tables, Array.isArray(loaded) ? loaded : undefined);
    const rows = new Rows();
    for (const { datum } of (rowsOf(valueOf(result)) as Rows).slices) {
      const own = origins.slice(rows.count, rows.count + datum.rows);
      rows.add(madeFrom(own, datum.load() as unknown[], declared, known));
    }
    return rows;
  });
}

/** A chunk of rows, each made from one of `origins`. It refers to no other chunk. */
export function madeFrom(
  origins: readonly (Origin | undefined)[],
  rows: readonly unknown[],
  declared: readonly Field[] = [],
  known: KnownColumns = columnsOfAll(new Set(origins.flatMap((origin) => origin?.table ?? []))),
): Datum {
  return Datum.ofTable(declare(inherit(rows, origins, known), declared, [...known.values()]));
}

/** What a node gives that has no rows to give: the columns of its input, and those that it would have added. */
export function noRowsFrom(input: Value | undefined, { as, declared }: Output): Value {
  const datum = input && slicesOfTables(input).find((slice) => slice.datum.base)?.datum;
  if (!datum && !declared) return new Rows();
  const patch: Patch = {
    count: 0,
    columns: as === undefined ? [] : [{ name: as, values: [] }],
    isAdded: true,
    declared,
  };
  // In a loop, the same patches would pile up round after round.
  if (datum && datum.depth >= mostPatches && hasHad(datum, patch)) return datum;
  return Datum.ofTable(patch, [{ datum: datum ?? Datum.of([]), from: 0, to: 0 }]);
}

/** Whether the chunk has no rows, and is this patch or lies on it. */
function hasHad(datum: Datum | undefined, patch: Patch): boolean {
  if (datum?.rows !== 0 || datum.blob) return false;
  return isDeepStrictEqual(datum.decoded(true), patch) || hasHad(datum.base?.[0]?.datum, patch);
}
