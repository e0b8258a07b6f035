import type { KindRules } from '../../rules/kind-rules.ts';

export const callRules: KindRules = {
  sideEffects: ({ options }) => (options.async ? 'own' : 'inside'),
};
