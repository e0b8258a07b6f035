import type { RetryPolicy } from './policy.ts';

/** Uniform in [0, 1). */
export type Random = () => number;

/** The wait before retry `n`, counted from 1. */
export function delayBefore(policy: RetryPolicy, n: number, random: Random): number {
  const { backoff = 'fixed', initialDelayMs = 100, jitter = 0 } = policy;
  const { maxDelayMs = Math.max(60_000, initialDelayMs) } = policy;
  const factor = { fixed: 1, linear: n, exponential: 2 ** Math.min(n - 1, 64) }[backoff];
  const delay = Math.min(initialDelayMs * factor, maxDelayMs);
  return jitter === 0 ? delay : Math.min(Math.round(delay * (1 + jitter * (2 * random() - 1))), maxDelayMs);
}
