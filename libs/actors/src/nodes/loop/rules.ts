import type { Body, Edge, ResolvedOptions } from '@spillway/graph';
import type { KindRules } from '../../rules/kind-rules.ts';

export function rounds({ times = 0 }: ResolvedOptions): number {
  return times >= 1 ? times : Infinity;
}

export const loopRules: KindRules = {
  rounds,
  sideEffects: () => 'inside',
  planBodies({ node, past: { path, children }, inputMayChange }, planBody) {
    const [body] = node.bodies as [Body];
    const next = (body.result as ReadonlyMap<string, Edge>).get('next') as Edge;
    // One round more stands for all that it has not run yet.
    const rounds = children.length + (children.length === node.options.times ? 0 : 1);
    let stateMayChange = inputMayChange;
    for (let round = 1; round <= rounds; round++) {
      const mayChange = planBody(body, `${path}/${round}`, stateMayChange);
      if (next.node !== body.nodes[0]) stateMayChange = (since) => mayChange(next, since);
    }
  },
};
