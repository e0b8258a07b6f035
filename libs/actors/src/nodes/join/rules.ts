import { isFatal } from '@spillway/base';
import type { KindRules } from '../../rules/kind-rules.ts';

export const joinRules: KindRules = {
  takes: (failure, { options, settings }) =>
    !isFatal(failure) && (options.ignoreFailures ?? settings.IGNORE_JOIN_QUERY_EXCEPTION) ? 'key' : undefined,
  quorum: { of: 'lookups', fewest: ({ minSuccess, type }) => minSuccess ?? Number(type === 'inner') },
  units: { areCaptured: false, isBatched: ({ handler }) => typeof handler === 'object' },
  sideEffects: () => 'none',
};

export const vectorJoinRules: KindRules = joinRules;
