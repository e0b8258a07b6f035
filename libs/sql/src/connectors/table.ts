import type { Context } from '@spillway/graph';
import type { Row } from '../tables/rows.ts';

type Eventually<T> = T | PromiseLike<T>;

/** A table outside the pipeline. Each method that it has allows one way to use it. */
export interface Table {
  /** Names and types, such as `{ id: 'BIGINT', tags: 'ARRAY<VARCHAR>' }`. CREATE TABLE gives its own. */
  readonly columns?: Readonly<Record<string, string>>;
  /** The column that `getMany` looks up. */
  readonly primaryKey?: string;
  /** Where its rows are kept. Statements on tables with the same location keep their order, as on one table. */
  readonly location?: string;
  /** For FROM: all its rows. */
  read?(ctx: Context): Eventually<Iterable<object>> | AsyncIterable<object>;
  /** For a join on the primary key: the row, or the rows, of each key that has any. */
  getMany?(keys: unknown[], ctx: Context): Eventually<ReadonlyMap<unknown, object | readonly object[]>>;
  /** For a vector join: the `k` nearest rows, the nearest first. */
  search?(vector: number[], k: number, ctx: Context): Eventually<readonly object[]>;
  /** For INSERT. It may be called again if a worker is lost, with the same `ctx.idempotencyKey`. */
  insert?(rows: Row[], ctx: Context): unknown;
  /** Called when a runtime that has used the table closes, perhaps more than once. */
  close?(): unknown;
}

/** What a CREATE TABLE says. */
export interface TableDefinition {
  readonly name: string;
  /** The types are INT, BIGINT, DOUBLE, BOOLEAN, VARCHAR, TIMESTAMP, DATE and `ARRAY<…>`. */
  readonly columns: Readonly<Record<string, string>>;
  readonly primaryKey: string | undefined;
  /** Those of its WITH, except `connector`, with names in lower case and `${VARIABLES}` filled in. */
  readonly options: Readonly<Record<string, string>>;
  /** Where the SQL file is, for relative paths. */
  readonly directory: string;
}

/** Makes the tables of `CREATE TABLE … WITH ('connector' = …)`. */
export interface Connector {
  /** Called when the SQL is loaded, so it should connect later. What it throws is reported at the CREATE TABLE. */
  openTable(definition: TableDefinition): Table;
}
