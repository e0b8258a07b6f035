import type { Failure } from '@spillway/base';
import { causeChain, classify } from './classify.ts';
import { recordError } from './record-error.ts';

/** Nothing ends a retry's wait or a limit's pause early, so one absurd `retryAfterMs` must not stop work for good. */
const longestRetryAfterMs = 3_600_000;

export type FailurePlace = Pick<Failure, 'path' | 'origin' | 'attempt' | 'worker' | 'at'>;

/** Turns anything thrown into a record of bounded size, with no credentials. Never throws. */
export function recordFailure(thrown: unknown, place: FailurePlace): Failure {
  const error = recordError(thrown, place.at);
  const stated = causeChain(error).map((link) => link.fields);
  const retryable = stated.map((fields) => fields.retryable).find((flag) => typeof flag === 'boolean');
  const askedMs = stated.map((fields) => fields.retryAfterMs).find((ms) => typeof ms === 'number') ?? -1;
  return Object.assign(
    Object.assign({ kind: classify(error) }, error, place),
    retryable !== undefined && { retryable },
    askedMs >= 0 && { retryAfterMs: Math.min(askedMs, longestRetryAfterMs) },
  );
}

/** A failure that the runtime itself finds, with nothing thrown. */
export function makeFailure(
  what: Pick<Failure, 'kind' | 'code' | 'message' | 'imposed' | 'cause' | 'causes'>,
  place: FailurePlace,
): Failure {
  return { ...what, classes: ['PipelineError', 'Error'], fields: {}, ...place };
}
