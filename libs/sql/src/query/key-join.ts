import type { BatchedLookup, Ref } from '@spillway/graph';
import type { Site } from '../compile/site.ts';
import { storedRows, type External } from '../connectors/external.ts';
import { errorAt } from '../syntax/place.ts';
import { castTo } from '../tables/cast.ts';
import { fold, spellingIn } from '../tables/names.ts';
import { misfit, type Row } from '../tables/rows.ts';
import { allOf } from './make.ts';
import { columnOf, joined, joinTypeOf } from './matches.ts';
import type { Selection } from './selection.ts';
import { stage } from './stage.ts';
import { become, conjunctsOf, partsOf, type Tree } from './tree.ts';

type Key = object | string | number | bigint | boolean;

interface KeyJoin {
  readonly external: External;
  readonly type: 'inner' | 'left';
  readonly key: Tree;
  /** The rest of its ON. */
  readonly others: Tree[];
}

export function keyJoinOf(join: Tree, selection: Selection): KeyJoin | undefined {
  const type = joinTypeOf(join);
  const { right = {} } = join;
  const external = selection.sourceOf(right);
  if (!type || !external || 'work' in external || !external.table.getMany) return undefined;
  const conditions = conjunctsOf(join.condition);
  const isPrimary = (side: Tree | undefined): boolean =>
    fold(columnOf(side, right, selection) ?? '') === fold(external.primaryKey ?? '');
  const readsRight = (side: Tree | undefined): boolean =>
    partsOf(side).some((part) => part.column_names?.[1] && columnOf(part, right, selection));
  for (const condition of conditions.filter((each) => each.type === 'COMPARE_EQUAL')) {
    const sides = [condition.left, condition.right];
    const key = sides.find((side, at) => isPrimary(sides[1 - at]) && !readsRight(side));
    if (key) return { external, type, key, others: conditions.filter((each) => each !== condition) };
  }
  return undefined;
}

/** Turns each join on a keyed table, in the FROM of `query`, into a join node. */
export async function planKeyJoins(
  site: Site,
  selection: Selection,
  query: Tree,
  from: Tree | undefined,
): Promise<void> {
  if (from?.type !== 'JOIN') return;
  await planKeyJoins(site, selection, query, from.left);
  await planKeyJoins(site, selection, query, from.right);
  const found = keyJoinOf(from, selection);
  if (!found) return;
  const { external, type, key, others } = found;
  if (
    others.length > 0 &&
    (type === 'left' || partsOf(query.from_table).some((part) => /^(RIGHT|FULL|OUTER)$/.test(part.join_type ?? '')))
  ) {
    throw errorAt(
      selection.placeOf(others[0]),
      `An outer join on ${external.name} can only compare its key. Move this condition to WHERE or to a CASE.`,
    );
  }
  site.effects.reads.add(fold(external.name));

  const cast = castTo(external.columns?.find(({ name }) => fold(name) === fold(external.primaryKey ?? ''))?.type);
  const left = await stage(site.helper(`keys for ${external.name}`), selection, {
    from: from.left,
    values: [key],
    fields: ([value], at) => ({ key: value === null ? null : (cast(value) ?? value), at }),
  });
  const lookup = lookupIn(external);
  const work = site.helper(`join ${external.name}`).add({
    reads: [left.work],
    add: ({ flow, name, options, ref }) =>
      flow.join(name, ref(left.work) as Ref<{ key: Key }[]>, lookup, {
        ...options,
        on: 'key',
        as: 'match',
        type,
        many: true,
      }),
  });
  become(from, joined(selection, work, left.parts, from.right as Tree, external));
  query.where_clause = allOf([...others, ...conjunctsOf(query.where_clause)]);
}

function lookupIn(external: External): BatchedLookup<Key, Row[]> {
  const { name, table, primaryKey = '' } = external;
  return {
    async getMany(keys, ctx) {
      const found = await table.getMany?.(keys, ctx);
      if (!(found instanceof Map))
        throw misfit(`getMany of the table ${name} did not return a Map. Return one, from key to row.`);
      const matchesOf = (key: unknown): Row[] => {
        const withKey = (row: unknown): unknown =>
          typeof row === 'object' && row && !spellingIn(Object.keys(row), primaryKey)
            ? { [primaryKey]: key, ...row }
            : row;
        return storedRows(external, [(found.get(key) as unknown) ?? []].flat().map(withKey), true);
      };
      return new Map(keys.map((key) => [key, matchesOf(key)]));
    },
    close: () => table.close?.(),
  };
}
