/** A node of DuckDB's syntax tree, with the fields that are used here. Empty ones are left out. */
export interface Tree {
  /** Only expressions have one. */
  class?: string;
  type?: string;
  alias?: string;
  /** In bytes. */
  query_location?: number;

  cte_map?: { map?: Cte[] };
  cte_name?: string;
  modifiers?: Tree[];
  select_list?: Tree[];
  from_table?: Tree;
  where_clause?: Tree;
  group_expressions?: Tree[];
  having?: Tree;
  qualify?: Tree;
  sample?: object;
  aggregate_handling?: string;
  setop_type?: string;
  setop_all?: boolean;
  children?: Tree[];
  orders?: { type: string; expression: Tree }[];
  limit?: Tree;
  limit_type?: string;
  offset?: Tree;

  table_name?: string;
  qualified_name?: { path: string[] };
  column_name_alias?: string[];
  subquery?: { node: Tree };
  function?: Tree;
  left?: Tree;
  right?: Tree;
  condition?: Tree;
  using_columns?: string[];
  join_type?: string;
  ref_type?: string;

  column_names?: string[];
  relation_name?: string;
  columns?: boolean;
  exclude_list?: string[];
  /** A lambda's parameters. */
  lhs?: Tree;
  /** A lambda's body, or the pattern of COLUMNS. */
  expr?: Tree;
  function_name?: string;
  is_operator?: boolean;
  arguments?: { expression: Tree }[];
  literal?: { kind: string; text?: string };
  identifier?: string;
  case_checks?: { when_expr: Tree; then_expr: Tree }[];
  else_expr?: Tree;
  child?: Tree;
  try_cast?: boolean;
  type_expr?: { type_name?: string };
}

export interface Cte {
  key: string;
  value: { query_node: Tree; aliases?: string[] };
}

export function ctesOf(query: Tree): Cte[] {
  return query.cte_map?.map ?? [];
}

export function isQuery(tree: Tree): boolean {
  // The size of a sample is a value, whose `type` is an object.
  return typeof tree.type === 'string' && tree.type.endsWith('_NODE');
}

export function childrenOf(tree: Tree): Tree[] {
  return Object.values(tree)
    .flat(2)
    .filter((value): value is Tree => typeof value === 'object' && value !== null);
}

/** `tree` and all that is in it, parents first. It does not go inside a part for which `stopsAt` holds. */
export function partsOf(tree: Tree | undefined, stopsAt?: (part: Tree) => boolean): Tree[] {
  const parts: Tree[] = [];
  const waiting = tree ? [tree] : [];
  for (let part = waiting.pop(); part; part = waiting.pop()) {
    parts.push(part);
    if (part === tree || !stopsAt?.(part)) for (const child of childrenOf(part).reverse()) waiting.push(child);
  }
  return parts;
}

export function depthOf(tree: object): number {
  let depth = 0;
  for (let level: Tree[] = [tree]; level.length > 0; level = level.flatMap(childrenOf)) depth++;
  return depth;
}

/** The parts of one query, with the queries nested in it but not their parts. */
export function ownPartsOf(tree: Tree | undefined): Tree[] {
  return partsOf(tree, isQuery);
}

/** Makes `tree` a copy of `other`, wherever it is held. */
export function become(tree: Tree, other: Tree): void {
  const fields = { ...other };
  for (const key of Object.keys(tree)) Reflect.deleteProperty(tree, key);
  Object.assign(tree, fields);
}

/** Whether it has no fields but these, and those that every node has. */
export function hasOnly(tree: Tree, ...fields: (keyof Tree)[]): boolean {
  return Object.entries(tree).every(
    ([key, value]) =>
      value === undefined || /^(class|type|query_location.*)$/.test(key) || fields.includes(key as keyof Tree),
  );
}

/** Whether a query is a SELECT list and perhaps a FROM, and no more. */
export function isBare(query: Tree): boolean {
  const hasNoClause = hasOnly(query, 'cte_map', 'select_list', 'from_table', 'aggregate_handling');
  return hasNoClause && !query.cte_map?.map && query.aggregate_handling === 'STANDARD_HANDLING';
}

export function isPlainStar(item: Tree): boolean {
  return item.class === 'STAR' && !item.columns && hasOnly(item, 'columns');
}

/** In lower case; undefined for anything but a call by a plain name. */
export function functionOf(tree: Tree | undefined): string | undefined {
  const isCall = tree?.class === 'FUNCTION' && !tree.is_operator && tree.qualified_name?.path.length === 1;
  return isCall ? tree.function_name?.toLowerCase() : undefined;
}

/** Whether a bare name, such as `current_date`, is a call of the clock. */
export function isClock(name: string): boolean {
  return /^(current_|local)(time|timestamp|date)$/i.test(name);
}

export function argumentsOf(call: Tree): Tree[] {
  return call.arguments?.map(({ expression }) => expression) ?? [];
}

export function textOf(tree: Tree | undefined): string | undefined {
  return tree?.literal?.kind === 'STRING' ? (tree.literal.text ?? '') : undefined;
}

/** What a FROM joins, and lets the query see. */
export function sourcesOf(from: Tree | undefined): Tree[] {
  if (from?.type !== 'JOIN') return from && from.type !== 'EMPTY' ? [from] : [];
  const isFilter = from.join_type === 'SEMI' || from.join_type === 'ANTI';
  return [...sourcesOf(from.left), ...(isFilter ? [] : sourcesOf(from.right))];
}

export function conjunctsOf(condition: Tree | undefined): Tree[] {
  if (condition?.type !== 'CONJUNCTION_AND') return condition ? [condition] : [];
  return (condition.children ?? []).flatMap(conjunctsOf);
}
