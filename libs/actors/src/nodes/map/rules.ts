import type { ActorHistory } from '@spillway/history';
import { keepsInputRows } from '../../rules/forecast.ts';
import type { KindRules } from '../../rules/kind-rules.ts';

/** The letter of a node that has failed since too few rows succeeded, if none of the others has a letter of its own. */
export function letterOfShortfall(past: ActorHistory | undefined): number | undefined {
  return past?.finished?.failed?.failure.code === 'TOO_FEW_SUCCEEDED' ? past.detail.letter : undefined;
}

export const mapRules: KindRules = {
  quorum: { of: 'rows', fewest: ({ minSuccess }) => minSuccess ?? 0 },
  units: { areCaptured: true, isBatched: () => false },
  isRowWise: () => true,
  sideEffects: () => 'inside',
  onlyAddsRows: (forecast) => !letterOfShortfall(forecast.past) && keepsInputRows(forecast, forecast.since),
};

export const mapBatchesRules: KindRules = { ...mapRules, units: { areCaptured: true, isBatched: () => true } };

export const filterRules: KindRules = {
  ...mapRules,
  units: { areCaptured: true, isBatched: () => false, gives: 'kept' },
};

export const flatMapRules: KindRules = {
  ...mapRules,
  units: { areCaptured: true, isBatched: () => false, gives: 'many' },
};

export const sinkRules: KindRules = {
  ...mapRules,
  units: { areCaptured: true, isBatched: () => true, gives: 'none' },
  // Its result is a count, which a new row changes.
  onlyAddsRows: () => false,
};
