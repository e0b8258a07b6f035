import { quoted } from '../../files/problems.ts';
import type { Query } from './database.ts';
import { Refusal } from './failure.ts';

/** A type as it is read and written. That of a domain is the type under it. */
export interface PostgresType {
  readonly oid: number;
  /** Such as `int4`. */
  readonly name: string;
  /** Quoted. */
  readonly schema: string;
  /** For a cast. It has no length, since a cast would cut a value to that without a word. */
  readonly sql: string;
  /** Of an array. */
  readonly element: PostgresType | undefined;
}

export interface TableColumn {
  readonly name: string;
  readonly sql: string;
  readonly type: PostgresType;
  readonly isInPrimaryKey: boolean;
}

export interface TableShape {
  readonly oid: number;
  readonly columns: ReadonlyMap<string, TableColumn>;
}

export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function quoteTable(table: string, schema?: string): string {
  const parts = schema === undefined ? (/^(.+?)\.(.+)$/s.exec(table)?.slice(1) ?? [table]) : [schema, table];
  return parts.map(quoteName).join('.');
}

const typeQuery = `
  SELECT typname, typnamespace::regnamespace, format_type(oid, -1), typbasetype,
    CASE WHEN typinput = 'array_in'::regproc AND typdelim = ',' THEN typelem END
  FROM pg_catalog.pg_type WHERE oid = $1`;

const columnsQuery = `
  SELECT attname, atttypid, EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE conrelid = attrelid AND contype = 'p' AND attnum = ANY (conkey)), attrelid
  FROM pg_catalog.pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`;

/** The types of one database, each asked for once. */
export class Types {
  private readonly known = new Map<number, PostgresType>();

  async of(query: Query, oid: number): Promise<PostgresType> {
    let type = this.known.get(oid);
    if (type) return type;
    const [row] = (await query(typeQuery, [String(oid)])).rows;
    const [name, schema, sql, base, element] = row as [string, string, string, string, string | null];
    if (base !== '0') type = await this.of(query, Number(base));
    else type = { oid, name, schema, sql, element: element ? await this.of(query, Number(element)) : undefined };
    this.known.set(oid, type);
    return type;
  }
}

/** A worker outlives changes to its tables. */
const shapeLastsMs = 1000;

/** A table or a view, whose columns are asked for now and then. */
export class Table {
  readonly types = new Types();
  private last: { readonly shape: TableShape; readonly at: number } | undefined;

  constructor(readonly sql: string) {}

  /** Runs `work` with the table's shape. If it fails, the next call asks again, since the table may have been put right. */
  async use<T>(query: Query, work: (shape: TableShape) => Promise<T>): Promise<T> {
    try {
      if (!this.last || performance.now() - this.last.at > shapeLastsMs)
        this.last = { shape: await this.describe(query), at: performance.now() };
      return await work(this.last.shape);
    } catch (error) {
      this.last = undefined;
      throw error;
    }
  }

  private async describe(query: Query): Promise<TableShape> {
    const rows = (await query(columnsQuery, [this.sql])).rows as [string, string, string, string][];
    const columns = new Map<string, TableColumn>();
    for (const [name, typeOid, isInPrimaryKey] of rows) {
      const type = await this.types.of(query, Number(typeOid));
      columns.set(name, { name, sql: quoteName(name), type, isInPrimaryKey: isInPrimaryKey === 't' });
    }
    return { oid: Number(rows[0]?.[3]), columns };
  }
}

/** The column that an option names. */
export function columnOf(shape: TableShape, option: string, name: string): TableColumn {
  const column = shape.columns.get(name);
  if (column) return column;
  throw new Refusal(
    'definition',
    '42703',
    `${option} names ${quoted(name)}, which is no column. It has ${namesIn(shape)}.`,
  );
}

export function namesIn({ columns }: TableShape): string {
  return [...columns.keys()].slice(0, 30).map(quoted).join(', ') + (columns.size > 30 ? ', …' : '');
}

/** The columns that an option names. If it is not set, they are those of the primary key, which may be none. */
export function namedOrPrimary(
  shape: TableShape,
  option: string,
  names: string | readonly string[] | undefined,
): TableColumn[] {
  if (names !== undefined) return [names].flat().map((name) => columnOf(shape, option, name));
  return [...shape.columns.values()].filter((column) => column.isInPrimaryKey);
}
