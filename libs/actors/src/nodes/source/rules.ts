import type { KindRules } from '../../rules/kind-rules.ts';

export const sourceRules: KindRules = {
  handlerStyle: 'stream',
  sideEffects: () => 'own',
};
