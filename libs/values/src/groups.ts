// What a filter or a flat map gives: none or many rows for each row that it was given.
import { andThen, countIn, pushRange, type Eventually, type Ranges } from '@spillway/base';
import { Datum } from './datum.ts';
import { madeFrom } from './table-values.ts';
import type { Origin } from './tables/inherit.ts';
import { pickTable } from './tables/pick.ts';
import type { Table } from './tables/table.ts';
import type { Field } from './tables/types.ts';
import { Fields, Rows, rowsOf, valueOf, type Value } from './value.ts';

/** Kept rows stay where they are stored if so many follow one another, on average. A list of shorter runs costs more than a copy. */
const leastRun = 128;

/** The rows of all the groups, laid end to end, and where each group ends. With no `ends`, each group is one row. */
export interface Groups {
  readonly rows: Rows;
  readonly ends?: Datum | undefined;
}

export function groupsAsValue({ rows, ends }: Groups): Value {
  return ends ? new Fields(new Map<string, Value>().set('rows', rows).set('ends', ends)) : rows;
}

/** Takes what `groupsAsValue` gave, or any array. */
export function groupsIn(value: Value): Groups {
  if (!(value instanceof Fields)) return { rows: rowsOf(value) as Rows };
  return { rows: rowsOf(value.fields.get('rows') as Value) as Rows, ends: value.fields.get('ends') as Datum };
}

/** The rows of the groups from `from` to `to`, of `count` in all. It loads nothing if those are all. */
export function rowsOfGroups({ rows, ends }: Groups, from: number, to: number, count: number): Eventually<Rows> {
  if (!ends) return rows.slice(from, to);
  if (to - from === count) return rows;
  return andThen(ends.load(true), (loaded) =>
    rows.slice((loaded as Uint32Array)[from - 1] ?? 0, (loaded as Uint32Array)[to - 1] as number),
  );
}

/** Of the rows of `stored` at `places`, those that are kept. `tables` are all the rows of `stored`, loaded. */
export function keptGroups(stored: Rows, tables: readonly Table[], places: Ranges, isKept: readonly unknown[]): Groups {
  const ends = new Uint32Array(isKept.length);
  const kept: number[] = [];
  for (let pair = 0, at = 0, total = 0; pair < places.length; pair += 2) {
    for (let place = places[pair] as number; place < (places[pair + 1] as number); place++, at++) {
      if (isKept[at]) pushRange(kept, place, place + 1);
      ends[at] = isKept[at] ? ++total : total;
    }
  }
  const runs = kept.length / 2;
  const rows = runs <= Math.max(1, countIn(kept) / leastRun) ? stored.at(kept) : copied(tables, kept);
  return { rows, ends: Datum.of(ends) };
}

function copied(tables: readonly Table[], ranges: Ranges): Rows {
  const rows = new Rows();
  let [start, pair] = [0, 0];
  for (const table of tables) {
    const end = start + table.count;
    const own: number[] = [];
    for (; (ranges[pair] ?? end) < end; pair += 2) {
      const [from, to] = [ranges[pair] as number, ranges[pair + 1] as number];
      pushRange(own, Math.max(from, start) - start, Math.min(to, end) - start);
      if (to > end) break;
    }
    const picked = pickTable(table, own);
    rows.add(picked.rows && picked.columns.length === 0 ? Datum.of(picked.rows) : Datum.ofTable(picked));
    start = end;
  }
  return rows;
}

/** Takes over `lists`. If they make a table, `originOf` gives the row that each list was made from. */
export function madeGroups(
  lists: readonly (readonly unknown[])[],
  table?: { originOf(at: number): Origin | undefined; readonly declared: readonly Field[] | undefined },
): Groups {
  let total = 0;
  const ends = Datum.of(Uint32Array.from(lists, ({ length }) => (total += length)));
  const plain = rowsOf(valueOf(lists.flat())) as Rows;
  if (!table) return { rows: plain, ends };
  const origins = lists.flatMap(({ length }, at) => new Array<Origin | undefined>(length).fill(table.originOf(at)));
  const rows = new Rows();
  for (const { datum } of plain.slices)
    rows.add(madeFrom(origins.slice(rows.count, rows.count + datum.rows), datum.load() as unknown[], table.declared));
  return { rows, ends };
}
