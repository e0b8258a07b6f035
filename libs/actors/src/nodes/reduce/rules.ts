import type { KindRules } from '../../rules/kind-rules.ts';

export const reduceRules: KindRules = {
  sideEffects: () => 'none',
};
