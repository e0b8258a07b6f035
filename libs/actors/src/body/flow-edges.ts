import type { Body, Edge, Node } from '@spillway/graph';
import type { RulesOf } from '../rules/kind-rules.ts';

/** Where rows may flow inside one body, by the nodes' indexes. */
export interface FlowEdges {
  /** The node on whose first rows it may start. */
  readonly sourceOf: readonly (Node | undefined)[];
  readonly readersOf: readonly (readonly Node[])[];
  /** The node whose rows are the body's result, and may be handed on before it has ended. */
  readonly result: Node | undefined;
}

const known = new WeakMap<Body, FlowEdges>();

export function flowEdgesOf(body: Body, rulesOf: RulesOf): FlowEdges {
  let edges = known.get(body);
  if (edges) return edges;
  const sourceOf = body.nodes.map((node) => (rulesOf(node.kind).isRowWise?.(node) ? flowsInto(node) : undefined));
  const readersOf = body.nodes.map((node) => node.waiters.filter((waiter) => sourceOf[waiter.index] === node));
  edges = { sourceOf, readersOf, result: 'node' in body.result ? flowsAlong(body.result, body) : undefined };
  known.set(body, edges);
  return edges;
}

function flowsInto({ input, options, dynamic, needs, body }: Node): Node | undefined {
  // A slow node before it would use up its time.
  if (options.deadlineMs || dynamic.some(([option]) => option === 'deadlineMs')) return undefined;
  const edge = !input || 'node' in input ? options.by === undefined && input : input.get(options.by ?? '');
  const source = edge ? flowsAlong(edge, body) : undefined;
  // It must not be needed whole as well, such as for `after`.
  return needs.filter(({ node }) => node === source).length === 1 ? source : undefined;
}

function flowsAlong({ node, port }: Edge, body: Body): Node | undefined {
  return node.body === body && port === undefined && !node.options.minSuccess ? node : undefined;
}
