// The nodes that have ever had a cache. Logs cannot be listed, so this one names the others.
import { decodeReplaceable, encodeMessage } from '@spillway/engine';
import type { CacheStore } from './cache-store.ts';

const log = 'cache/nodes';

/** For the key of each node: whether any of its entries may expire. */
export async function cachedNodes({ engine, logger }: CacheStore): Promise<Map<string, boolean>> {
  const nodes = new Map<string, boolean>();
  for await (const { bytes } of engine.logs.read(log, 0)) {
    const listed = decodeReplaceable(bytes, 'The list of cached nodes', logger) as [string, boolean] | undefined;
    if (listed) nodes.set(listed[0], listed[1] || nodes.get(listed[0]) === true);
  }
  return nodes;
}

export async function listNode(store: CacheStore, node: string, expires: boolean): Promise<void> {
  const listed = (await cachedNodes(store)).get(node);
  if (listed === undefined || (expires && !listed)) await store.engine.logs.append(log, encodeMessage([node, expires]));
}
