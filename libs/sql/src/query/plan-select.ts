import { cachedOf } from '../compile/external-tables.ts';
import type { Cached, StatementBuilder } from '../compile/statement-builder.ts';
import { planUnion, type Branch, type Merging } from '../compile/unions.ts';
import { jsonOf } from '../duckdb/syntax.ts';
import { weightedMerge } from '../functions/weighted-merge.ts';
import { errorAt } from '../syntax/location.ts';
import { distinct } from '../tables/identity.ts';
import { fold } from '../tables/names.ts';
import { isKeyJoin, planKeyJoins } from './lookups/key-join.ts';
import { integer, select, star, table } from './make.ts';
import { planQueryStep } from './prepare.ts';
import { planScalarCalls, scalarCallsIn } from './handlers/scalar-calls.ts';
import type { Selection } from './selection.ts';
import { become, ctesOf, hasOnly, isBare, isPlainStar, isQuery, ownPartsOf, type Tree } from './tree.ts';
import { spellOutUsing } from './lookups/using.ts';
import { planVectorJoin, vectorJoinOf } from './lookups/vector-join.ts';

/** Plans a query as few nodes as will do. */
export async function planQuery(builder: StatementBuilder, selection: Selection, query: Tree): Promise<Cached> {
  if (selection.isUnion(query) && !query.modifiers) {
    await planCtes(builder, selection, query);
    return planBranches(builder, selection, query);
  }
  await extractNodes(builder, selection, query);
  const whole = isWholeTable(query) ? selection.sourceOf(query.from_table) : undefined;
  return whole
    ? cachedOf(builder, whole, selection.locationOf(query.from_table))
    : planQueryStep(builder, selection, query);
}

/** Makes nodes of the unions, lookups and handlers in a query, and leaves in its place what DuckDB can run. */
export async function extractNodes(builder: StatementBuilder, selection: Selection, query: Tree): Promise<void> {
  if (!hasNodes(builder, selection, query)) return;
  await planCtes(builder, selection, query);
  if (selection.isUnion(query)) {
    orderByPosition(query);
    const merged = await planBranches(builder.helper('union'), selection, query);
    become(query, select([star()], table(selection.register(merged)), { modifiers: query.modifiers }));
  }
  for (const inner of nestedIn(query)) {
    if (!hasNodes(builder, selection, inner)) continue;
    const planned = await planQuery(builder.helper(selection.isUnion(inner) ? 'union' : 'subquery'), selection, inner);
    become(inner, select([star()], table(selection.register(planned))));
  }
  if (hasOwnNodes(builder, selection, query)) spellOutUsing(selection, query);
  const hasStar = query.select_list?.some((item) => item.class === 'STAR' && !item.relation_name);
  const merging = ownPartsOf(query.from_table).filter((part) => part.using_columns ?? part.ref_type === 'NATURAL');
  await planKeyJoins(builder, selection, query, query.from_table);
  await planVectorJoin(builder, selection, query);
  await planScalarCalls(builder, selection, query);
  // Once its tables have passed through a node, they stand side by side, each with all its columns.
  const parted = merging.find((join) => !ownPartsOf(query.from_table).includes(join));
  if (hasStar && parted) {
    const problem =
      'Beside a handler or a lookup, * cannot merge the columns of USING or NATURAL. Put this join in a subquery.';
    throw errorAt(selection.locationOf(parted), problem);
  }
}

/** The queries directly inside one. */
function nestedIn(query: Tree): Tree[] {
  return ownPartsOf(query).filter((part) => part !== query && isQuery(part) && part.cte_name === undefined);
}

function hasNodes(builder: StatementBuilder, selection: Selection, query: Tree): boolean {
  return (
    selection.isUnion(query) ||
    hasOwnNodes(builder, selection, query) ||
    nestedIn(query).some((inner) => hasNodes(builder, selection, inner))
  );
}

/** Whether the tables of its FROM pass through a node. */
function hasOwnNodes(builder: StatementBuilder, selection: Selection, query: Tree): boolean {
  return (
    scalarCallsIn(builder, query).length > 0 ||
    vectorJoinOf(query, selection) !== undefined ||
    ownPartsOf(query.from_table).some((part) => isKeyJoin(part, selection))
  );
}

/** Once a query is cut into nodes, its CTEs must be nodes too, for any of them to read. */
async function planCtes(builder: StatementBuilder, selection: Selection, query: Tree): Promise<void> {
  const entries = ctesOf(query);
  query.cte_map = {};
  for (const entry of entries) {
    const { query_node: node, aliases } = entry.value;
    const inner = builder.helper('with');
    const renamed = (): Tree =>
      select([star()], { type: 'SUBQUERY', alias: entry.key, subquery: { node }, column_name_alias: aliases });
    const planned =
      node.cte_name === undefined
        ? await planQuery(inner, selection, aliases ? renamed() : node)
        : await planQueryStep(inner, selection, select([star()], table(entry.key), { cte_map: { map: [entry] } }));
    selection.register(planned, entry.key);
  }
}

async function planBranches(builder: StatementBuilder, selection: Selection, union: Tree): Promise<Cached> {
  const branches: Branch[] = [];
  for (const child of union.children ?? []) {
    const location = selection.locationOf(child.select_list?.[0] ?? child);
    branches.push({
      ...(await planQuery(builder.helper(`branch ${branches.length + 1}`), selection, child)),
      location,
    });
  }
  const isPlain = union.setop_all === true;
  const merge: Merging['merge'] = (tables, _, columns) => {
    const rows = weightedMerge('', Array<number>(tables.length).fill(1), Infinity, tables);
    return isPlain ? rows : distinct(rows, columns);
  };
  return planUnion(builder, branches, { by: 'position', merge, isPlain });
}

/** A union's ORDER BY may repeat an item of any branch, which the merged table knows only by its position. */
function orderByPosition(union: Tree): void {
  const listsOf = (query: Tree): Tree[][] =>
    query.select_list ? [query.select_list] : (query.children ?? []).flatMap(listsOf);
  const lists = listsOf(union).filter((list) => list.every((item) => item.class !== 'STAR'));
  const textOf = (item: Tree): string => fold(jsonOf({ ...item, alias: undefined }));
  for (const order of union.modifiers?.flatMap(({ orders }) => orders ?? []) ?? []) {
    if (order.expression.literal || order.expression.column_names?.length === 1) continue;
    const positions = lists.map((list) => list.map(textOf).indexOf(textOf(order.expression)));
    const at = positions.find((position) => position >= 0);
    if (at !== undefined) order.expression = integer(at + 1);
  }
}

function isWholeTable(query: Tree): boolean {
  const [item = {}, more] = query.select_list ?? [];
  const isStar = isPlainStar(item) && !more;
  return isBare(query) && isStar && hasOnly(query.from_table ?? {}, 'table_name', 'qualified_name', 'alias');
}
