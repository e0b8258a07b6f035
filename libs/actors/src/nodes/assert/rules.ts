import { keepsInputRows } from '../../rules/forecast.ts';
import type { KindRules } from '../../rules/kind-rules.ts';

export const assertRules: KindRules = {
  check: { failsAs: 'assertion', callsUserCode: true },
  sideEffects: () => 'none',
  onlyAddsRows: (forecast) => keepsInputRows(forecast, forecast.since),
};
