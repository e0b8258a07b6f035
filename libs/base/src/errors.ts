import type { FailureKind } from './failure.ts';

export interface PipelineErrorOptions {
  readonly kind?: FailureKind;
  readonly code?: string;
  /** `false` beats every retry rule; `true` makes a `device` or `unknown` failure transient. */
  readonly retryable?: boolean;
  /** The least time to wait before a retry. More than an hour counts as an hour. */
  readonly retryAfterMs?: number;
  readonly cause?: unknown;
}

/** Thrown by a handler to say what kind of failure it had. */
export class PipelineError extends Error {
  override name = 'PipelineError';
  readonly kind: FailureKind | undefined;
  readonly code: string | undefined;
  readonly retryable: boolean | undefined;
  readonly retryAfterMs: number | undefined;

  constructor(message: string, options: PipelineErrorOptions = {}) {
    super(message, 'cause' in options ? { cause: options.cause } : undefined);
    this.kind = options.kind;
    this.code = options.code;
    this.retryable = options.retryable;
    this.retryAfterMs = options.retryAfterMs;
  }
}

/** A pipeline that cannot work as written. The message names the place, the cause and the fix. */
export class DefinitionError extends PipelineError {
  override name = 'DefinitionError';

  constructor(message: string) {
    super(message, { kind: 'definition' });
  }
}

/**
 * `notFound`: no such run, letter or pipeline. `refused`: a replay that must not or cannot run now. `storeFull`,
 * `noWorker` and `closed` may pass, so the same request can be made again.
 */
export type UsageErrorCode = 'notFound' | 'refused' | 'storeFull' | 'noWorker' | 'closed';

/** A request that cannot be met as made: an unknown run, a wrong option, a server that is not there. */
export class UsageError extends Error {
  override name = 'UsageError';
  readonly code: UsageErrorCode | undefined;

  constructor(message: string, options: ErrorOptions & { readonly code?: UsageErrorCode } = {}) {
    super(message, options);
    this.code = options.code;
  }
}
