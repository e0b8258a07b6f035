import type { KindRules } from '../../rules/kind-rules.ts';

export const stepRules: KindRules = {
  sideEffects: () => 'own',
};
