import { suggest } from '@spillway/graph';
import { PipelineError } from '@spillway/base';
import type { Problem } from '../duckdb/problem.ts';
import { macros } from '../duckdb/sessions.ts';
import { errorAt } from '../syntax/location.ts';
import { fold, hidden } from '../tables/names.ts';
import type { Selection } from './selection.ts';
import { functionOf, partsOf, type Tree } from './tree.ts';

/** What is wrong with the query, and not with the rows. */
const definitionErrors = ['Binder', 'Catalog', 'Parser', 'Syntax', 'Not implemented', 'Permission'];

/** The error for a query's problem. `known` are the columns of its tables, and the names of the handlers. */
export function explain(
  problem: Problem,
  selection: Selection,
  node: Tree,
  known: Record<'column' | 'function', readonly string[]>,
): Error {
  const { type, message, missing, candidates } = problem;
  if (missing) {
    const { what, name } = missing;
    const nameOf = (part: Tree): string | undefined =>
      what === 'column' ? part.column_names?.at(-1) : functionOf(part);
    const use = partsOf(node).find((part) => fold(nameOf(part) ?? '') === fold(name));
    const builtIn = what === 'function' ? [...Object.keys(macros), 'get', 'get_or_default'] : [];
    const others = [...new Set([...candidates, ...known[what], ...builtIn])].filter(
      (each) => !each.startsWith(hidden) && fold(each) !== fold(name),
    );
    const table = /"([^"]+)" does not have/.exec(message)?.[1];
    return errorAt(
      selection.locationOf(use),
      `There is no ${what} '${name}'${table ? ` in ${table}` : ''}. ${suggest(name, others)}`,
    );
  }
  if (message.startsWith('Referenced table')) {
    const fix = 'Check the alias. A subquery with a handler, a lookup or a union cannot read the query around it.';
    return errorAt(selection.select.location, `${message} ${fix}`);
  }
  if (message.startsWith(`column "${hidden}`)) {
    const problem = 'A handler is called before rows are grouped. Put its call in the GROUP BY, or in an aggregate.';
    return errorAt(selection.select.location, problem);
  }
  if (definitionErrors.includes(type)) return errorAt(selection.select.location, `The SELECT cannot run. ${message}`);
  const kind = type === 'Out of Memory' ? 'outOfMemory' : /INTERNAL|FATAL/.test(type) ? 'unknown' : 'invalidData';
  return new PipelineError(message, { kind, code: `SQL_${type.toUpperCase().replaceAll(' ', '_')}` });
}
