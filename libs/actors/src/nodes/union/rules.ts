import { edgesOf, type Edge, type Node } from '@spillway/graph';
import type { KindRules } from '../../rules/kind-rules.ts';

export const unionRules: KindRules = {
  takesBranch: (union, branch, settings) =>
    (union.options.ignoreFailures ?? settings.IGNORE_UNION_EXCEPTION) && isOnlyABranch(branch, union),
  quorum: { of: 'branches', fewest: ({ minSuccess }) => minSuccess ?? 1 },
  sideEffects: () => 'none',
  dependsOn: ({ input }) => ({ hasInput: false, edges: edgesOf(input), reading: 'branch' }),
};

/** Whether the union needs `node` in no other way, such as for `after`. */
function isOnlyABranch(node: Node, union: Node): boolean {
  const isOfNode = (edge: Edge): boolean => edge.node === node;
  return union.needs.filter(isOfNode).length === edgesOf(union.input).filter(isOfNode).length;
}
