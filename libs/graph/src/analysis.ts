import { edgesOf, type Body, type Node } from './graph.ts';

/** Whether `user` takes `node` as a branch of a union, and in no other way. */
export function isBranchOf(node: Node, user: Node): boolean {
  if (user.kind !== 'union') return false;
  const isOfNode = (edge: { node: Node }): boolean => edge.node === node;
  return user.needs.filter(isOfNode).length === edgesOf(user.input).filter(isOfNode).length;
}

/** Whether `node` has users, and every path from it ends in a union, of the same body, that ignores failures. */
export function isDegradable(node: Node, ignoresFailures: (union: Node) => boolean): boolean {
  const returned = new Set(edgesOf(node.body.result).map((edge) => edge.node));
  const onTheWay = new Set([node]);
  for (const current of onTheWay) {
    const users = dependingOn(current, returned, ignoresFailures);
    if (!users) return false;
    for (const user of users) onTheWay.add(user);
  }
  return true;
}

/** All the nodes of `body` that are degradable, found without walking a chain again for each of its nodes. */
export function degradablesIn(body: Body, ignoresFailures: (union: Node) => boolean): Set<Node> {
  const found = new Set<Node>();
  const returned = new Set(edgesOf(body.result).map((edge) => edge.node));
  for (const node of body.nodes.toReversed())
    if (dependingOn(node, returned, ignoresFailures)?.every((user) => found.has(user))) found.add(node);
  return found;
}

/** The users that cannot do without `node`. Undefined if a path ends at it, and so in no union. */
function dependingOn(node: Node, returned: Set<Node>, ignoresFailures: (union: Node) => boolean): Node[] | undefined {
  const users = node.users.filter((user) => user.kind !== 'losses');
  if (users.length === 0 || returned.has(node)) return undefined;
  return users.filter((user) => !(isBranchOf(node, user) && ignoresFailures(user)));
}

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
