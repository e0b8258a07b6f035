import { isFatal, type Failure } from '@spillway/base';
import { delayBefore, type Random } from './backoff.ts';
import { matches } from './matches.ts';
import type { Policy } from './policy.ts';

export type Decision =
  { readonly kind: 'retry'; readonly delayMs: number } | { readonly kind: 'raise' | 'ignore' | 'log' | 'deadLetter' };

/** The first rule that matches wins. Throws only what a user's predicate throws. */
export function decide(policy: Policy, failure: Failure, random: Random): Decision {
  if (isFatal(failure)) return { kind: 'raise' };
  if (matches(policy.ignoreOn, failure)) return { kind: 'ignore' };
  if (matches(policy.logOn, failure)) return { kind: 'log' };
  if (mayRetry(policy, failure)) {
    const delayMs = Math.max(delayBefore(policy, failure.attempt, random), failure.retryAfterMs ?? 0);
    return { kind: 'retry', delayMs };
  }
  const { onError = 'raise' } = policy;
  return { kind: onError === 'retry' ? 'raise' : onError };
}

function mayRetry({ retryOn, onError, maxRetries = 0 }: Policy, failure: Failure): boolean {
  if (failure.retryable === false || failure.attempt > maxRetries) return false;
  return retryOn?.length ? matches(retryOn, failure) : onError === 'retry';
}
