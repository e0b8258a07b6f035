import type { KindRules } from '../../rules/kind-rules.ts';

export const raiseRules: KindRules = {
  sideEffects: () => 'none',
};
