import type { ResolvedOptions } from '@spillway/graph';
import type { MinSuccess, Settings } from '@spillway/policy';
import { isFatal, type Failure } from '@spillway/base';

// What each kind of supervisor puts up with. `explain` predicts a run by these same rules.

export function ignoresBranches(union: ResolvedOptions, settings: Settings): boolean {
  return union.ignoreFailures ?? settings.IGNORE_UNION_EXCEPTION;
}

export function dropsPartition(partition: ResolvedOptions, settings: Settings, failure: Failure): boolean {
  const { ignoreFailures = settings.IGNORE_PARTITION_EXCEPTION, ignoreTimeouts = false } = partition;
  return !isFatal(failure) && (failure.imposed ? ignoreTimeouts : ignoreFailures);
}

export function skipsKey(join: ResolvedOptions, settings: Settings, failure: Failure): boolean {
  return !isFatal(failure) && (join.ignoreFailures ?? settings.IGNORE_JOIN_QUERY_EXCEPTION);
}

export function isCatchable(failure: Failure): boolean {
  return failure.kind === 'raised' || !isFatal(failure);
}

export function fewestBranches(union: ResolvedOptions): MinSuccess {
  return union.minSuccess ?? 1;
}

/** Partitions that a capture skipped are its to report, so they alone do not fail the node. */
export function fewestPartitions(partition: ResolvedOptions, hasDropped: boolean): MinSuccess {
  return partition.minSuccess ?? Number(hasDropped);
}

export function fewestLookups(join: ResolvedOptions): MinSuccess {
  return join.minSuccess ?? Number(join.type === 'inner');
}
