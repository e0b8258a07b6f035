import type { KindRules } from '../../rules/kind-rules.ts';

export const sourceRules: KindRules = {
  sideEffects: () => 'own',
};
