import type { Failure, FailureKind } from '@spillway/base';
import { makeFailure } from '@spillway/failures';

const place = { path: '', attempt: 1, worker: '', at: 0 };
const message = 'A supposed failure.';

/** As a rehearsal makes it. */
export function thrown(kind: FailureKind): Failure {
  return { ...makeFailure({ kind, code: 'REHEARSED', message }, place), fields: { kind } };
}

/** A call has run past its `timeoutMs`. */
export const timedOut: Failure = {
  ...makeFailure({ kind: 'timeout', code: 'ATTEMPT_TIMEOUT', message, imposed: true }, place),
  classes: ['TimeoutError', 'PipelineError', 'Error'],
};

/** A node has run past its `deadlineMs`. */
export const overrun: Failure = {
  ...makeFailure({ kind: 'timeout', code: 'NODE_DEADLINE', message, imposed: true }, place),
  retryable: false,
};
