import { treeOf } from '../duckdb/syntax.ts';
import { become, partsOf, type Tree } from './tree.ts';

export function star(table?: string): Tree {
  return { class: 'STAR', type: 'STAR', columns: false, relation_name: table };
}

export function column(...path: string[]): Tree {
  return { class: 'COLUMN_REF', type: 'COLUMN_REF', column_names: path };
}

export function integer(value: number): Tree {
  return { class: 'CONSTANT', type: 'VALUE_CONSTANT', literal: { kind: 'INTEGER', text: String(value) } };
}

export function marker(alias: string): Tree {
  return { ...integer(0), alias };
}

export function table(id: string, alias?: string): Tree {
  return { type: 'BASE_TABLE', table_name: id, qualified_name: { path: [id] }, alias };
}

export function select(list: Tree[], from: Tree | undefined, more?: Tree): Tree {
  const source = from ?? { type: 'EMPTY' };
  return {
    type: 'SELECT_NODE',
    cte_map: {},
    select_list: list,
    from_table: source,
    aggregate_handling: 'STANDARD_HANDLING',
    ...more,
  };
}

export function equal(left: Tree, right: Tree): Tree {
  return { class: 'COMPARISON', type: 'COMPARE_EQUAL', left, right };
}

export function allOf(conditions: Tree[]): Tree | undefined {
  return conditions.length > 1
    ? { class: 'CONJUNCTION', type: 'CONJUNCTION_AND', children: conditions }
    : conditions[0];
}

/** Tables of equal length, row beside row. */
export function sideBySide(tables: readonly Tree[]): Tree {
  return tables.reduce((left, right) => ({ type: 'JOIN', join_type: 'INNER', ref_type: 'POSITIONAL', left, right }));
}

/** The tree of a fixed query, with `holes` in place of the columns that have their names. */
export async function template(sql: string, holes: Readonly<Record<string, Tree>> = {}): Promise<Tree> {
  const parsed = await treeOf(sql);
  const node = parsed.error ? undefined : parsed.statements[0]?.node;
  if (!node) throw new Error(`DuckDB does not parse ${sql}`);
  for (const part of partsOf(node)) {
    delete part.query_location;
    const filling = holes[part.column_names?.[0] ?? ''];
    if (filling) become(part, { ...structuredClone(filling), alias: undefined });
  }
  return node;
}

export async function expression(sql: string, holes?: Readonly<Record<string, Tree>>): Promise<Tree> {
  return (await template(`SELECT ${sql}`, holes)).select_list?.[0] as Tree;
}
