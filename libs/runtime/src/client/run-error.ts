import type { Loss } from '@spillway/graph';
import type { Failure } from '@spillway/base';
import { errorFrom } from '@spillway/failures';
import type { RunOutcome } from '../common-api.ts';

/** A run failed or was cancelled. `cause` is the original error, rebuilt from `failure`. */
export class RunError extends Error {
  override readonly name = 'RunError';
  readonly runId: string;
  readonly status: 'failed' | 'cancelled';
  readonly revision: number;
  readonly failure: Failure;
  readonly losses: readonly Loss[];

  constructor({ id, status, revision, losses }: RunOutcome, failure: Failure) {
    const told = failure.message.startsWith(failure.path) ? failure.message : `${failure.path}: ${failure.message}`;
    super(status === 'cancelled' ? `Run ${id} was cancelled.` : `Run ${id} failed at ${told}`, {
      cause: errorFrom(failure),
    });
    this.runId = id;
    this.status = status === 'cancelled' ? status : 'failed';
    this.revision = revision;
    this.failure = failure;
    this.losses = losses;
  }

  /** The same facts, in the shape of a result. */
  get outcome(): RunOutcome {
    const { runId: id, status, revision, losses, failure } = this;
    return { id, status, revision, value: undefined, losses, failure };
  }
}
