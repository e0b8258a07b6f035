import type { KindRules } from '../../rules/kind-rules.ts';

export const reduceRules: KindRules = {
  handlerStyle: 'fold',
  sideEffects: () => 'none',
};
