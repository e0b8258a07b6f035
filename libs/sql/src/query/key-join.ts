import type { BatchedLookup, Ref } from '@spillway/graph';
import type { Site } from '../compile/site.ts';
import { storedRows, type External } from '../connectors/external.ts';
import { errorAt } from '../syntax/place.ts';
import { castTo } from '../tables/cast.ts';
import { isTyped, namesOf } from '../tables/columns.ts';
import { fold, hidden, spellingIn } from '../tables/names.ts';
import { misfit, type Row } from '../tables/rows.ts';
import { allOf } from './make.ts';
import { joined, joinTypeOf, type Matched } from './matches.ts';
import type { Selection } from './selection.ts';
import { stage, type Staged } from './stage.ts';
import { become, conjunctsOf, partsOf, type Tree } from './tree.ts';

type Key = object | string | number | bigint | boolean;

const matches = `${hidden}matches`;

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
    fold(selection.columnOf(side, right) ?? '') === fold(external.primaryKey ?? '');
  const readsRight = (side: Tree | undefined): boolean =>
    partsOf(side).some((part) => part.column_names?.[1] && selection.columnOf(part, right));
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
  const mayBePadded = ({ join_type: kind = 'INNER', right }: Tree): boolean =>
    kind !== 'INNER' && (kind !== 'LEFT' || partsOf(right).includes(from));
  // Only for an inner join is the rest of its ON the same as a WHERE.
  if (others.length > 0 && (type === 'left' || partsOf(query.from_table).some(mayBePadded))) {
    throw errorAt(
      selection.placeOf(others[0]),
      `An outer join on ${external.name} can only compare its key. Move this condition to WHERE or to a CASE.`,
    );
  }
  site.effects.read(external);

  const left = await keyedRows(site.helper(`keys for ${external.name}`), selection, from.left as Tree, key);
  const lookup = lookupIn(external);
  const work = site.helper(`join ${external.name}`).add({
    reads: [left.work],
    add: ({ flow, name, options, ref }) =>
      flow.join(name, ref(left.work) as Ref<Record<string, Key>[]>, lookup, {
        ...options,
        on: left.on,
        as: matches,
        type,
      }),
  });
  const matchedIn = (rows: Row[]): Matched[] => rows.map((row) => [row, (row[matches] as Row[] | null) ?? [{}]]);
  become(from, joined(selection, work, left.parts, from.right as Tree, matchedIn));
  query.where_clause = allOf([...others, ...conjunctsOf(query.where_clause)]);
}

/** The left rows, with their keys in the column `on`. A table whose types are known has them already. */
async function keyedRows(site: Site, selection: Selection, left: Tree, key: Tree): Promise<Staged & { on: string }> {
  const table = left.column_name_alias ? undefined : selection.sourceOf(left);
  const columns = table?.columns ?? [];
  const on = spellingIn(namesOf(columns), selection.columnOf(key, left) ?? '');
  if (table && 'work' in table && !('pick' in table) && on !== undefined && isTyped(columns)) {
    return { work: table.work, parts: [{ alias: left.alias ?? '', columns, of: (row) => row }], on };
  }
  const staged = await stage(site, selection, { from: left, values: [key], fields: ([value]) => ({ key: value }) });
  return { ...staged, on: 'key' };
}

function lookupIn(external: External): BatchedLookup<Key, Row[]> {
  const { name, table, columns, primaryKey = '' } = external;
  const cast = castTo(columns?.find((column) => fold(column.name) === fold(primaryKey))?.type);
  return {
    async getMany(given, ctx) {
      const keys = given.map((key) => cast(key) ?? key);
      const found = await table.getMany?.([...keys], ctx);
      if (!(found instanceof Map))
        throw misfit(`getMany of the table ${name} did not return a Map. Return one, from key to row.`);
      const matched = new Map<Key, Row[]>();
      keys.forEach((key, at) => {
        const withKey = (row: unknown): unknown =>
          typeof row === 'object' && row && !spellingIn(Object.keys(row), primaryKey)
            ? { [primaryKey]: key, ...row }
            : row;
        const rows = [(found.get(key) as unknown) ?? []].flat().map(withKey);
        if (rows.length > 0) matched.set(given[at] as Key, storedRows(external, rows, true));
      });
      return matched;
    },
    close: () => table.close?.(),
  };
}
