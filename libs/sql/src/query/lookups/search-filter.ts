import type { Context } from '@spillway/graph';
import { PipelineError } from '@spillway/base';
import type { Work } from '../../compile/block.ts';
import type { StatementBuilder } from '../../compile/statement-builder.ts';
import { jsonOf } from '../../duckdb/syntax.ts';
import { errorAt } from '../../syntax/location.ts';
import { namesOf } from '../../tables/columns.ts';
import { fold, spellingIn } from '../../tables/names.ts';
import { misfit, type Row } from '../../tables/rows.ts';
import { allOf } from '../make.ts';
import { preparePairTest } from './match-filter.ts';
import { scalarCallsIn } from '../handlers/scalar-calls.ts';
import type { Search } from './search-shape.ts';
import type { Selection } from '../selection.ts';
import { conjunctsOf, partsOf, type Tree } from '../tree.ts';

/** All that one search needs, since a lookup gets nothing but its key. */
export interface Probe {
  readonly left: Row;
  /** The other tables that the WHERE reads. */
  readonly others: readonly unknown[];
}

export interface SearchFilter {
  /** The left rows, each with its `probe`. */
  readonly probes: Work;
  /** The rows of `found` that pass, in order. */
  apply(probe: Probe, found: readonly Row[], ctx: Context): Promise<Row[]>;
}

/** Takes the conditions of a WHERE that a wider search could satisfy. Undefined if it has none. */
export async function planSearchFilter(
  builder: StatementBuilder,
  selection: Selection,
  query: Tree,
  search: Search,
): Promise<SearchFilter | undefined> {
  const { left, join, type } = search;
  const all = conjunctsOf(query.where_clause);
  const conditions = all.filter((each) => readsMatch(each, search) && !isScoreFloor(each, search));
  if (conditions.length === 0) return undefined;
  const aliased = [...new Set(conditions.flatMap((condition) => itemsNamedIn(condition, query)))];
  const [call] = [...conditions, ...aliased].flatMap((tree) => scalarCallsIn(builder, tree));
  if (call) {
    const problem = `${call.function_name} is a handler, which cannot filter a search. Cache the join, and filter that table.`;
    throw errorAt(selection.locationOf(call), problem);
  }
  // A left join's WHERE must also judge the rows that have no match.
  if (type === 'inner') query.where_clause = allOf(all.filter((each) => !conditions.includes(each)));

  const prepared = await preparePairTest(builder, selection, left, { right: join.right as Tree, conditions, aliased });
  const others = prepared.reads.filter((work) => work !== left.work);
  const probes = builder.step([left.work, ...others], ([rows, ...values]) =>
    (rows as Row[]).map((row) => ({ ...row, probe: row.vector === null ? null : { left: row, others: values } })),
  );

  async function apply(probe: Probe, found: readonly Row[], ctx: Context): Promise<Row[]> {
    if (found.length === 0) return [];
    const rows = found.map((match, at) => ({ left: probe.left, match, at }));
    const values = prepared.reads.map((work) => (work === left.work ? rows : probe.others[others.indexOf(work)]));
    const { columns } = await prepared.run(values, ctx).catch((error: unknown) => {
      // The join would skip the left row, as it does for a failed search.
      throw error instanceof PipelineError && error.kind === 'invalidData' ? misfit(error.message) : error;
    });
    const passed = new Set(columns[0]);
    return found.filter((_, at) => passed.has(at));
  }
  return { probes, apply };
}

/** The items of the SELECT list whose aliases an expression may use. */
function itemsNamedIn(tree: Tree, { select_list: list = [] }: Tree): Tree[] {
  const named = new Set([tree]);
  for (const each of named) {
    const names = partsOf(each).map(({ column_names: path }) => path && fold(path.join('.')));
    for (const item of list) if (item.alias !== undefined && names.includes(fold(item.alias))) named.add(item);
  }
  return [...named].slice(1);
}

/** False only where it surely does not. */
function readsMatch(tree: Tree, { left }: Search): boolean {
  const isLeft = ([first = '', second]: string[]): boolean =>
    left.parts.some(({ alias, columns = [] }) =>
      second === undefined ? spellingIn(namesOf(columns), first) : fold(alias) === fold(first),
    );
  return partsOf(tree).some(({ column_names: path }) => path && !isLeft(path));
}

/** Whether a condition sets a least score. Once a row misses that, all the farther ones do. */
function isScoreFloor({ type = '', left = {}, right = {} }: Tree, search: Search): boolean {
  if (!/^COMPARE_(GREATER|LESS)THAN/.test(type)) return false;
  const [greater, lesser] = type.includes('GREATER') ? [left, right] : [right, left];
  const { score, external } = search;
  const name = greater.column_names?.join('.');
  // A column hides an alias of its name.
  const isAlias =
    name !== undefined && fold(name) === fold(score.alias ?? '') && !spellingIn(namesOf(external.columns ?? []), name);
  const isScore = isAlias || jsonOf(greater) === jsonOf({ ...score, alias: undefined });
  return isScore && !readsMatch(lesser, search);
}
