import { andThen, type Eventually } from '@spillway/base';
import { columnIn, copy, fieldOf, loadTables, rowsInAll, takeCells, takeRows, valuesOf } from '@spillway/values';
import type { Rows, Table } from '@spillway/values';

const taken = Symbol('taken');

/** The rows of a chunk's task. Those of a table become objects only as far as its handler needs them. */
export class GivenRows {
  readonly count: number;
  private own: unknown[] | undefined;
  private columns: Map<string, readonly unknown[] | undefined> | undefined;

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
    const own = this.tables && (this.own ??= takeAll(this.tables, on));
    if (own && own[at] !== taken) {
      const value = own[at];
      own[at] = taken;
      return value;
    }
    const row = this.rows[at];
    if (on === undefined) return copy(row);
    return Object.hasOwn(Object(row) as object, on) ? copy((row as Record<string, unknown>)[on]) : undefined;
  }

  /** The originals of a column, with undefined for a row that lacks it. Undefined if all do. */
  cellsOf(name: string): readonly unknown[] | undefined {
    const known = (this.columns ??= new Map<string, readonly unknown[] | undefined>());
    if (!known.has(name)) {
      const cells = this.tables ? cellsIn(this.tables, name, valuesOf) : this.rows.map((row) => fieldOf(row, name));
      known.set(name, cells.some((cell) => cell !== undefined) ? cells : undefined);
    }
    return known.get(name);
  }
}

function takeAll(tables: readonly Table[], on: string | undefined): unknown[] {
  return on === undefined ? ([] as unknown[]).concat(...tables.map(takeRows)) : cellsIn(tables, on, takeCells);
}

function cellsIn(tables: readonly Table[], name: string, read: typeof valuesOf): unknown[] {
  const each = tables.map((table) => {
    const column = columnIn(table, name);
    return column ? read(table, column) : new Array<undefined>(table.count).fill(undefined);
  });
  return ([] as unknown[]).concat(...each);
}
