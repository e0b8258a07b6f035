import type { KindRules } from '../../rules/kind-rules.ts';

export const assertRules: KindRules = {
  sideEffects: () => 'none',
};
