import { isFatal } from '@spillway/base';
import { keepsInputRows } from '../../rules/forecast.ts';
import type { KindRules } from '../../rules/kind-rules.ts';

export const joinRules: KindRules = {
  handlerStyle: 'lookup',
  takes: (failure, { options, settings }) =>
    !isFatal(failure) && (options.ignoreFailures ?? settings.IGNORE_JOIN_QUERY_EXCEPTION) ? 'key' : undefined,
  quorum: { of: 'lookups', fewest: ({ minSuccess, type }) => minSuccess ?? Number(type === 'inner') },
  units: { areCaptured: false, isBatched: ({ handler }) => typeof handler === 'object' },
  isRowWise: () => true,
  sideEffects: () => 'none',
  // A left join has given a row with no match for each key that it lost.
  onlyAddsRows: (forecast) => forecast.node.options.type !== 'left' && keepsInputRows(forecast, forecast.since),
};

export const vectorJoinRules: KindRules = { ...joinRules, handlerStyle: 'search' };
