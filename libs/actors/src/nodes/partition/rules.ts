import { isFatal } from '@spillway/base';
import type { KindRules } from '../../rules/kind-rules.ts';

export const partitionRules: KindRules = {
  takes(failure, { options, settings }) {
    const { ignoreFailures = settings.IGNORE_PARTITION_EXCEPTION, ignoreTimeouts = false } = options;
    return !isFatal(failure) && (failure.imposed ? ignoreTimeouts : ignoreFailures) ? 'partition' : undefined;
  },
  // Partitions that a capture took are its to report, so they alone do not fail the node.
  quorum: { of: 'partitions', fewest: ({ minSuccess }, hasDropped) => minSuccess ?? Number(hasDropped) },
  units: { areCaptured: true, isBatched: () => false },
  sideEffects: () => 'inside',
};
