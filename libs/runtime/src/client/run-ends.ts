import { noLosses, publicLoss, type RunEnd } from '@spillway/actors';
import { andThen, type Eventually } from '@spillway/base';
import { isFinalState, type FinalStatus, type RunHistory } from '@spillway/history';
import { copy, Datum, fromWire, toWire, type BlobReader, type WireValue } from '@spillway/values';
import type { RunOutcome, RunResult } from '../common-api.ts';
import { RunError } from './run-error.ts';

/** Undefined while the run's latest revision has not ended. */
export function endIn(history: RunHistory): RunEnd | undefined {
  const { root, revision, status } = history;
  if (!root || !isFinalState(status)) return undefined;
  if (status === 'cancelled' || !root.finished)
    return { status: 'cancelled', revision, losses: noLosses, failure: root.failures.at(-1) };
  const { value, losses = noLosses, failed } = root.finished;
  return {
    status: status as FinalStatus,
    revision,
    losses,
    failure: failed?.failure,
    value: value === undefined ? undefined : history.value(value),
  };
}

/** A first revision that lost nothing goes as its value alone: in a list of one, if that is small. */
export type WireEnd = readonly [unknown] | WireValue | RunEnd<WireValue>;

export function endToWire(end: RunEnd): WireEnd {
  const { value, status, revision } = end;
  if (!value || status !== 'succeeded' || revision > 1) return { ...end, value: value && toWire(value) };
  return (value instanceof Datum && value.smallContent) || toWire(value);
}

export function endFromWire(end: WireEnd, blobs: BlobReader): RunEnd {
  if ('status' in end) return { ...end, value: end.value && fromWire(end.value, blobs) };
  const value = 'length' in end ? Datum.of(end[0]) : fromWire(end, blobs);
  return { status: 'succeeded', revision: 1, value, losses: noLosses };
}

/** The caller's own copy of how a run ended. */
export function outcomeOf(
  id: string,
  { status, revision, value, losses, failure }: RunEnd,
  withValue = true,
): Eventually<RunOutcome> {
  const outcomeWith = (data: unknown): RunOutcome => {
    const outcome = { id, status, revision, value: data, losses: losses.map((loss) => copy(publicLoss(id, loss))) };
    return failure ? { ...outcome, failure: copy(failure) } : outcome;
  };
  return andThen(withValue ? value?.take() : undefined, outcomeWith);
}

/** Throws a `RunError` unless the run succeeded or was degraded. */
export function resultOf(outcome: RunOutcome): RunResult {
  if (outcome.failure) throw new RunError(outcome, outcome.failure);
  return outcome as RunResult;
}
