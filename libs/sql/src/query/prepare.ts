import { objectsFrom } from '@spillway/values';
import type { Context } from '@spillway/graph';
import type { Work } from '../compile/block.ts';
import { cachedOf } from '../compile/external-tables.ts';
import type { Cached, StatementBuilder } from '../compile/statement-builder.ts';
import type { Result } from '../duckdb/execute.ts';
import { Query } from '../duckdb/query.ts';
import { sqlOf } from '../duckdb/syntax.ts';
import type { Column, Columns } from '../tables/columns.ts';
import { fold, hidden } from '../tables/names.ts';
import { rowsIn, type Row } from '../tables/rows.ts';
import { explain } from './explain.ts';
import { knownColumns } from './known-columns.ts';
import { projectionOf, type Projected } from './projection.ts';
import type { Picked, Selection } from './selection.ts';
import { translate } from './translate.ts';
import { isClock, ownPartsOf, partsOf, sourcesOf, type Tree } from './tree.ts';

/** A query that DuckDB can run as it is. */
export interface Prepared {
  readonly reads: readonly Work[];
  /** As DuckDB names them, so names may repeat. */
  readonly columns: Columns;
  readonly tables: readonly Projected[];
  /** The rows of each of `tables`, from the values of `reads`. */
  rowsOf(values: unknown[]): Row[][];
  run(values: unknown[], ctx: Context): Promise<Result>;
}

/** Checks a query against the columns that are known, and plans the reading of its outside tables. */
export async function prepare(builder: StatementBuilder, selection: Selection, given: Tree): Promise<Prepared> {
  const node = structuredClone(given);
  const variables = await translate(node);
  const uses = new Map(
    partsOf(node).flatMap((part) => (selection.sourceOf(part) ? [[part.table_name as string, part]] : [])),
  );
  const tables = [...uses].map(([id, use]) => {
    const name = use.alias ?? '';
    const source = selection.sourceOf(use) as Cached | Picked;
    const cached = cachedOf(
      builder.helper(`read ${'name' in source ? String(source.name) : name}`),
      source,
      selection.locationOf(use),
    );
    const what = `The table ${name.startsWith(hidden) || !name ? cached.work.name : name}`;
    const rowsOf = (value: unknown): Row[] =>
      'pick' in source ? source.pick(rowsIn(value, what)) : rowsIn(value, what);
    return { ...cached, id, what, rowsOf, asked: askedOf(node, id) };
  });
  const handlers = builder.unit.catalog.handlerNames;
  const query = new Query({
    sql: await sqlOf(node),
    tables,
    variables,
    explain: (problem, columns) => explain(problem, selection, node, { column: columns, function: handlers }),
  });
  const columns = knownColumns(node, await query.describe(), selection);
  const rowsOf = (values: unknown[]): Row[][] => tables.map((table, at) => table.rowsOf(values[at]));
  return {
    reads: tables.map(({ work }) => work),
    columns,
    tables,
    rowsOf,
    run: (values, ctx) => query.run(rowsOf(values), ctx),
  };
}

/** Adds the step that runs a query. */
export async function planQueryStep(builder: StatementBuilder, selection: Selection, node: Tree): Promise<Cached> {
  const prepared = await prepare(builder, selection, node);
  const columns = prepared.columns && distinctColumns(prepared.columns.filter(({ name }) => isShown(name)));
  const project = projectionOf(node, prepared.tables, columns);
  const work = builder.step(
    prepared.reads,
    (values, ctx) =>
      project?.(prepared.rowsOf(values)) ?? prepared.run(values, ctx).then((result) => rowsOfResult(result, isShown)),
  );
  return { work, columns };
}

function isShown(name: string): boolean {
  return !name.startsWith(hidden);
}

export function rowsOfResult({ names, columns, count }: Result, keeps: (name: string, at: number) => boolean): Row[] {
  return objectsFrom(
    distinctNames(names.filter(keeps)),
    columns.filter((_, at) => keeps(names[at] as string, at)),
    count,
  );
}

export function distinctColumns(columns: readonly Column[]): Column[] {
  return distinctNames(columns.map(({ name }) => name)).map((name, at) => ({ name, type: columns[at]?.type }));
}

/** A row is an object, so a second `id` becomes `id_1`. */
function distinctNames(names: readonly string[]): string[] {
  const taken = new Set<string>();
  return names.map((given) => {
    let name = given;
    for (let count = 1; taken.size === taken.add(name.toLowerCase()).size; count++) name = `${given}_${count}`;
    return name;
  });
}

/** The columns that a query names with a table's alias, or names where it reads that table alone. */
function askedOf(node: Tree, id: string): string[] {
  const asked = new Map<string, string>();
  for (const query of partsOf(node).filter((part) => part.from_table)) {
    const sources = sourcesOf(query.from_table);
    const aliases = sources.filter((source) => source.table_name === id).map(({ alias = '' }) => fold(alias));
    if (aliases.length === 0) continue;
    const own = new Set(ownPartsOf(query));
    const computed = new Set(query.select_list?.map(({ alias = '' }) => fold(alias)));
    for (const part of partsOf(query)) {
      const [first = '', second] = part.column_names ?? [];
      const isPlain = sources.length === 1 && own.has(part) && !computed.has(fold(first)) && !isClock(first);
      const name = second === undefined ? isPlain && first : aliases.includes(fold(first)) && second;
      if (name) asked.set(fold(name), name);
    }
  }
  return [...asked.values()];
}
