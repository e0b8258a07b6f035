import type { Work } from '../compile/block.ts';
import type { StatementBuilder } from '../compile/statement-builder.ts';
import { namesOf, type Columns } from '../tables/columns.ts';
import { fold, hidden } from '../tables/names.ts';
import { cell, columnIn, rowsIn, type Row } from '../tables/rows.ts';
import { column, marker, select, sideBySide, star, table } from './make.ts';
import { distinctColumns, prepare, rowsOfResult } from './prepare.ts';
import type { Selection } from './selection.ts';
import { ownPartsOf, sourcesOf, type Tree } from './tree.ts';

/** One table of a FROM, inside staged rows. */
export interface Part {
  readonly alias: string;
  readonly columns: Columns;
  of(row: Row): Row;
}

export interface Staged {
  readonly work: Work;
  readonly parts: readonly Part[];
}

export interface Staging {
  readonly from: Tree | undefined;
  readonly where?: Tree | undefined;
  readonly sample?: object | undefined;
  readonly values: readonly Tree[];
  /** The fields that a row gets for its values. */
  fields(values: unknown[], at: number): Row;
}

/**
 * Adds a step that gives a row for each row of a FROM, for a join or a map to work on. It holds the row of each table under
 * `tables`, and the fields made from `values`.
 */
export async function stage(builder: StatementBuilder, selection: Selection, staging: Staging): Promise<Staged> {
  const { from, where, sample, values } = staging;
  const sources = sourcesOf(from);
  const aliases = sources.map((source) => (source.alias ??= selection.newId()));
  const partAt = (at: number, columns: Columns): Part => ({
    alias: aliases[at] as string,
    columns,
    of: (row) => (row.tables as Row[])[at] as Row,
  });

  const only = selection.wholeSourceOf(from);
  const names = values.map((value) => plainColumn(value, aliases[0]));
  const lacks = (name: string | undefined): boolean =>
    name === undefined || only?.columns?.some((each) => fold(each.name) === fold(name)) === false;
  if (only && 'work' in only && !('pick' in only) && !where && !sample && !names.some(lacks)) {
    const what = `The table ${aliases[0]}`;
    const work = builder.step([only.work], ([value]) => {
      const rows = rowsIn(value, what);
      const keys = names.map((name) => columnIn(rows, name as string, what));
      return rows.map((row, at) => ({
        tables: [row],
        ...staging.fields(
          keys.map((key) => cell(row, key)),
          at,
        ),
      }));
    });
    return { work, parts: [partAt(0, only.columns)] };
  }

  const list = [
    ...aliases.flatMap((alias) => [star(alias), marker(boundary)]),
    marker(`${hidden}values`),
    ...values.map((value) => ({ ...value, alias: `${hidden}value` })),
  ];
  const prepared = await prepare(builder, selection, select(list, from, { where_clause: where, sample }));
  const work = builder.step(prepared.reads, async (given, ctx) => {
    const result = await prepared.run(given, ctx);
    const tables = rangesIn(result.names).map(([start, end]) =>
      rowsOfResult(result, (name, at) => at >= start && at < end && name !== `${hidden}none`),
    );
    const columns = result.columns.slice(result.columns.length - values.length);
    return Array.from({ length: result.count }, (_, at) => ({
      tables: tables.map((rows) => rows[at]),
      ...staging.fields(
        columns.map((each) => each[at]),
        at,
      ),
    }));
  });
  const { columns } = prepared;
  const described =
    columns && rangesIn(columns.map(({ name }) => name)).map((range) => distinctColumns(columns.slice(...range)));
  const declaredOf = (source: Tree): Columns => selection.wholeSourceOf(source)?.columns;
  return { work, parts: sources.map((source, at) => partAt(at, declaredOf(source) ?? described?.[at])) };
}

/** A FROM that has the parts as its tables again, row beside row. */
export function unstage(
  selection: Selection,
  work: Work,
  parts: readonly Part[],
  arrange?: (rows: Row[]) => Row[],
): Tree {
  return sideBySide(
    parts.map((part) => {
      const pick = (rows: Row[]): Row[] => (arrange?.(rows) ?? rows).map((row) => part.of(row));
      return table(selection.register({ work, columns: part.columns, pick }), part.alias);
    }),
  );
}

/** A table of the field `at` of staged rows, and its one column. */
export function numbering(selection: Selection): { part: Part; column: Tree } {
  const [alias, name] = [selection.newId(), `${hidden}row`];
  const part: Part = { alias, columns: [{ name, type: 'BIGINT' }], of: ({ at }) => ({ [name]: at }) };
  return { part, column: column(alias, name) };
}

/** Keeps a part that is added to the FROM out of each `*`, so that `ORDER BY 3` means the same column. */
export function hideFromStars(query: Tree, { columns = [] }: Part): void {
  for (const part of ownPartsOf(query)) {
    if (part.class === 'STAR' && !part.relation_name && !part.expr)
      part.exclude_list = [...(part.exclude_list ?? []), ...namesOf(columns)];
  }
}

const boundary = `${hidden}end`;

function rangesIn(names: readonly string[]): [start: number, end: number][] {
  const ends = names.flatMap((name, at) => (name === boundary ? at : []));
  return ends.map((end, at) => [(ends[at - 1] ?? -1) + 1, end]);
}

function plainColumn({ column_names: path = [] }: Tree, alias = ''): string | undefined {
  const [first = '', second] = path;
  if (path.length === 1) return /^current_/i.test(first) || fold(first) === fold(alias) ? undefined : first;
  return path.length === 2 && fold(first) === fold(alias) ? second : undefined;
}
