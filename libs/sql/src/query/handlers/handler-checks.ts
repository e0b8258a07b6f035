import { errorAt } from '../../syntax/location.ts';
import { fold } from '../../tables/names.ts';
import { aggregateIn } from './guards.ts';
import type { Selection } from '../selection.ts';
import { argumentsOf, functionOf, ownPartsOf, type Tree } from '../tree.ts';

/** Throws a located error for arguments that cannot be worked out for each row, before the rest of the query. */
export async function checkHandlerCall(selection: Selection, query: Tree, call: Tree): Promise<void> {
  const refuse = (part: Tree, problem: string): never => {
    throw errorAt(selection.locationOf(part), `${call.function_name} is a handler, and ${problem}`);
  };
  for (const argument of argumentsOf(call)) {
    const part = await aggregateIn(argument);
    if (part) refuse(part, `is called before rows are grouped. Compute ${part.function_name} in a subquery.`);
  }
  const all = ownPartsOf(query);
  const parameters = all
    .flatMap(({ lhs, expr }) => (ownPartsOf(expr).includes(call) ? ownPartsOf(lhs) : []))
    .map(nameOf);
  for (const part of ownPartsOf(call)) {
    if (part.class === 'STAR') refuse(part, 'takes no * or COLUMNS. Name its arguments.');
    if (part.column_names && parameters.includes(nameOf(part)))
      refuse(part, 'is called for rows, not in a lambda. Give it the whole list, or unnest that in a subquery.');
    if (isUnnest(part) && all.filter(isUnnest).length > 1)
      refuse(part, 'would part this unnest from the others. Put them all in a subquery.');
  }
}

function nameOf({ column_names: path }: Tree): string {
  return fold(path?.[0] ?? '');
}

function isUnnest(tree: Tree): boolean {
  return functionOf(tree) === 'unnest';
}
