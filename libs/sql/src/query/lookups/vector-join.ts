import type { StatementBuilder } from '../../compile/statement-builder.ts';
import { jsonOf } from '../../duckdb/syntax.ts';
import { fold } from '../../tables/names.ts';
import { allOf, expression, template } from '../make.ts';
import { joinTypeOf } from './matches.ts';
import { planSearch } from './search.ts';
import type { VectorJoin } from './search-shape.ts';
import type { Selection } from '../selection.ts';
import { hideFromStars, numbering, stage, unstage, type Staged } from '../stage.ts';
import { argumentsOf, conjunctsOf, functionOf, type Tree } from '../tree.ts';

function isAlwaysTrue(condition: Tree | undefined): boolean {
  if (condition?.literal) return condition.literal.text === 'true';
  return (
    condition?.type === 'COMPARE_EQUAL' &&
    !!condition.left?.literal &&
    jsonOf(condition.left) === jsonOf(condition.right ?? {})
  );
}

/** The item of the SELECT list that an ORDER BY names, by its alias or its position. */
function itemOf({ column_names: path, literal }: Tree, { select_list: list = [] }: Tree): Tree | undefined {
  if (path) return list.find(({ alias = '' }) => fold(alias) === fold(path.join('.')));
  const upToIt = list.slice(0, literal?.kind === 'INTEGER' ? Number(literal.text) : 0);
  return upToIt.some((item) => item.class === 'STAR') ? undefined : upToIt.at(-1);
}

export function vectorJoinOf(query: Tree, selection: Selection): VectorJoin | undefined {
  const { from_table: join = {}, modifiers = [] } = query;
  const type = joinTypeOf(join);
  const [order, ...moreOrders] = modifiers.flatMap((modifier) => modifier.orders ?? []);
  const { limit, offset } = modifiers.find((modifier) => modifier.limit && modifier.limit_type !== 'PERCENTAGE') ?? {};
  if (
    !type ||
    !isAlwaysTrue(join.condition) ||
    !order ||
    moreOrders.length > 0 ||
    order.type === 'ASCENDING' ||
    !limit ||
    offset
  )
    return undefined;
  const score = itemOf(order.expression, query) ?? order.expression;
  const sides = functionOf(score) === 'ip' ? argumentsOf(score) : [];
  const vectors = sides.filter((side) => selection.columnOf(side, join.right ?? {}) === undefined);
  return sides.length === 2 && vectors.length === 1
    ? { join, type, score, vector: vectors[0] as Tree, limit }
    : undefined;
}

/** Gives each left row its nearest rows: by the right table's own search if it has one, and otherwise by comparing all. */
export async function planVectorJoin(builder: StatementBuilder, selection: Selection, query: Tree): Promise<void> {
  const found = vectorJoinOf(query, selection);
  if (!found) return;
  const { left: from, right = {} } = found.join;
  const source = selection.wholeSourceOf(right);
  const external = source && 'table' in source && source.table.search ? source : undefined;
  const left = await stage(builder.helper(`vectors for ${right.alias ?? 'search'}`), selection, {
    from,
    values: external ? [found.vector] : [],
    fields: ([vector = null], at) => (external ? { vector } : { at }),
  });
  query.modifiers = query.modifiers?.filter((modifier) => !modifier.orders && !modifier.limit);
  if (external) await planSearch(builder, selection, query, { ...found, external, left });
  else await rankAllPairs(selection, query, found, left);
}

async function rankAllPairs(selection: Selection, query: Tree, found: VectorJoin, left: Staged): Promise<void> {
  const { join, score, vector, limit } = found;
  join.condition = await expression('given IS NOT NULL', { given: vector });
  const number = numbering(selection);
  hideFromStars(query, number.part);
  join.left = unstage(selection, left.work, [...left.parts, number.part]);
  const rank = 'row_number() OVER (PARTITION BY left_row ORDER BY score DESC)';
  const ranked = await template(`SELECT 1 QUALIFY ${rank} <= CAST(k AS BIGINT) ORDER BY ${rank}, left_row`, {
    left_row: number.column,
    score,
    k: limit,
  });
  query.qualify = allOf([...conjunctsOf(query.qualify), ...conjunctsOf(ranked.qualify)]);
  query.modifiers = [...(query.modifiers ?? []), ...(ranked.modifiers ?? [])];
}
