import type { Node } from './graph.ts';

/** The nodes of the same body that use any of `nodes`, directly or through others. */
export function dependentsOf(nodes: Iterable<Node>): Set<Node> {
  const found = new Set([...nodes].flatMap((node) => node.users));
  for (const node of found) for (const user of node.users) found.add(user);
  return found;
}

/** `nodes` and all that they use, directly or through others, also outside their body. */
export function withSources(nodes: Iterable<Node>): Set<Node> {
  const found = new Set(nodes);
  for (const node of found) for (const edge of node.uses) found.add(edge.node);
  return found;
}
