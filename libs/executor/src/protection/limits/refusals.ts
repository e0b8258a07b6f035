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
/** A source begins again after each, so one that is refused at the same page every time must not go on for long. */
const mostSourcePauses = 5;

export interface Refusal {
  readonly calledAt: number;
  readonly refusedAt: number;
  /** When this call was first refused. */
  readonly firstRefusedAt: number;
  /** When the pause that it asks for ends. */
  readonly againAt: number;
  readonly isUrgent: boolean;
}

/** How long the failure asks for the service to be left alone. Undefined if it does not. */
export function pauseAskedBy({ retryAfterMs, code }: Failure): number | undefined {
  if (code === rehearsedCode) return undefined;
  return retryAfterMs === 0 ? pauseForZeroMs : retryAfterMs;
}

/** Whether the service has only put the call off. Some say so with the status 403, but a spent quota is not put off. */
export function isRefusal(failure: Failure): boolean {
  if (pauseAskedBy(failure) === undefined || failure.retryable === false) return false;
  if (failure.kind === 'permissionDenied')
    return causeChain(failure).some(({ code, fields }) => code === 'HTTP_403' || fields.status === 403);
  return failure.kind === 'unknown' || isTransient(failure);
}

/** Refusals with no other outcome between them. */
interface Streak {
  readonly since: number;
  readonly pauses: number;
  readonly pausedUntil: number;
}

/** The refusals that one node has had on this worker, which say whether more of them are waited out. */
export class Refusals {
  private readonly giveUpAfterMs: number | undefined;
  private streak: Streak | undefined;

  constructor(
    limits: readonly RateLimit[],
    private readonly isSource: boolean,
  ) {
    const stated = limits.flatMap(({ giveUpAfterMs }) => giveUpAfterMs ?? []);
    this.giveUpAfterMs = stated.length > 0 ? Math.min(...stated) : undefined;
  }

  /** Counts one, and says whether its call is to be made again. */
  add({ calledAt, refusedAt, firstRefusedAt, againAt, isUrgent }: Refusal): boolean {
    const last = this.streak && calledAt < this.streak.pausedUntil + forgetAfterMs ? this.streak : undefined;
    const { since, pauses, pausedUntil } = last ?? { since: refusedAt, pauses: 0, pausedUntil: -Infinity };
    this.streak = {
      since,
      pauses: calledAt >= pausedUntil ? pauses + 1 : pauses,
      pausedUntil: Math.max(pausedUntil, againAt),
    };
    if (this.isSource && this.streak.pauses > mostSourcePauses) return false;
    return againAt < Math.min(since, firstRefusedAt) + this.patienceMs(isUrgent);
  }

  patienceMs(isUrgent: boolean): number {
    return this.giveUpAfterMs ?? (isUrgent ? urgentGiveUpAfterMs : defaultGiveUpAfterMs);
  }

  end(): void {
    this.streak = undefined;
  }
}
