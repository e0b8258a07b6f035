import { show, type Context, type Dynamic, type Ref } from '@spillway/graph';
import { PipelineError } from '@spillway/base';
import type { Result } from '../duckdb/execute.ts';
import { amountOf, variableOf } from '../query/amount.ts';
import { extractNodes } from '../query/plan-select.ts';
import { prepare, type Prepared } from '../query/prepare.ts';
import { Selection } from '../query/selection.ts';
import { isBare, textOf, type Tree } from '../query/tree.ts';
import { errorAt } from '../syntax/location.ts';
import type { Select } from '../syntax/statements.ts';
import { describe, familyOf } from '../tables/columns.ts';
import { misfit } from '../tables/rows.ts';
import type { Work } from './block.ts';
import type { StatementBuilder } from './statement-builder.ts';

const nouns = { boolean: 'true or false', number: 'a number of milliseconds' };

/** The expression of a SELECT that reads no table. */
function loneExpression({ root }: Selection): Tree | undefined {
  const isLone = root.from_table?.type === 'EMPTY' && isBare(root);
  return isLone && root.select_list?.length === 1 ? root.select_list[0] : undefined;
}

async function prepareCheck(
  builder: StatementBuilder,
  selection: Selection,
  family: keyof typeof nouns,
  isSingle: boolean,
): Promise<Prepared> {
  await extractNodes(builder, selection, selection.root);
  const prepared = await prepare(builder, selection, selection.root);
  const { columns } = prepared;
  if (
    columns &&
    ((isSingle && columns.length !== 1) || columns.some(({ type }) => type && familyOf(type) !== family))
  ) {
    throw errorAt(
      selection.select.location,
      `This gives ${describe(columns)}. SELECT ${isSingle ? 'one value, ' : ''}${nouns[family]}.`,
    );
  }
  return prepared;
}

function single({ columns, count }: Result): unknown {
  if (count === 1 && columns.length === 1) return columns[0]?.[0];
  throw misfit(`The condition has ${count} rows of ${columns.length} columns. It must have one row and one column.`);
}

/** Decides a test of one variable without a query. Undefined leaves it to DuckDB. */
function shortcutFor(test: Tree | undefined): ((ctx: Context) => boolean | undefined) | undefined {
  const variable = variableOf(test?.left ?? test?.child ?? test?.children?.[0]);
  if (!test || !variable) return undefined;
  const other = textOf(test.right);
  const judge = (value: string | undefined): boolean | undefined => {
    if (test.type === 'OPERATOR_IS_NULL') return value === undefined;
    if (test.type === 'OPERATOR_IS_NOT_NULL') return value !== undefined;
    if (test.type === 'COMPARE_EQUAL' && other !== undefined) return value === other;
    if (test.type === 'COMPARE_NOTEQUAL' && other !== undefined) return value !== undefined && value !== other;
    const isPlain = value === undefined || /^(true|false)$/.test(value);
    return test.class === 'CAST' && isPlain ? value === 'true' : undefined;
  };
  return (ctx) => judge(ctx.get(variable.name)?.toString() ?? variable.fallback);
}

export async function planCondition(builder: StatementBuilder, select: Select): Promise<Work> {
  const selection = await Selection.of(select, builder);
  const shortcut = shortcutFor(loneExpression(selection));
  const prepared = await prepareCheck(builder, selection, 'boolean', true);
  return builder.step(prepared.reads, (values, ctx) => shortcut?.(ctx) ?? prepared.run(values, ctx).then(single));
}

/** The time of an IF TIMEIN, as a node's option: a number, a param, or the ref of a step. */
export async function planTime(
  builder: StatementBuilder,
  select: Select,
): Promise<{ reads: Work[]; ms(ref: (work: Work) => Ref): Dynamic<number> }> {
  const selection = await Selection.of(select, builder);
  const amount = amountOf(loneExpression(selection));
  if (amount !== undefined) return { reads: [], ms: () => amount };
  const prepared = await prepareCheck(builder, selection, 'number', true);
  const work = builder.step(prepared.reads, async (values, ctx) => {
    const time = single(await prepared.run(values, ctx));
    if (typeof time === 'number' || typeof time === 'bigint') return Number(time);
    throw misfit(`The time is ${show(time)}. SELECT ${nouns.number}, or 0 for no limit.`);
  });
  return { reads: [work], ms: (ref) => ref(work) as Ref<number> };
}

export async function planAssert(builder: StatementBuilder, select: Select): Promise<void> {
  const prepared = await prepareCheck(builder, await Selection.of(select, builder), 'boolean', false);
  const text = select.text.replace(/\s+/g, ' ').slice(0, 200).toWellFormed();
  builder.step(prepared.reads, async (values, ctx) => {
    const { columns, count } = await prepared.run(values, ctx);
    const found = columns.flat().filter((value) => value !== true);
    if (count > 0 && found.length === 0) return null;
    const message = `The assertion gave ${count === 0 ? 'no rows' : show(found[0])}: ${text}`;
    throw new PipelineError(message, { kind: 'assertion', code: 'ASSERTION_FAILED' });
  });
}
