import { parseNumber } from '@spillway/policy';
import { DefinitionError } from '@spillway/base';
import type { Params } from '@spillway/history';
import type { Edge, Node, ResolvedOptions } from '../graph.ts';
import { problemIn } from './option-rules.ts';
import { isParam } from '../builder/ref.ts';

export function paramIn(params: Params, name: string): Params[string] | undefined {
  return Object.hasOwn(params, name) ? params[name] : undefined;
}

/** The node's options with params and refs filled in. Throws a `DefinitionError` for one that is missing or unfit. */
export function resolveOptions(node: Node, params: Params, read: (edge: Edge) => unknown): ResolvedOptions {
  let { options } = node;
  for (const [option, source] of node.dynamic) {
    const origin = isParam(source) ? `the param '${source['~param']}'` : source.node.key;
    let value = isParam(source) ? (paramIn(params, source['~param']) ?? source.fallback) : (read(source) ?? null);
    if (value === undefined) {
      throw new DefinitionError(
        `${node.key}: ${option} needs ${origin}, which is not set. Set it, or give it a default.`,
      );
    }
    if (option !== 'pipeline' && typeof value === 'string') value = parseNumber(value) ?? value;
    const problem = problemIn({ [option]: value }, node.rules);
    if (problem) throw new DefinitionError(`${node.key}: from ${origin}, ${problem}`);
    options = { ...options, [option]: value };
  }
  return options;
}
