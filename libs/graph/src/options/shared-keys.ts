import { isDeepStrictEqual } from 'node:util';
import { DefinitionError } from '@spillway/base';
import type { Graph, Node } from '../graph.ts';
import { show } from './option-rules.ts';
import { limitsIn, rateOf } from './rate-limit.ts';

type Shared = { readonly key: string };

/** What the nodes with one key must agree on. Each node weighs its own calls, so a limit's `cost` is not part of it. */
const sharedBy: Readonly<Record<string, (node: Node) => readonly Shared[]>> = {
  rateLimit: ({ options }) => limitsIn(options).map((limit) => ({ key: limit.key, ...rateOf(limit) })),
  breaker: ({ options }) => (options.breaker ? [{ ...options.breaker }] : []),
};

/** Throws a `DefinitionError` if two rate limits, or two breakers, have one key and differ, or are on one node. */
export function checkSharedKeys(graphs: readonly Graph[]): void {
  for (const [option, sharedIn] of Object.entries(sharedBy)) {
    const firstUses = new Map<string, { node: Node; shared: Shared }>();
    for (const node of graphs.flatMap((graph) => [...graph.nodes.values()])) {
      const own = sharedIn(node);
      checkDistinct(node, own);
      for (const shared of own) {
        const first = firstUses.get(shared.key) ?? { node, shared };
        firstUses.set(shared.key, first);
        if (isDeepStrictEqual(shared, first.shared)) continue;
        throw new DefinitionError(
          `${node.key}: its ${option} is ${show(shared)}, but ${first.node.key} has ${show(first.shared)}. ` +
            'Nodes with one key share it, so give them the same numbers, or different keys.',
        );
      }
    }
  }
}

function checkDistinct(node: Node, limits: readonly Shared[]): void {
  const key = limits.find(({ key }, at) => limits.findIndex((other) => other.key === key) < at)?.key;
  if (key === undefined) return;
  throw new DefinitionError(
    `${node.key}: two of its rate limits have the key '${key}'. Give each its own, such as '${key}-requests' and '${key}-tokens'.`,
  );
}
