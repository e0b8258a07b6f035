import { show, type BatchedLookup, type Ref } from '@spillway/graph';
import { PipelineError } from '@spillway/base';
import type { StatementBuilder } from '../../compile/statement-builder.ts';
import { storedRows, type External } from '../../connectors/external.ts';
import { castTo } from '../../tables/cast.ts';
import { areCompatible, familyOf, familyOfValue, isTyped, namesOf } from '../../tables/columns.ts';
import { fold, hidden, spellingIn } from '../../tables/names.ts';
import { misfit, type Row } from '../../tables/rows.ts';
import { allOf } from '../make.ts';
import { planMatchFilter } from './match-filter.ts';
import { joined, joinTypeOf, type Matched } from './matches.ts';
import { refuseScalarCalls } from '../handlers/scalar-calls.ts';
import type { Selection } from '../selection.ts';
import { stage, type Staged } from '../stage.ts';
import { become, conjunctsOf, ownPartsOf, partsOf, type Tree } from '../tree.ts';

type Key = object | string | number | bigint | boolean;

const matches = `${hidden}matches`;

interface KeyJoin {
  readonly external: External;
  readonly type: 'inner' | 'left';
  readonly key: Tree;
  /** The rest of its ON. */
  readonly others: Tree[];
}

function keyedTableOf({ right }: Tree, selection: Selection): External | undefined {
  const source = selection.wholeSourceOf(right);
  return source && 'table' in source && source.table.getMany ? source : undefined;
}

/** Whether a join is a key join, or will be once its USING is spelled out. */
export function isKeyJoin(join: Tree, selection: Selection): boolean {
  const key = keyedTableOf(join, selection)?.primaryKey;
  const isUsed = key !== undefined && spellingIn(join.using_columns ?? [], key) !== undefined;
  return isUsed || keyJoinOf(join, selection) !== undefined;
}

function keyJoinOf(join: Tree, selection: Selection): KeyJoin | undefined {
  const type = joinTypeOf(join);
  const { right = {} } = join;
  const external = keyedTableOf(join, selection);
  if (!type || !external) return undefined;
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
  builder: StatementBuilder,
  selection: Selection,
  query: Tree,
  from: Tree | undefined,
): Promise<void> {
  if (from?.type !== 'JOIN') return;
  await planKeyJoins(builder, selection, query, from.left);
  await planKeyJoins(builder, selection, query, from.right);
  const found = keyJoinOf(from, selection);
  if (!found) return;
  const { external, type, others } = found;
  builder.effects.read(external);

  const left = await keyedRows(builder.helper(`keys for ${external.name}`), selection, from.left as Tree, found);
  const lookup = lookupIn(external);
  let work = builder.helper(`join ${external.name}`).add({
    reads: [left.work],
    add: ({ flow, name, options, ref }) =>
      flow.join(name, ref(left.work) as Ref<Record<string, Key>[]>, lookup, {
        ...options,
        on: left.on,
        as: matches,
        type,
      }),
  });
  const right = from.right as Tree;
  if (type === 'inner' && keepsItsRows(from, query)) {
    query.where_clause = allOf([...others, ...conjunctsOf(query.where_clause)]);
  } else if (others.length > 0) {
    refuseScalarCalls(builder, selection, allOf(others));
    const filter = builder.helper(`filter for ${external.name}`);
    work = await planMatchFilter(filter, selection, { ...left, work }, matches, { right, conditions: others });
  }
  const matchedIn = (rows: Row[]): Matched[] =>
    rows.map((row) => {
      const found = (row[matches] as Row[] | null) ?? [];
      return [row, found.length === 0 && type === 'left' ? [{}] : found];
    });
  become(from, joined(selection, work, left.parts, right, matchedIn));
}

/** Whether the joins around an inner join treat each of its rows alike, so that its ON is the same as a WHERE. */
function keepsItsRows(join: Tree, query: Tree): boolean {
  return ownPartsOf(query.from_table).every((outer) => {
    const [isLeft, isRight] = [outer.left, outer.right].map((side) => ownPartsOf(side).includes(join));
    const type = outer.ref_type === 'CROSS' ? 'inner' : joinTypeOf(outer);
    return isRight ? type === 'inner' : !isLeft || type !== undefined;
  });
}

/** The left rows, with their keys in the column `on`. A table whose types are known, and fit, has them already. */
async function keyedRows(
  builder: StatementBuilder,
  selection: Selection,
  left: Tree,
  { key, external }: KeyJoin,
): Promise<Staged & { on: string }> {
  const table = selection.wholeSourceOf(left);
  const columns = table?.columns ?? [];
  const on = spellingIn(namesOf(columns), selection.columnOf(key, left) ?? '');
  const fits = isTyped(columns) && areCompatible(columns.find(({ name }) => name === on)?.type, keyTypeOf(external));
  if (table && 'work' in table && !('pick' in table) && on !== undefined && fits) {
    return { work: table.work, parts: [{ alias: left.alias ?? '', columns, of: (row) => row }], on };
  }
  const checked = keyCheck(external);
  const staged = await stage(builder, selection, {
    from: left,
    values: [key],
    fields: ([value]) => ({ key: checked(value) }),
  });
  return { ...staged, on: 'key' };
}

function keyTypeOf({ columns, primaryKey = '' }: External): string | undefined {
  return columns?.find((column) => fold(column.name) === fold(primaryKey))?.type;
}

/** Refuses a key that cannot be compared with the primary key. One that can, as 0.5 with a BIGINT, only has no match. */
function keyCheck(external: External): (key: unknown) => unknown {
  const type = keyTypeOf(external);
  if (type === undefined) return (key) => key;
  const [cast, family] = [castTo(type), familyOf(type)];
  return (key) => {
    if (key === null || familyOfValue(key) === family || cast(key) !== undefined) return key;
    const problem = `The key ${show(key)} cannot be cast to ${type}, the type of ${external.name}.${external.primaryKey}`;
    throw new PipelineError(`${problem}. Correct it, or use TRY_CAST in the ON.`, {
      kind: 'invalidData',
      code: 'WRONG_TYPE',
    });
  };
}

function lookupIn(external: External): BatchedLookup<Key, Row[]> {
  const { name, table, primaryKey = '' } = external;
  const cast = castTo(keyTypeOf(external));
  return {
    async getMany(given, ctx) {
      // A cast would give a time the day that it is on, which it does not equal.
      const keys = given.map((key) => (key instanceof Date ? key : (cast(key) ?? key)));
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
