import type { Failure, FailureKind } from '@spillway/base';

export type ErrorClass = abstract new (...args: never[]) => Error;

/** An error class (with its subclasses), a kind such as `'network'`, a code such as `'ECONNRESET'`, or a predicate. */
export type Matcher = ErrorClass | FailureKind | (string & Record<never, never>) | ((failure: Failure) => boolean);

export type OnError = 'raise' | 'ignore' | 'log' | 'retry' | 'deadLetter';
export type Backoff = 'fixed' | 'linear' | 'exponential';

/** When to call a handler again. */
export interface RetryPolicy {
  readonly retryOn?: readonly Matcher[];
  /** A handler is called at most `maxRetries` + 1 times. Default 0. */
  readonly maxRetries?: number;
  /** Default `'fixed'`. */
  readonly backoff?: Backoff;
  /** Default 100. */
  readonly initialDelayMs?: number;
  /** Default 60000, or `initialDelayMs` if that is more. */
  readonly maxDelayMs?: number;
  /** Scales each wait by a uniform 1 ± `jitter`. Default 0. */
  readonly jitter?: number;
}

/** What to do when a handler fails. */
export interface Policy extends RetryPolicy {
  /** For a failure that no list matches, or whose retries are spent. Default `'raise'`. */
  readonly onError?: OnError;
  readonly ignoreOn?: readonly Matcher[];
  readonly logOn?: readonly Matcher[];
}

/** Why the policy could never act as it says, with the fix; undefined if it can. */
export function contradictionIn({ retryOn, onError, maxRetries = 0 }: Policy): string | undefined {
  const hasRetryOn = retryOn !== undefined && retryOn.length > 0;
  if (maxRetries === 0 && (hasRetryOn || onError === 'retry')) {
    const asked = hasRetryOn ? 'retryOn is set' : "onError is 'retry'";
    return `${asked} but maxRetries is 0, so nothing would be retried. Set maxRetries to 1 or more.`;
  }
  if (maxRetries > 0 && !hasRetryOn && onError !== 'retry') {
    return `maxRetries is ${maxRetries} but nothing says what to retry. Set retryOn, or onError: 'retry', or use a preset such as retry.exponential(${maxRetries}).`;
  }
  return undefined;
}
