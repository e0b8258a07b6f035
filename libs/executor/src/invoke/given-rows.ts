import { andThen, type Eventually } from '@spillway/base';
import {
  cellTaker,
  columnIn,
  copy,
  fieldOf,
  loadTables,
  originsIn,
  rowsInAll,
  rowTaker,
  tableOf,
} from '@spillway/values';
import type { Getter, Origin, Rows, Table } from '@spillway/values';

/** The rows of a chunk's task. Those of a table become objects one at a time, as its handler needs them. */
export class GivenRows {
  readonly count: number;
  /** Set if all the rows are objects in columns. */
  private readonly tables: readonly Table[] | undefined;
  private columns: Map<string, Getter | undefined> | undefined;
  private knownOrigins: Origin[] | undefined;

  private constructor(
    readonly stored: Rows,
    private loaded: readonly unknown[] | undefined,
    /** Set if any of the rows are a table's. */
    private readonly parts?: readonly Table[],
  ) {
    this.count = stored.count;
    this.tables = loaded ? undefined : parts;
  }

  static load(stored: Rows): Eventually<GivenRows> {
    if (!stored.hasTables) return andThen(stored.load(), (rows) => new GivenRows(stored, rows));
    return andThen(
      loadTables(stored.slices),
      (tables) => new GivenRows(stored, tables.some(({ rows }) => rows) ? rowsInAll(tables) : undefined, tables),
    );
  }

  get areObjects(): boolean {
    return this.tables !== undefined;
  }

  /** The originals, which no handler gets. */
  get rows(): readonly unknown[] {
    return (this.loaded ??= rowsInAll(this.tables as Table[]));
  }

  get asTables(): readonly Table[] {
    return this.parts ?? [tableOf(this.rows)];
  }

  /** Where each row is in its table. */
  get origins(): readonly Origin[] {
    return (this.knownOrigins ??= originsIn(this.asTables, this.rows));
  }

  /** Gives a handler its own copy of a row or, with `on`, of that column of it. It may leave out what is not `needed`. */
  taker(on: string | undefined, needed?: ReadonlySet<string>): Getter {
    if (this.tables && on !== undefined) return this.cellsOf(on) ?? absent;
    if (this.tables)
      return across(this.tables, ({ count, columns }) =>
        rowTaker({ count, columns: needed ? columns.filter(({ name }) => needed.has(name)) : columns }),
      );
    const { rows } = this;
    if (on === undefined) return (at) => copy(rows[at]);
    return (at) =>
      Object.hasOwn(Object(rows[at]) as object, on) ? copy((rows[at] as Record<string, unknown>)[on]) : undefined;
  }

  /** Gives the cells of a column, which must not be changed, and undefined for a row that lacks it. Undefined if all do. */
  cellsOf(name: string): Getter | undefined {
    const known = (this.columns ??= new Map<string, Getter | undefined>());
    if (!known.has(name)) known.set(name, this.findCells(name));
    return known.get(name);
  }

  private findCells(name: string): Getter | undefined {
    const { tables } = this;
    if (!tables) {
      const { rows } = this;
      return rows.some((row) => fieldOf(row, name) !== undefined) ? (at) => fieldOf(rows[at], name) : undefined;
    }
    if (!tables.some((table) => columnIn(table, name))) return undefined;
    return across(tables, (table) => {
      const column = columnIn(table, name);
      return column ? cellTaker(column) : absent;
    });
  }
}

const absent: Getter = () => undefined;

/** One getter for the tables, laid end to end. It is quickest when it is asked in order. */
function across(tables: readonly Table[], getterOf: (table: Table) => Getter): Getter {
  const getters = tables.map(getterOf);
  if (getters.length === 1) return getters[0] as Getter;
  let [place, from, to, get] = [-1, 0, 0, absent];
  return (at) => {
    if (at < from) [place, to] = [-1, 0];
    while (at >= to) {
      from = to;
      to += (tables[++place] as Table).count;
      get = getters[place] as Getter;
    }
    return get(at - from);
  };
}
