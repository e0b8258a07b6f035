import { setTimeout } from 'node:timers/promises';
import duckdb, { type Connection, type Database, type PreparedStatement } from '@duckdb/node-bindings';
import type { DataType, Field, Vector } from '@spillway/values';
import { copyIn } from './copy-in.ts';
import { duckTypeOf } from './types.ts';

const checkEveryMs = 2;

/** A function belongs to the database, so each statement's has a name of its own. */
let functionCount = 0;

export interface Running {
  /** Resolves once the rows are no longer needed, also if the statement has failed. */
  readonly taken: Promise<void>;
  readonly done: Promise<void>;
}

/**
 * A statement that is run again and again, on rows from this thread. It gets them as one list, from one call of a function. That
 * costs this thread one copy, where an appender would also build a table here, and one turn of the event loop, where a table
 * function would wait for one for each 2,048 rows.
 */
export class RowsStatement {
  #prepared: PreparedStatement | undefined;
  #give: ((target: duckdb.Vector) => void) | undefined;

  private constructor(
    private readonly connection: Connection,
    private readonly type: DataType,
  ) {}

  /** `database` must have a thread of its own. `sqlOf` is given a query for the rows. */
  static async prepare(
    database: Database,
    fields: readonly Field[],
    sqlOf: (query: string) => string,
  ): Promise<RowsStatement> {
    const type: DataType = { kind: 'list', item: { kind: 'struct', fields } };
    const statement = new RowsStatement(await duckdb.connect(database), type);
    try {
      const query = `SELECT unnest(${statement.#registerFunction()}(), max_depth := 2)`;
      statement.#prepared = await duckdb.prepare(statement.connection, sqlOf(query));
      return statement;
    } catch (error) {
      statement.close();
      throw error;
    }
  }

  /** `rows` is a struct with the fields. Wait until it is done before the next call, or `close`. */
  run(rows: Vector): Running {
    const given = new Promise<void>((resolve) => {
      this.#give = (target) => {
        copyIn(target, this.type, { count: 1, offsets: Uint32Array.of(0, rows.count), children: [rows] });
        resolve();
      };
    });
    const done = this.#execute();
    return { taken: Promise.race([given, done.catch(() => undefined)]), done };
  }

  close(): void {
    if (this.#prepared) duckdb.destroy_prepare_sync(this.#prepared);
    duckdb.disconnect_sync(this.connection);
  }

  #registerFunction(): string {
    const name = `given_rows_${functionCount++}`;
    const made = duckdb.create_scalar_function();
    duckdb.scalar_function_set_name(made, name);
    duckdb.scalar_function_set_return_type(made, duckTypeOf(this.type).toLogicalType().logical_type);
    // Otherwise it would be called while the statement is planned.
    duckdb.scalar_function_set_volatile(made);
    duckdb.scalar_function_set_function(made, (_info, _input, target) => this.#give?.(target));
    duckdb.register_scalar_function(this.connection, made);
    duckdb.destroy_scalar_function_sync(made);
    return name;
  }

  /**
   * The work is left to DuckDB's own threads. The one that calls the function waits for this one, and if it were one of Node's,
   * process.exit() would wait for it for ever.
   */
  async #execute(): Promise<void> {
    const pending = duckdb.pending_prepared(this.#prepared as PreparedStatement);
    try {
      while (!duckdb.pending_execution_is_finished(duckdb.pending_execute_check_state(pending)))
        await setTimeout(checkEveryMs);
      duckdb.destroy_result_sync(await duckdb.execute_pending(pending));
    } finally {
      duckdb.destroy_pending_sync(pending);
    }
  }
}
