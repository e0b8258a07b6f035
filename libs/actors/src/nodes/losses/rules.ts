import { edgesOf, withSources } from '@spillway/graph';
import type { KindRules } from '../../rules/kind-rules.ts';

export const lossesRules: KindRules = {
  readsLosses: true,
  sideEffects: () => 'none',
  // Every node on the way, in the order in which their losses are listed. Those can change even where a step keeps its result.
  dependsOn({ input }) {
    const sources = [...withSources(edgesOf(input).map((edge) => edge.node))];
    sources.sort((a, b) => (a.body === b.body ? a.index - b.index : a.key.split('/').length - b.key.split('/').length));
    return { hasInput: false, edges: sources.map((node) => ({ node })), reading: 'losses' };
  },
};
