import { addTo } from '@spillway/base';
import { quoted } from '../../files/problems.ts';
import { keyText, type LookupContext } from '../lookup.ts';
import { columnOf, namedOrPrimary, quoteTable, Table, type TableColumn, type TableShape } from './catalog.ts';
import { Database } from './database.ts';
import { Refusal } from './failure.ts';
import { checkOptions, optional, readRules, rule, tableRules } from './options.ts';
import type { PostgresConnector, PostgresReadOptions, PostgresTableOptions } from './options.ts';
import { rowReader } from './read-rows.ts';
import { bindColumn } from './write-values.ts';

export interface PostgresLookupOptions extends PostgresTableOptions, PostgresReadOptions {
  /** The column that holds the keys. Default: the primary key. */
  readonly key?: string;
  /** The columns of a match. Default: all. */
  readonly columns?: readonly string[];
  /** A key gives an array of all its rows, for a join with `many`. */
  readonly many?: boolean;
  /** The columns that order a key's rows. Default: the primary key. */
  readonly orderBy?: string | readonly string[];
}

export interface PostgresLookup<Match> extends PostgresConnector {
  /** The matches of the keys that have one, under the keys as they were given. */
  getMany<Key>(keys: readonly Key[], ctx?: LookupContext): Promise<Map<Key, Match>>;
}

/**
 * A join's batched lookup in a table or a view, with one query for each batch. Keys are compared as the column's type
 * compares them. Rejects with a PipelineError, also if a key has several rows and `many` is not set.
 */
export function postgresLookup<Row = Record<string, unknown>>(
  options: PostgresLookupOptions & { readonly many: true },
): PostgresLookup<Row[]>;
export function postgresLookup<Row = Record<string, unknown>>(options: PostgresLookupOptions): PostgresLookup<Row>;
export function postgresLookup(options: PostgresLookupOptions): PostgresLookup<unknown> {
  checkOptions('postgresLookup', options, {
    ...tableRules,
    ...readRules,
    key: optional(rule.text),
    columns: optional(rule.names),
    many: optional(rule.flag),
    orderBy: optional(rule.nameOrNames),
  });
  const table = new Table(quoteTable(options.table, options.schema));
  const database = new Database(options, table.sql);

  return {
    async getMany<Key>(keys: readonly Key[], ctx?: LookupContext) {
      ctx?.signal?.throwIfAborted();
      if (keys.length === 0) return new Map<Key, unknown>();
      for (const key of keys) if (!(key instanceof Uint8Array)) keyText(key);
      return database.run(ctx?.signal, (query) =>
        table.use(query, async (shape) => {
          const key = keyColumn(shape, options.key);
          const bound = bindColumn('a key', keys, key.type);
          const { fields, rows } = await query(selection(table, shape, key, bound.sql, options), [bound.bytes]);
          const matches = (await rowReader(query, table.types, fields.slice(0, -1), options))(rows);
          const byPlace = new Map<number, unknown[]>();
          rows.forEach((row, at) => addTo(byPlace, Number(row.at(-1)) - 1, matches[at]));
          const found = new Map<Key, unknown>();
          for (const [place, own] of byPlace) {
            if (own.length > 1 && !options.many) throw severalRows(keys[place], own.length);
            found.set(keys[place] as Key, options.many ? own : own[0]);
          }
          return found;
        }),
      );
    },
    close: () => database.close(),
  };
}

function keyColumn(shape: TableShape, name: string | undefined): TableColumn {
  const [key, other] = namedOrPrimary(shape, 'key', name);
  if (key && !other) return key;
  throw new Refusal('definition', 'NO_KEY', 'it has no primary key of one column. Set key to the column to look in.');
}

/** The last cell of each row is the place of its key, from 1. */
function selection(
  table: Table,
  shape: TableShape,
  key: TableColumn,
  keysType: string,
  options: PostgresLookupOptions,
): string {
  const list = (columns: readonly TableColumn[]): string => columns.map(({ sql }) => `t.${sql}`).join();
  const { columns, many, orderBy } = options;
  const order = namedOrPrimary(shape, 'orderBy', orderBy);
  // A key that is too large for the column matches nothing, and is no error.
  const type = /^int[24]$/.test(key.type.name) ? 'int8' : key.type.sql;
  return `
    SELECT ${columns ? list(columns.map((name) => columnOf(shape, 'columns', name))) : 't.*'}, given.place
    FROM unnest($1::${keysType}) WITH ORDINALITY AS given (key, place) JOIN ${table.sql} AS t ON t.${key.sql} = given.key::${type}
    ${many && order.length > 0 ? `ORDER BY ${list(order)}` : ''}`;
}

function severalRows(key: unknown, count: number): Refusal {
  const text = key instanceof Uint8Array ? Buffer.from(key).toString('hex') : keyText(key);
  const message = `the key ${quoted(text)} has ${count} rows. Set many on the lookup and on the join, or use a unique column.`;
  return new Refusal('invalidData', 'SEVERAL_ROWS', message);
}
