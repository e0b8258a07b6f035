import type { KindRules } from '../../rules/kind-rules.ts';

export const raiseRules: KindRules = {
  check: { failsAs: 'raised', callsUserCode: false },
  sideEffects: () => 'none',
};
