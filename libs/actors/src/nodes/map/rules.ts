import type { KindRules } from '../../rules/kind-rules.ts';

export const mapRules: KindRules = {
  units: { areCaptured: true, isBatched: () => false },
  sideEffects: () => 'inside',
};

export const mapBatchesRules: KindRules = {
  ...mapRules,
  units: { areCaptured: true, isBatched: () => true },
};
