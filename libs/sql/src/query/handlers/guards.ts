import { isFunctionOfKind } from '../../duckdb/syntax.ts';
import { expression } from '../make.ts';
import { functionOf, isClock, ownPartsOf, partsOf, type Tree } from '../tree.ts';

/** One thing that must hold for a part of a CASE or a coalesce to be evaluated. */
export interface Guard {
  readonly test: Tree;
  readonly must: 'IS TRUE' | 'IS NOT TRUE' | 'IS NULL';
}

/** The first aggregate or window function in an expression. */
export async function aggregateIn(tree: Tree): Promise<Tree | undefined> {
  for (const part of ownPartsOf(tree)) {
    const name = functionOf(part);
    if (part.class === 'WINDOW' || (name && (await isFunctionOfKind('aggregate', name)))) return part;
  }
  return undefined;
}

/** Whether an expression has the same value for a row before the query as in it. */
async function isSteady(tree: Tree): Promise<boolean> {
  for (const part of partsOf(tree)) {
    const name = functionOf(part);
    if (isClock(part.column_names?.join('.') ?? '') || (name && (await isFunctionOfKind('unsteady', name))))
      return false;
  }
  return !(await aggregateIn(tree));
}

/** The guards that `tree` itself puts on the one of its operands that holds `part`. */
function ownGuards(tree: Tree, part: Tree): Guard[] {
  const holds = (operand: Tree | undefined): boolean => ownPartsOf(operand).includes(part);
  if (tree.type === 'OPERATOR_COALESCE') {
    const { children = [] } = tree;
    return children.slice(0, Math.max(0, children.findIndex(holds))).map((test) => ({ test, must: 'IS NULL' }));
  }
  const guards: Guard[] = [];
  for (const { when_expr: test, then_expr: result } of tree.case_checks ?? []) {
    if (holds(test)) return guards;
    if (holds(result)) return [...guards, { test, must: 'IS TRUE' }];
    guards.push({ test, must: 'IS NOT TRUE' });
  }
  return holds(tree.else_expr) ? guards : [];
}

/** What decides whether `part` is evaluated for a row, outermost first, as far as that can be told before the query. */
export async function guardsOf(part: Tree, query: Tree): Promise<Guard[]> {
  const guards = ownPartsOf(query).flatMap((tree) => ownGuards(tree, part));
  for (const [at, { test }] of guards.entries()) if (!(await isSteady(test))) return guards.slice(0, at);
  return guards;
}

/** `value` for the rows that pass the guards, and NULL for the others. */
export async function guarded(value: Tree, guards: readonly Guard[]): Promise<Tree> {
  if (guards.length === 0) return value;
  const whens = guards.map(({ must }, at) => `WHEN NOT (test${at} ${must}) THEN NULL`);
  const tests = Object.fromEntries(guards.map(({ test }, at) => [`test${at}`, test]));
  return expression(`CASE ${whens.join(' ')} ELSE given END`, { ...tests, given: value });
}
