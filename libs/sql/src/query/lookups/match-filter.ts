import type { Work } from '../../compile/block.ts';
import type { StatementBuilder } from '../../compile/statement-builder.ts';
import type { Row } from '../../tables/rows.ts';
import { allOf, select } from '../make.ts';
import { pairedParts } from './matches.ts';
import { prepare, type Prepared } from '../prepare.ts';
import type { Selection } from '../selection.ts';
import { numbering, unstage, type Staged } from '../stage.ts';
import type { Tree } from '../tree.ts';

export interface PairTest {
  /** The table that is joined. */
  readonly right: Tree;
  readonly conditions: Tree[];
  /** Items of the SELECT list whose aliases the conditions use. */
  readonly aliased?: readonly Tree[];
}

/** A query that gets rows `{ left, match, at }` as the value of `left.work`. Its first column is the `at` of those that pass. */
export function preparePairTest(
  builder: StatementBuilder,
  selection: Selection,
  left: Staged,
  test: PairTest,
): Promise<Prepared> {
  const { right, conditions, aliased = [] } = test;
  const number = numbering(selection);
  const pairs = unstage(selection, left.work, [...pairedParts(selection, left.parts, right), number.part]);
  return prepare(builder, selection, select([number.column, ...aliased], pairs, { where_clause: allOf(conditions) }));
}

/** Adds a step that leaves each row of a join node the matches, under `field`, that pass a test. */
export async function planMatchFilter(
  builder: StatementBuilder,
  selection: Selection,
  join: Staged,
  field: string,
  test: PairTest,
): Promise<Work> {
  const prepared = await preparePairTest(builder, selection, join, test);
  const matchesOf = (row: Row): Row[] => (row[field] as Row[] | null) ?? [];
  return builder.step([join.work, ...prepared.reads], async ([given, ...values], ctx) => {
    const rows = given as Row[];
    let count = 0;
    const pairs = rows.flatMap((left) => matchesOf(left).map((match) => ({ left, match, at: count++ })));
    const tables = values.map((value, at) => (prepared.reads[at] === join.work ? pairs : value));
    const passed = new Set((await prepared.run(tables, ctx)).columns[0]);
    count = 0;
    return rows.map((row) => ({ ...row, [field]: matchesOf(row).filter(() => passed.has(count++)) }));
  });
}
