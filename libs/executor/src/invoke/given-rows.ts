import { andThen, type Eventually } from '@spillway/base';
import { columnIn, copy, loadTables, rowsInAll, takeCells, takeRows, type Rows, type Table } from '@spillway/values';

const taken = Symbol('taken');

/** The rows of a chunk's task. Those of a table become objects only as far as its handler needs them. */
export class GivenRows {
  readonly count: number;
  private own: unknown[] | undefined;

  private constructor(
    readonly stored: Rows,
    private loaded: readonly unknown[] | undefined,
    /** Set if all the rows are objects in columns. */
    private readonly tables?: readonly Table[],
  ) {
    this.count = stored.count;
  }

  static load(stored: Rows): Eventually<GivenRows> {
    if (!stored.hasTables) return andThen(stored.load(), (rows) => new GivenRows(stored, rows));
    return andThen(loadTables(stored.slices), (tables) =>
      tables.some(({ rows }) => rows)
        ? new GivenRows(stored, rowsInAll(tables))
        : new GivenRows(stored, undefined, tables),
    );
  }

  get areObjects(): boolean {
    return this.tables !== undefined;
  }

  /** The originals, which no handler gets. */
  get rows(): readonly unknown[] {
    return (this.loaded ??= rowsInAll(this.tables as Table[]));
  }

  /** A handler's own copy of a row or, with `on`, of that column of it. `on` is the same at every call. */
  take(at: number, on: string | undefined): unknown {
    const own = this.tables && (this.own ??= this.takeAll(this.tables, on));
    if (own && own[at] !== taken) {
      const value = own[at];
      own[at] = taken;
      return value;
    }
    const row = this.rows[at];
    if (on === undefined) return copy(row);
    return Object.hasOwn(Object(row) as object, on) ? copy((row as Record<string, unknown>)[on]) : undefined;
  }

  private takeAll(tables: readonly Table[], on: string | undefined): unknown[] {
    const each = tables.map((table) => {
      if (on === undefined) return takeRows(table);
      const column = columnIn(table, on);
      return column ? takeCells(table, column) : new Array<undefined>(table.count);
    });
    return ([] as unknown[]).concat(...each);
  }
}
