import { decide, delayBefore, type Decision, type Policy } from '@spillway/policy';
import type { Failure } from '@spillway/base';

/** Past this many, the rest of a policy's retries are reckoned all at once, each with the longest wait. */
const mostFollowed = 10_000;

const longestJitter = (): number => 1;

export interface Attempts {
  readonly retries: number;
  /** When the last one ends. */
  readonly ms: number;
  readonly failure: Failure;
  /** Absent if the time ran out first. */
  readonly decision?: Exclude<Decision['kind'], 'retry'>;
}

/** Follows a policy through calls that each take `callMs` and then fail, for less than `limitMs`. */
export function attemptsUnder(policy: Policy, given: Failure, callMs: number, limitMs: number): Attempts {
  const { maxRetries = 0 } = policy;
  let ms = 0;
  for (let attempt = 1; ; attempt++) {
    const retries = attempt - 1;
    if ((ms += callMs) >= limitMs) return { retries, ms: limitMs, failure: given };
    const { decision, failure } = decisionOn(policy, { ...given, attempt });
    if (decision.kind !== 'retry') return { retries, ms, failure, decision: decision.kind };
    if ((ms += decision.delayMs) >= limitMs) return { retries, ms: limitMs, failure };
    if (attempt !== mostFollowed) continue;
    const eachMs = callMs + delayBefore(policy, maxRetries, longestJitter);
    const skipped = Math.min(maxRetries - attempt, Math.ceil((limitMs - ms) / eachMs) - 1);
    attempt += skipped;
    ms += skipped * eachMs;
  }
}

/** The longest that one unit can take, whatever it fails with. */
export function longestUnder(policy: Policy, failure: Failure, callMs: number): number {
  const retryingAll = { ...policy, ignoreOn: [], logOn: [], retryOn: [], onError: 'retry' } as const;
  return attemptsUnder(retryingAll, failure, callMs, Infinity).ms;
}

/** In a run, a predicate that throws is a fault in the definition. */
export function decisionOn(policy: Policy, failure: Failure): { decision: Decision; failure: Failure } {
  try {
    return { decision: decide(policy, failure, longestJitter), failure };
  } catch {
    return { decision: { kind: 'raise' }, failure: { ...failure, kind: 'definition' } };
  }
}
