import type { KindRules } from '../../rules/kind-rules.ts';

export const callRules: KindRules = {
  runsPipeline: true,
  sideEffects: ({ options }) => (options.async ? 'own' : 'inside'),
};
