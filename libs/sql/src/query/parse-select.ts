import { suggest } from '@spillway/graph';
import { isFunctionOfKind, treeOf } from '../duckdb/syntax.ts';
import { errorAt, type SourceLocation } from '../syntax/location.ts';
import type { Select } from '../syntax/statements.ts';
import { argumentsOf, childrenOf, depthOf, functionOf, partsOf, textOf, type Tree } from './tree.ts';

/** Table functions that read nothing but their arguments. */
const generators = ['range', 'generate_series', 'unnest', 'json_each', 'json_tree'];

/** Planning recurses through the tree. An operator or a join adds one or two levels. */
const deepestTree = 500;
/** DuckDB copies a macro's arguments and tries a name's parts in every way, at a cost that doubles with each one more. */
const deepestExpansion = 10;
const tooDeep = 'This nests or chains its parts too deep. Move some of it to a table.';

/** Throws a located error for a syntax error, and for what a SELECT may not do here. */
export async function parseSelect(select: Select): Promise<Tree> {
  const parsed = await treeOf(select.text);
  if (parsed.error) throw errorAt(locationAt(select, Number(parsed.position)), syntaxProblem(parsed.error_message));
  const [first, second] = parsed.statements;
  if (!first || second) throw errorAt(select.location, 'This must be one SELECT. Check its quotes.');
  const { node } = first;
  if (depthOf(node) > deepestTree) throw errorAt(select.location, tooDeep);
  for (const part of partsOf(node)) {
    const problem = problemWith(part);
    if (problem) throw errorAt(locationOf(select, part), problem);
  }
  if (await nestsMacros(node)) throw errorAt(select.location, tooDeep);
  return node;
}

export function locationOf(select: Select, tree: Tree | undefined): SourceLocation {
  const located = partsOf(tree).find(({ query_location: at }) => at !== undefined && at < 2 ** 53);
  return locationAt(select, located?.query_location ?? 0);
}

function locationAt({ location, text }: Select, bytes: number): SourceLocation {
  const before = Buffer.from(text).subarray(0, bytes || 0);
  return { ...location, offset: Math.min(location.offset + before.toString().length, location.file.text.length) };
}

function syntaxProblem(message: string): string {
  if (message.includes('depth limit')) return tooDeep;
  if (message.startsWith('Only SELECT'))
    return "This must be a plain SELECT. In a PIVOT, list the values: ON column IN ('a', 'b').";
  const problem = message
    .slice(0, 200)
    .replace(/^syntax error/, 'The SELECT has a $&')
    .replace(/\.?(\n[^]*)?$/, '');
  return `${problem}. Correct it, and check that a ; ends each statement.`;
}

function problemWith(part: Tree): string | undefined {
  const { type = '', column_names: path = [] } = part;
  if (path.length > deepestExpansion) return tooDeep;
  if (/^(SHOW_REF|(INSERT|UPDATE|DELETE|MERGE|COPY)\w*_NODE)$/.test(type))
    return 'A SELECT only reads tables. Remove this.';
  const generator =
    type === 'TABLE_FUNCTION'
      ? (functionOf(part.function) ?? part.function?.qualified_name?.path.join('.') ?? '')
      : undefined;
  if (generator !== undefined && !generators.includes(generator)) {
    return `A SELECT cannot read from ${generator}(). Declare a file with CREATE TABLE, or CALL a function. ${suggest(generator, generators)}`;
  }
  const name = functionOf(part);
  if (part.function_name?.toLowerCase() === 'setseed')
    return 'setseed would fix random() and uuid() for other runs too. For a steady order, use hash(id, 42).';
  if (name !== 'get' && name !== 'get_or_default') return undefined;
  const args = argumentsOf(part);
  if (textOf(args[0]) !== undefined && args.length === (name === 'get' ? 1 : 2)) return undefined;
  return `The arguments do not fit. Write ${name === 'get' ? "get('name')" : "get_or_default('name', 'default')"}.`;
}

async function nestsMacros(node: Tree): Promise<boolean> {
  const nesting = (tree: Tree, counts: (name: string) => boolean): number =>
    childrenOf(tree).reduce((deepest, child) => Math.max(deepest, nesting(child, counts)), 0) +
    Number(counts(functionOf(tree) ?? ''));
  if (nesting(node, Boolean) <= deepestExpansion) return false;
  const macros = new Set<string>();
  for (const name of new Set(partsOf(node).map(functionOf)))
    if (name && (await isFunctionOfKind('macro', name))) macros.add(name);
  return nesting(node, (name) => macros.has(name)) > deepestExpansion;
}
