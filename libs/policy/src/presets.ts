import { isTransient, ordinaryKinds, type Failure } from '@spillway/base';
import { matches } from './matches.ts';
import type { RetryPolicy } from './policy.ts';

function preset(maxRetries: number, timing: RetryPolicy): RetryPolicy {
  return { ...(maxRetries !== 0 && { retryOn: ordinaryKinds }), maxRetries, ...timing };
}

/** Ready-made policies. They retry every ordinary failure and leave `onError` free, so they combine with any. */
export const retry = {
  none: (): RetryPolicy => ({ maxRetries: 0 }),

  /** Waits `ms` each time, however long that is. */
  fixed: (retries: number, ms = 100): RetryPolicy => preset(retries, { backoff: 'fixed', initialDelayMs: ms }),

  linear: (retries: number, ms = 100, capMs = Math.max(60_000, ms)): RetryPolicy =>
    preset(retries, { backoff: 'linear', initialDelayMs: ms, maxDelayMs: capMs }),

  exponential: (retries: number, ms = 100, capMs = Math.max(30_000, ms)): RetryPolicy =>
    preset(retries, { backoff: 'exponential', initialDelayMs: ms, maxDelayMs: capMs }),

  /** Exponential, with each wait scaled by 0.75 to 1.25. */
  jittered: (retries: number, ms = 100, capMs = Math.max(30_000, ms)): RetryPolicy =>
    preset(retries, { backoff: 'exponential', initialDelayMs: ms, maxDelayMs: capMs, jitter: 0.25 }),

  /** Narrows what `policy` retries to the transient failures. */
  transient<P extends RetryPolicy>(policy: P): P {
    if (!policy.maxRetries) return policy;
    const retryOn = policy.retryOn?.length ? policy.retryOn : ordinaryKinds;
    return { ...policy, retryOn: [(failure: Failure): boolean => isTransient(failure) && matches(retryOn, failure)] };
  },
};
