import type { Context } from '@spillway/graph';
import type { Site } from '../compile/site.ts';
import { storedRows } from '../connectors/external.ts';
import { jsonOf } from '../duckdb/syntax.ts';
import { errorAt } from '../syntax/place.ts';
import { fold, hidden } from '../tables/names.ts';
import type { Row } from '../tables/rows.ts';
import { amountOf } from './amount.ts';
import { allOf, column, template } from './make.ts';
import { columnOf, joined, joinTypeOf, type Matched } from './matches.ts';
import type { Selection } from './selection.ts';
import { limitStars, stage, unstage } from './stage.ts';
import { argumentsOf, conjunctsOf, functionOf, type Tree } from './tree.ts';

interface VectorJoin {
  readonly join: Tree;
  readonly type: 'inner' | 'left';
  /** The call of `ip`. */
  readonly score: Tree;
  /** Its argument from the left. */
  readonly vector: Tree;
  readonly limit: Tree;
}

function isAlwaysTrue(condition: Tree | undefined): boolean {
  if (condition?.literal) return condition.literal.text === 'true';
  return (
    condition?.type === 'COMPARE_EQUAL' &&
    !!condition.left?.literal &&
    jsonOf(condition.left) === jsonOf(condition.right ?? {})
  );
}

export function vectorJoinOf(query: Tree, selection: Selection): VectorJoin | undefined {
  const { from_table: join = {}, modifiers = [] } = query;
  const type = joinTypeOf(join);
  const [order, ...moreOrders] = modifiers.flatMap((modifier) => modifier.orders ?? []);
  const { limit, offset } = modifiers.find((modifier) => modifier.limit) ?? {};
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
  const alias = order.expression.column_names?.join('.');
  const score =
    query.select_list?.find((item) => alias !== undefined && fold(item.alias ?? '') === fold(alias)) ??
    order.expression;
  const sides = functionOf(score) === 'ip' ? argumentsOf(score) : [];
  const vectors = sides.filter((side) => columnOf(side, join.right ?? {}, selection) === undefined);
  return sides.length === 2 && vectors.length === 1
    ? { join, type, score, vector: vectors[0] as Tree, limit }
    : undefined;
}

/** Gives each left row its nearest rows: by the right table's own search if it has one, and otherwise by comparing all. */
export async function planVectorJoin(site: Site, selection: Selection, query: Tree): Promise<void> {
  const found = vectorJoinOf(query, selection);
  if (!found) return;
  const { join, type, score, vector, limit } = found;
  const right = join.right as Tree;
  const source = selection.sourceOf(right);
  const external = source && 'table' in source && source.table.search ? source : undefined;
  const left = await stage(site.helper(`vectors for ${right.alias ?? 'search'}`), selection, {
    from: join.left,
    values: external ? [vector] : [],
    fields: ([value = null], at) => ({ vector: value, at }),
  });
  query.modifiers = query.modifiers?.filter((modifier) => !modifier.orders && !modifier.limit);

  if (!external) {
    const number = {
      alias: selection.newId(),
      columns: [{ name: `${hidden}row`, type: 'BIGINT' }],
      of: (row: Row) => ({ [`${hidden}row`]: row.at }),
    };
    limitStars(query, [...left.parts, { alias: (right.alias ??= selection.newId()) }]);
    join.left = unstage(selection, left.work, [...left.parts, number]);
    const rank = 'row_number() OVER (PARTITION BY left_row ORDER BY score DESC)';
    const ranked = await template(`SELECT 1 QUALIFY ${rank} <= CAST(k AS BIGINT) ORDER BY ${rank}, left_row`, {
      left_row: column(number.alias, `${hidden}row`),
      score,
      k: limit,
    });
    query.qualify = allOf([...conjunctsOf(query.qualify), ...conjunctsOf(ranked.qualify)]);
    query.modifiers = [...(query.modifiers ?? []), ...(ranked.modifiers ?? [])];
    return;
  }

  const k = amountOf(limit);
  if (k === undefined || k === 0)
    throw errorAt(
      selection.placeOf(limit),
      "The LIMIT of a search must be 1 or more. Write a whole number, or get('name').",
    );
  site.effects.reads.add(fold(external.name));
  const search = async (near: unknown, most: number, ctx: Context): Promise<Row[]> =>
    storedRows(external, await external.table.search?.(Array.from(near as number[]), most, ctx), true);
  const work = site.helper(`search ${external.name}`).add({
    reads: [left.work],
    add: ({ flow, name, options, ref }) =>
      flow.vectorJoin(name, ref(left.work), search, { ...options, on: 'vector', as: 'match', type, k }),
  });
  query.from_table = joined(selection, work, left.parts, right, byLeftRow);
}

function byLeftRow(rows: readonly Row[]): Matched[] {
  const groups: [Row, Row[]][] = [];
  for (const row of rows) {
    if (row.at !== groups.at(-1)?.[0].at) groups.push([row, []]);
    groups.at(-1)?.[1].push((row.match ?? {}) as Row);
  }
  return groups;
}
