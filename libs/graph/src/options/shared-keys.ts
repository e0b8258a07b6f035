import { isDeepStrictEqual } from 'node:util';
import { DefinitionError } from '@spillway/base';
import type { Graph, Node } from '../graph.ts';
import { show } from './option-rules.ts';

/** Throws a `DefinitionError` if two rate limits, or two breakers, have one key and differ. */
export function checkSharedKeys(graphs: readonly Graph[]): void {
  for (const option of ['rateLimit', 'breaker'] as const) {
    const firstUsers = new Map<string, Node>();
    for (const node of graphs.flatMap((graph) => [...graph.nodes.values()])) {
      const own = node.options[option];
      if (!own) continue;
      const first = firstUsers.get(own.key) ?? node;
      firstUsers.set(own.key, first);
      if (isDeepStrictEqual({ ...own }, { ...first.options[option] })) continue;
      throw new DefinitionError(
        `${node.key}: its ${option} is ${show(own)}, but ${first.key} has ${show(first.options[option])}. ` +
          'Nodes with one key share it, so give them the same numbers, or different keys.',
      );
    }
  }
}
