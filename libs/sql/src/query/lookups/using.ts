import { namesOf } from '../../tables/columns.ts';
import { fold, spellingIn } from '../../tables/names.ts';
import { allOf, column, equal, star } from '../make.ts';
import { joinTypeOf } from './matches.ts';
import type { Selection } from '../selection.ts';
import { isPlainStar, isQuery, ownPartsOf, partsOf, sourcesOf, type Tree } from '../tree.ts';

/** A column of a USING. It stands for that of `owner`, on the left, and a `*` leaves out that of `right`. */
interface Merged {
  readonly join: Tree;
  readonly name: string;
  readonly owner: Tree;
  readonly right: Tree;
}

/**
 * Writes each USING as an ON, since tables that have passed through a node stand side by side, and merge nothing. It leaves
 * the query as it is unless all are inner or left joins, and it can tell which table each column is from.
 */
export function spellOutUsing(selection: Selection, query: Tree): void {
  const merged = mergedIn(selection, query);
  const isUnclear = (part: Tree): boolean =>
    part.class === 'STAR' && !part.relation_name && !(isPlainStar(part) && query.select_list?.includes(part));
  if (!merged?.length || ownPartsOf(query).some(isUnclear)) return;
  const aliasOf = (source: Tree): string => (source.alias ??= selection.newId());

  for (const { join, name, owner } of merged) {
    for (const use of usesOf(name, join, query)) use.column_names?.unshift(aliasOf(owner));
  }
  for (const { join, name, owner, right } of merged) {
    const same = equal(column(aliasOf(owner), name), column(aliasOf(right), name));
    join.condition = allOf(join.condition ? [join.condition, same] : [same]);
    delete join.using_columns;
  }
  const starOf = (source: Tree): Tree => ({
    ...star(aliasOf(source)),
    exclude_list: merged.flatMap(({ name, right }) => (right === source ? name : [])),
  });
  query.select_list = query.select_list?.flatMap((item) =>
    isPlainStar(item) ? sourcesOf(query.from_table).map(starOf) : item,
  );
}

function mergedIn(selection: Selection, query: Tree): Merged[] | undefined {
  const merged: Merged[] = [];
  const joins = ownPartsOf(query.from_table).filter((part) => part.using_columns ?? part.ref_type === 'NATURAL');
  for (const join of joins.reverse()) {
    const { left, right = {}, using_columns: names = [] } = join;
    if (!joinTypeOf(join) || right.type === 'JOIN') return undefined;
    for (const name of names) {
      const isMerged = (source: Tree): boolean =>
        merged.some((each) => each.right === source && fold(each.name) === fold(name));
      const sources = sourcesOf(left).filter((source) => !isMerged(source));
      const owner = ownerOf(name, sources, selection);
      if (!owner) return undefined;
      merged.push({ join, name, owner, right });
    }
  }
  return merged;
}

/** The one table that declares a column, or else the one that may have it. */
function ownerOf(name: string, sources: readonly Tree[], selection: Selection): Tree | undefined {
  const has = sources.map((source) => {
    const columns = selection.wholeSourceOf(source)?.columns;
    return columns && spellingIn(namesOf(columns), name) !== undefined;
  });
  const owners = sources.filter((_, at) => sources.length === 1 || has[at] === (has.includes(true) || undefined));
  return owners.length === 1 ? owners[0] : undefined;
}

/** Where the bare name surely means the merged column. DuckDB finds any other use ambiguous, or gives it to an alias. */
function usesOf(name: string, join: Tree, query: Tree): Tree[] {
  const isAlias = query.select_list?.some(({ alias = '' }) => fold(alias) === fold(name));
  const laterJoins = ownPartsOf(query.from_table).filter(({ left }) => ownPartsOf(left).includes(join));
  const clauses = [
    ...(query.select_list ?? []),
    ...laterJoins.map(({ condition }) => condition),
    query.where_clause,
    ...(query.group_expressions ?? []),
    ...(isAlias ? [] : [query.having, query.qualify, ...(query.modifiers ?? [])]),
  ];
  return clauses
    .flatMap((clause) => partsOf(clause, (part) => isQuery(part) || part.class === 'LAMBDA'))
    .filter(({ column_names: path }) => path?.length === 1 && fold(path[0] ?? '') === fold(name));
}
