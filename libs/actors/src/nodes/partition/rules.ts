import { isFatal } from '@spillway/base';
import type { ActorHistory } from '@spillway/history';
import { keepsInputRows } from '../../rules/forecast.ts';
import type { KindRules } from '../../rules/kind-rules.ts';

export const partitionRules: KindRules = {
  runsPipeline: true,
  takes(failure, { options, settings }) {
    const { ignoreFailures = settings.IGNORE_PARTITION_EXCEPTION, ignoreTimeouts = false } = options;
    return !isFatal(failure) && (failure.imposed ? ignoreTimeouts : ignoreFailures) ? 'partition' : undefined;
  },
  // Partitions that a capture took are its to report, so they alone do not fail the node.
  quorum: { of: 'partitions', fewest: ({ minSuccess }, hasDropped) => minSuccess ?? Number(hasDropped) },
  units: { areCaptured: true, isBatched: () => false },
  // Without a size, all its rows are one partition.
  isRowWise: ({ options, dynamic }) => (options.size ?? 0) > 0 || dynamic.some(([option]) => option === 'size'),
  sideEffects: () => 'inside',
  onlyAddsRows(forecast) {
    // A part that ran a pipeline and gave rows may give other rows when it runs again.
    const mayChange = (part: ActorHistory): boolean =>
      (forecast.replaysInside(part.path) || part.hasRestarted) &&
      (part.superseded !== undefined || !part.finished?.failed);
    const { node, past, since } = forecast;
    return keepsInputRows(forecast, since) && (node.handler !== undefined || !past.children.some(mayChange));
  },
  hasWorkLeft: ({ detail: { progress }, children }) =>
    !progress || progress.done < progress.total || children.some((part) => part.detail.span && !part.finished),
};
