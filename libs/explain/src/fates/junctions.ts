import { toleratesMissingInputs } from '@spillway/actors';
import type { Node } from '@spillway/graph';
import { lateAt } from './reserves.ts';
import type { PlacedBody, PlacedNode } from '../placed.ts';

/**
 * Most nodes only hand on a delay or a loss. This is a body without them, so that following a failure from each node of a long
 * chain does not walk the chain each time.
 */
export interface Junctions {
  /** In their order: those that do more than hand it on, and those that they read. */
  readonly nodes: readonly PlacedNode[];
  /** For each node, the nearest of `nodes` to which it hands on. Nodes in a row share one set. */
  readonly next: ReadonlyMap<Node, ReadonlySet<Node>>;
}

const known = new WeakMap<PlacedBody, Junctions>();

export function junctionsOf(body: PlacedBody): Junctions {
  const junctions = known.get(body) ?? find([...body.nodes.values()]);
  known.set(body, junctions);
  return junctions;
}

function find(all: readonly PlacedNode[]): Junctions {
  const deciding = new Set(all.filter(decides).map(({ node }) => node));
  const kept = new Set([...deciding].flatMap((node) => [node, ...node.uses.map((edge) => edge.node)]));
  const next = new Map<Node, ReadonlySet<Node>>();
  for (const { node } of all.toReversed()) {
    const users = node.users.filter((user) => !deciding.has(user));
    next.set(node, joined(users.map((user) => (kept.has(user) ? new Set([user]) : (next.get(user) as Set<Node>)))));
  }
  return { nodes: all.filter(({ node }) => kept.has(node)), next };
}

function decides(placed: PlacedNode): boolean {
  return toleratesMissingInputs(placed.rules) || placed.node.startsEarly || lateAt(placed, Infinity).length > 0;
}

function joined(sets: readonly ReadonlySet<Node>[]): ReadonlySet<Node> {
  const largest = sets.reduce((a, b) => (b.size > a.size ? b : a), new Set());
  const more = sets.flatMap((set) => (set === largest ? [] : [...set].filter((node) => !largest.has(node))));
  return more.length > 0 ? new Set([...largest, ...more]) : largest;
}
