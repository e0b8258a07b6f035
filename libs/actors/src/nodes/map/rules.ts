import { keepsInputRows } from '../../rules/forecast.ts';
import type { KindRules } from '../../rules/kind-rules.ts';

export const mapRules: KindRules = {
  units: { areCaptured: true, isBatched: () => false },
  isRowWise: () => true,
  sideEffects: () => 'inside',
  onlyAddsRows: (forecast) => keepsInputRows(forecast, forecast.since),
};

export const mapBatchesRules: KindRules = {
  ...mapRules,
  units: { areCaptured: true, isBatched: () => true },
};
