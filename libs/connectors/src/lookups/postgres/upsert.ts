import { addTo } from '@spillway/base';
import { quoted } from '../../files/problems.ts';
import type { TableColumn } from './catalog.ts';
import type { Query } from './database.ts';
import { bindColumn } from './write-values.ts';

/** A row's value for each column of its batch. It is undefined where the row has none. */
export type Values = unknown[];

export interface Batch {
  /** The key's columns come first. */
  readonly columns: readonly TableColumn[];
  readonly keyCount: number;
  readonly rows: readonly Values[];
}

export function hasSameColumnsThroughout({ rows }: Batch): boolean {
  return rows.every((row) => !row.includes(undefined));
}

/** The rows as a relation, with the columns `c0`, `c1` and so on, and `place`. */
function relationOf({ columns, rows }: Batch): { readonly sql: string; readonly values: Buffer[] } {
  const bound = columns.map(({ name, type }, at) =>
    bindColumn(
      `the column ${quoted(name)}`,
      rows.map((row) => row[at]),
      type,
    ),
  );
  // In a select list, unlike in FROM, arrays are unnested without being stored first.
  const cells = columns.map(({ type }, at) => `unnest($${at + 1}::${bound[at]?.sql})::${type.sql} AS c${at}`);
  return {
    sql: `(SELECT ${cells.join()}, generate_series(1, ${rows.length}) AS place) AS given`,
    values: bound.map(({ bytes }) => bytes),
  };
}

function firstCells(count: number): string {
  return Array.from({ length: count }, (_, at) => `c${at}`).join();
}

/**
 * Writes rows that have the same columns, in one statement. Of several with one key, the last counts. They are locked in the
 * order of their keys, so that two such statements cannot deadlock, and a row that would not change is not written.
 */
export async function upsert(query: Query, table: string, batch: Batch): Promise<void> {
  const { columns, keyCount } = batch;
  const list = (some: readonly TableColumn[], prefix = ''): string => some.map(({ sql }) => prefix + sql).join();
  const others = columns.slice(keyCount);
  // `*<>` compares the stored bytes, so it also works for types that have no equality, such as json.
  const update = `UPDATE SET (${list(others)}) = ROW(${list(others, 'excluded.')})
    WHERE ROW(${list(others, 't.')})::record *<> ROW(${list(others, 'excluded.')})::record`;
  const { sql, values } = relationOf(batch);
  const key = firstCells(keyCount);
  await query(
    `INSERT INTO ${table} AS t (${list(columns)})
    SELECT DISTINCT ON (${key}) ${firstCells(columns.length)} FROM ${sql} ORDER BY ${key}, place DESC
    ON CONFLICT (${list(columns.slice(0, keyCount))}) DO ${others.length > 0 ? update : 'NOTHING'}`,
    values,
  );
}

/** Lays the rows of each key over each other, in order, and gives a batch for each set of columns that results. */
export async function bySameColumns(query: Query, { columns, keyCount, rows }: Batch): Promise<Batch[]> {
  // Only the server knows which keys are equal, such as a UUID in upper and in lower case.
  const { sql, values } = relationOf({ columns: columns.slice(0, keyCount), keyCount, rows });
  const firsts = await query(
    `SELECT min(place) OVER (PARTITION BY ${firstCells(keyCount)}) FROM ${sql} ORDER BY place`,
    values,
  );
  const merged = new Map<unknown, Values>();
  rows.forEach((row, place) => {
    const first = firsts.rows[place]?.[0];
    const earlier = merged.get(first);
    merged.set(first, earlier ? row.map((value, at) => (value === undefined ? earlier[at] : value)) : row);
  });
  const groups = new Map<string, Values[]>();
  for (const row of merged.values()) addTo(groups, row.map((value) => (value === undefined ? '-' : '+')).join(''), row);
  return Array.from(groups, ([present, group]) => {
    const isPresent = (_: unknown, at: number): boolean => present[at] === '+';
    return { columns: columns.filter(isPresent), keyCount, rows: group.map((row) => row.filter(isPresent)) };
  });
}
