import type { RateLimit } from '@spillway/graph';
import { isTransient, type Failure } from '@spillway/base';
import { causeChain } from '@spillway/failures';
import { rehearsedCode } from '../../invoke/rehearse.ts';

const defaultGiveUpAfterMs = 3_600_000;
/** Someone waits for an urgent call. This is long enough for a quota by the minute. */
const urgentGiveUpAfterMs = 120_000;
/** A `Retry-After` counts whole seconds, so 0 stands for less than one. */
const pauseForZeroMs = 1000;
/** A refusal of a call that began this long after the last pause ended has nothing to do with the earlier ones. */
const forgetAfterMs = 120_000;

/** How long the failure asks for the service to be left alone. Undefined if it does not. */
export function pauseAskedBy({ retryAfterMs, code }: Failure): number | undefined {
  if (code === rehearsedCode) return undefined;
  return retryAfterMs === 0 ? pauseForZeroMs : retryAfterMs;
}

/** Whether the service has only put the call off. Some say so with the status 403, but a spent quota is not put off. */
export function isRefusal(failure: Failure): boolean {
  if (pauseAskedBy(failure) === undefined || failure.retryable === false) return false;
  if (failure.kind === 'permissionDenied') return causeChain(failure).some(({ fields }) => fields.status === 403);
  return failure.kind === 'unknown' || isTransient(failure);
}

/** The refusals that one node has had on this worker, which say for how long more of them are waited out. */
export class Refusals {
  private readonly giveUpAfterMs: number;
  /** Set while no call has had another outcome. */
  private streak: { readonly since: number; readonly pausedUntil: number } | undefined;

  constructor(limits: readonly RateLimit[]) {
    const stated = limits.flatMap(({ giveUpAfterMs }) => giveUpAfterMs ?? []);
    this.giveUpAfterMs = stated.length > 0 ? Math.min(...stated) : defaultGiveUpAfterMs;
  }

  /** Returns since when the node has had nothing but refusals. */
  add(calledAt: number, now: number, pausedUntil: number): number {
    const { streak } = this;
    const since = streak && calledAt < streak.pausedUntil + forgetAfterMs ? streak.since : now;
    this.streak = { since, pausedUntil: Math.max(pausedUntil, streak?.pausedUntil ?? 0) };
    return since;
  }

  end(): void {
    this.streak = undefined;
  }

  patienceMs(isUrgent: boolean): number {
    return Math.min(this.giveUpAfterMs, isUrgent ? urgentGiveUpAfterMs : Infinity);
  }
}
