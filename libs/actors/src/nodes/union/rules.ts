import { edgesOf, type Edge, type Node } from '@spillway/graph';
import { parentPath } from '@spillway/history';
import type { KindRules } from '../../rules/kind-rules.ts';

export const unionRules: KindRules = {
  takesBranch: (union, branch, settings) =>
    (union.options.ignoreFailures ?? settings.IGNORE_UNION_EXCEPTION) && isOnlyABranch(branch, union),
  quorum: { of: 'branches', fewest: ({ minSuccess }) => minSuccess ?? 1 },
  sideEffects: () => 'none',
  dependsOn: ({ input }) => ({ hasInput: false, edges: edgesOf(input), reading: 'branch' }),
  // Only a branch that had no rows may change: one that gains a row can fail on it, and take its other rows with it.
  onlyAddsRows(forecast) {
    const { node, past, since, mayChange } = forecast;
    const wasLost = ({ node: branch }: Edge): boolean => {
      const known = branch.body === node.body && forecast.historyAt(`${parentPath(past.path)}/${branch.name}`);
      return !!known && !known.superseded && known.finished?.value === undefined;
    };
    return !node.handler && edgesOf(node.input).every((edge) => wasLost(edge) || !mayChange(edge, since, 'branch'));
  },
};

/** Whether the union needs `node` in no other way, such as for `after`. */
function isOnlyABranch(node: Node, union: Node): boolean {
  const isOfNode = (edge: Edge): boolean => edge.node === node;
  return union.needs.filter(isOfNode).length === edgesOf(union.input).filter(isOfNode).length;
}
