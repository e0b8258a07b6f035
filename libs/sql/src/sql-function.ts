import type { Pipeline } from '@spillway/graph';
import type { Connector, Table } from './connectors/table.ts';
import type { Row } from './tables/rows.ts';

/** An object of tables by input name. A function with one input also takes its rows, and one with none takes anything. */
export type SqlInput = Readonly<Record<string, readonly object[]>> | readonly object[] | undefined;

/** A SQL function or script. It is a pipeline like any other. */
export interface SqlFunction extends Pipeline<SqlInput, Row[]> {
  /** The names that CREATE API gives it. */
  readonly apis: readonly string[];
}

export interface SqlOptions {
  /** What CALL and SELECT can name. A module will do, as in `import * as functions`; what is no handler or pipeline is passed over. */
  readonly functions?: Readonly<Record<string, unknown>>;
  /** Tables that need no CREATE TABLE: their rows, or the methods that reach them. */
  readonly tables?: Readonly<Record<string, Table | readonly object[]>>;
  /** Besides `filesystem` and `redis`. */
  readonly connectors?: Readonly<Record<string, Connector>>;
  /** Shown in errors and failures. It also names the script, and anchors relative paths. Default `script.sql`. */
  readonly file?: string;
}
