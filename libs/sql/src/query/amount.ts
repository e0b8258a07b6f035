import { param, type Dynamic } from '@spillway/graph';
import type { Variable } from '../syntax/statements.ts';
import { argumentsOf, functionOf, textOf, type Tree } from './tree.ts';

/** The variable that an expression reads, if it does no more than that. */
export function variableOf(tree: Tree | undefined): Pick<Variable, 'name' | 'fallback'> | undefined {
  const called = functionOf(tree);
  const [name, fallback] = tree ? argumentsOf(tree).map(textOf) : [];
  const isPlain = called === 'get' || (called === 'get_or_default' && fallback !== undefined);
  return isPlain && name !== undefined ? { name, fallback } : undefined;
}

/** The runtime parses a param, and its default, when the node starts. */
export function paramOf({ name, fallback }: Pick<Variable, 'name' | 'fallback'>): Dynamic<number> {
  return param(name, fallback) as unknown as Dynamic<number>;
}

/** A whole number or a variable, perhaps cast to an integer: what a node's option can take without a query. */
export function amountOf(tree: Tree | undefined): Dynamic<number> | undefined {
  if (tree?.literal?.kind === 'INTEGER') return Number(tree.literal.text);
  const isCast =
    tree?.class === 'CAST' && !tree.try_cast && /^(BIGINT|INT|INTEGER)$/i.test(tree.type_expr?.type_name ?? '');
  const variable = variableOf(isCast ? tree.child : tree);
  return variable && paramOf(variable);
}
