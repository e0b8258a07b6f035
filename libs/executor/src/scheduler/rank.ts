import type { Node, Registry } from '@spillway/graph';
import type { RankOf } from './run-share.ts';

const depths = new WeakMap<Node, number>();

/** The length of the longest chain of nodes in its body that ends with it. */
function depthOf(node: Node): number {
  if (!depths.has(node)) {
    for (const each of node.body.nodes) {
      const used = each.uses.filter((edge) => edge.node.body === each.body);
      const deepest = used.reduce((most, edge) => Math.max(most, depths.get(edge.node) ?? 0), 0);
      depths.set(each, each.kind === 'entry' ? 0 : deepest + 1);
    }
  }
  return depths.get(node) as number;
}

/** What the scheduler needs to know of a node. */
export interface NodeTraits {
  readonly node: Node;
  /** Whether another node of its pipeline has run before it. */
  readonly isFollowUp: boolean;
  /** Whether more of its pipeline may run after it. */
  readonly hasNext: boolean;
  /** Whether its pipeline is a chain of steps, which run one at a time. */
  readonly isInChain: boolean;
}

/** By the key of each node. */
export function traitsIn(registry: Registry): ReadonlyMap<string, NodeTraits> {
  const traits = new Map<string, NodeTraits>();
  for (const graph of registry.all) {
    const nodes = [...graph.nodes.values()];
    const isInChain = nodes.every((node, at) => node.kind === 'step' && depthOf(node) === at + 1);
    for (const node of nodes) {
      const isFollowUp = node.needs.some((edge) => edge.node.kind !== 'entry');
      traits.set(node.key, { node, isFollowUp, isInChain, hasNext: node.users.length > 0 || node.body !== graph.body });
    }
  }
  return traits;
}

/** Ranks a task by the depth of each node on its path. An outer node counts for more than all that lies inside it. */
export function ranking(registry: Registry): RankOf {
  const rankOf: RankOf = (task) => {
    const [root = '', ...names] = task.path.split('/');
    const found: number[] = [];
    let graph = registry.find(root);
    let key = root;
    for (const name of names) {
      const node: Node | undefined = graph?.nodes.get(`${key}/${name}`);
      // The number of a partition, a chunk or a round.
      if (!node) continue;
      found.push(depthOf(node));
      key = node.key;
      if (node.handler || node.bodies.length > 0) continue;
      graph = node.callee ?? registry.find(node.options.pipeline ?? task.pipeline);
      key = graph?.name ?? key;
    }
    return found.reduceRight((inner, depth) => depth + inner / (inner + 1), 0);
  };
  const byNode = new Map<string, number>();
  return (task) => {
    // The same node may be reached through several calls.
    if (!task.path.startsWith(task.node)) return rankOf(task);
    let rank = byNode.get(task.node);
    if (rank === undefined) byNode.set(task.node, (rank = rankOf(task)));
    return rank;
  };
}
