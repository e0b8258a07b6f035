import type { KindRules } from '../../rules/kind-rules.ts';

export const loopRules: KindRules = {
  sideEffects: () => 'inside',
};
