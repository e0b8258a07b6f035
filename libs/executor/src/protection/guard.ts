import { rulesOf } from '@spillway/actors';
import type { Node, RateLimit } from '@spillway/graph';
import { isTransient, type Cancel, type Eventually, type Failure } from '@spillway/base';
import { makeFailure } from '@spillway/failures';
import { CallContext } from '../invoke/call-context.ts';
import { placeOf, Thrown, Withdrawn, type Invocation } from '../invoke/invoke.ts';
import type { Job } from '../invoke/job.ts';
import { faultFor, rehearsedCode } from '../invoke/rehearse.ts';
import type { CallEnd } from './breakers/breaker-book.ts';
import type { Admission, CircuitBreaker } from './breakers/circuit-breaker.ts';
import { costsOf } from './limits/cost.ts';
import type { RateLimiter } from './limits/rate-limiter.ts';
import { isRefusal, pauseAskedBy, type Refusals } from './limits/refusals.ts';
import { Seat, type Slots } from './seat.ts';
import type { Count } from './shared.ts';
import type { Answer, Waiter } from './waiter.ts';

/** A call that fails each time the service has just come back is more likely the cause than a victim. */
const mostOutages = 3;
/** Probes go round the waiting calls, so only one of a few is the probe this often, and a large job outlasts a long outage. */
const mostProbes = 3;

/** A node's rate limits on one worker. */
export interface NodeLimits {
  /** In the order of the limiter's keys. */
  readonly limits: readonly RateLimit[];
  readonly limiter: RateLimiter;
  readonly refusals: Refusals;
}

/** What a task's calls must get past. */
export interface Gates {
  readonly limited: NodeLimits | undefined;
  readonly breaker: CircuitBreaker | undefined;
  readonly slots: Slots;
  readonly count: Count;
  /** Withdraws the waiter when the worker drains. Undefined if it does already. */
  untilDrain(waiter: Waiter): Cancel | undefined;
}

/** Makes the call. An isolated one gives `whenSent` a promise for its start in a thread. */
export type Perform<T> = (context: CallContext, whenSent: (sent: Promise<unknown>) => void) => Eventually<T | Thrown>;

type Line = (waiter: Waiter) => Cancel;

export function isSource({ kind }: Node): boolean {
  return rulesOf(kind).handlerStyle === 'stream';
}

/** Takes the calls of one task through its node's breaker and rate limits. */
export class Guard {
  readonly seat: Seat;
  private readonly isUrgent: boolean;
  private readonly isSource: boolean;

  constructor(
    private readonly job: Job,
    private readonly gates: Gates,
  ) {
    const { limited, breaker, slots } = gates;
    const limiter = limited?.limiter;
    this.isUrgent = job.task.protection?.isUrgent ?? !job.task.isDurable;
    this.isSource = isSource(job.node);
    const reason = (): string => (breaker?.isOpen ? breaker : limiter)?.waitingFor ?? 'a free slot';
    this.seat = new Seat(job, slots, { reason, serveLimit: () => limiter?.serve() });
  }

  /** Never rejects. A call that can wait is made again, on the same attempt, if it was refused or met an outage. */
  async call<T>(first: CallContext, how: Invocation<T>, perform: Perform<T>): Promise<T | Thrown> {
    const { job, isUrgent, isSource } = this;
    const { breaker, limited } = this.gates;
    // The service is not called, so there is nothing to protect and nothing to learn.
    if (faultFor(job, first.attempt)?.fail) return perform(first, () => undefined);
    const costs = limited && costsOf(job, limited.limits, how, first);
    if (costs instanceof Thrown) return costs;
    const waiter: Waiter = {
      task: job.task,
      isUrgent,
      costs,
      firstRefusedAt: undefined,
      isTooLong: (pauseMs) => this.isTooLong(pauseMs),
      takeSlot: () => this.seat.beginCall(),
      answer: () => undefined,
    };
    for (let context = first, outages = 0, probes = 0; ; context = CallContext.again(context)) {
      const stopped = await this.pass(waiter, context);
      if (stopped) return stopped;
      const admission = breaker?.admit(waiter);
      const calledAt = job.tools.clock.now();
      const outcome = await this.make(waiter, context, perform, admission);
      if (outcome instanceof Thrown && this.isPutOff(outcome.failure)) {
        const last = this.afterRefusal(waiter, outcome, calledAt);
        if (last) return last;
        continue;
      }
      if (!job.reason) limited?.refusals.end();
      if (!breaker || !admission || !(outcome instanceof Thrown)) return outcome;
      const { failure } = outcome;
      if (this.endOf(failure, context) !== 'failed' || failure.retryable === false) return outcome;
      if (isUrgent) return breaker.isOpen ? new Thrown({ ...failure, retryable: false }) : outcome;
      const isToBlame = admission.probe
        ? (++probes >= mostProbes || isSource) && breaker.mayGiveUp
        : ++outages > mostOutages;
      if (isToBlame) return outcome;
      const isOutage = admission.probe !== undefined || breaker.hasOpenedSince(admission);
      const verdict = isOutage ? 'reconsider' : await this.wait(waiter, (self) => breaker.doubt(self));
      if (verdict === 'refused') return outcome;
      // Only its supervisor can take back what a source has yielded, so its calls cannot be counted here.
      if (verdict === 'withdrawn' || isSource) return new Withdrawn(failure);
    }
  }

  private isTooLong(pauseMs: number): boolean {
    const { task, tools } = this.job;
    const patienceMs = this.gates.limited?.refusals.patienceMs(this.isUrgent) ?? Infinity;
    return pauseMs > 0 && pauseMs >= Math.min(patienceMs, task.deadlineAt - tools.clock.now());
  }

  private isPutOff(failure: Failure): boolean {
    return this.gates.limited !== undefined && isRefusal(failure);
  }

  /** How a refused call ends. Undefined if it is made again here, after the pause. */
  private afterRefusal(waiter: Waiter, outcome: Thrown, calledAt: number): Thrown | undefined {
    const { job, isUrgent } = this;
    const { failure } = outcome;
    const refusedAt = job.tools.clock.now();
    const againAt = refusedAt + (pauseAskedBy(failure) as number);
    const firstRefusedAt = (waiter.firstRefusedAt ??= refusedAt);
    const isPatient = this.gates.limited?.refusals.add({ calledAt, refusedAt, firstRefusedAt, againAt, isUrgent });
    // A retry would come too late as well, and would only keep a fallback from starting.
    if (againAt >= job.task.deadlineAt) return new Thrown({ ...failure, retryable: false });
    if (!isPatient) return outcome;
    return this.isSource ? new Withdrawn(failure) : undefined;
  }

  /** Resolves with nothing once the call has a slot and may be made. */
  private async pass(waiter: Waiter, context: CallContext): Promise<Thrown | undefined> {
    const { limited, breaker, count } = this.gates;
    const limiter = limited?.limiter;
    const turn: Line = limiter ? (self) => limiter.join(self) : (self) => this.seat.awaitSlot(self);
    for (;;) {
      if (limiter && this.isUrgent && this.isTooLong(limiter.pausedForMs)) return this.failAsPaused(limiter, context);
      let isProbe = false;
      if (breaker && !breaker.letsThrough()) {
        const answer = await this.wait(waiter, (self) => breaker.hold(self));
        if (answer === 'reconsider') continue;
        if (answer === 'refused') count(this.job.task.pipeline, 'refused', breaker.breaker.key);
        if (answer !== 'granted') return this.stop(answer, 'breaker', context);
        isProbe = true;
      }
      if (!limiter && !this.job.reason && this.seat.beginCall()) return undefined;
      const lines: Line[] = breaker && !isProbe ? [turn, (self) => breaker.watch(self)] : [turn];
      const answer = await this.wait(waiter, ...lines);
      if (answer === 'granted') return undefined;
      if (isProbe) breaker?.ended(breaker.admit(waiter), 'lost');
      if (answer !== 'reconsider') return this.stop(answer, 'rateLimit', context);
    }
  }

  private async make<T>(
    waiter: Waiter,
    context: CallContext,
    perform: Perform<T>,
    admission: Admission | undefined,
  ): Promise<T | Thrown> {
    const { job } = this;
    const { limited, breaker, count } = this.gates;
    const limiter = limited?.limiter;
    // A handler may ignore its signal, and the probe must not stay with it.
    const giveUpProbe = admission?.probe && { abort: (): void => breaker?.ended(admission, 'lost') };
    if (giveUpProbe) job.watch(giveUpProbe);
    limited?.limits.forEach((limit, at) => {
      count(job.task.pipeline, 'permitted', limit.key);
      if (limit.cost) count(job.task.pipeline, 'spent', limit.key, waiter.costs?.[at]);
    });
    let sending: Promise<unknown> | undefined;
    const pending = job.reason
      ? this.stop('withdrawn', 'rateLimit', context)
      : perform(context, (sent) => void (sending = sent));
    let ended: (() => void) | undefined;
    const sent = (): void => void (ended = limiter?.sent(waiter));
    if (sending) void sending.then(sent, sent);
    else sent();
    const outcome = await pending;
    ended?.();
    if (giveUpProbe) job.unwatch(giveUpProbe);
    const failure = outcome instanceof Thrown ? outcome.failure : undefined;
    const pauseMs = failure && pauseAskedBy(failure);
    if (pauseMs) limiter?.pause(job.tools.clock.now() + pauseMs);
    if (admission) breaker?.ended(admission, failure ? this.endOf(failure, context) : 'succeeded');
    this.seat.callEnded();
    return outcome;
  }

  /** A failure that is not transient is an answer, so the service is up. A refusal that a limit deals with says neither. */
  private endOf(failure: Failure, { attempt }: CallContext): CallEnd {
    const isRehearsed = failure.code === rehearsedCode || (failure.imposed && faultFor(this.job, attempt));
    if (this.job.reason || isRehearsed || this.isPutOff(failure)) return 'lost';
    return isTransient(failure) ? 'failed' : 'succeeded';
  }

  /** No line answers inside the call that joins it. */
  private wait(waiter: Waiter, ...lines: Line[]): Eventually<Answer> {
    const { job, seat } = this;
    if (job.reason) return 'withdrawn';
    const stopDraining = job.task.isDurable ? this.gates.untilDrain(waiter) : (): void => undefined;
    if (!stopDraining) return 'withdrawn';
    return new Promise((resolve) => {
      const onAbort = { abort: (): void => waiter.answer('withdrawn') };
      const exits = lines.map((join) => join(waiter));
      waiter.answer = (answer) => {
        waiter.answer = () => undefined;
        for (const leave of [...exits, stopDraining]) leave();
        job.unwatch(onAbort);
        seat.waitEnded();
        resolve(answer);
      };
      job.watch(onAbort);
      seat.waitBegan();
    });
  }

  private failAsPaused({ pausedForMs, waitingFor }: RateLimiter, { attempt }: CallContext): Thrown {
    const retryAfterMs = Math.ceil(pausedForMs);
    const message = `The call was not made, since it would wait ${Math.ceil(retryAfterMs / 1000)} s for ${waitingFor}.`;
    const failure = makeFailure({ kind: 'network', code: 'LIMIT_PAUSED', message }, placeOf(this.job, attempt));
    return new Thrown({ ...failure, retryable: false, retryAfterMs });
  }

  private stop(answer: 'refused' | 'withdrawn', by: 'breaker' | 'rateLimit', { attempt }: CallContext): Thrown {
    const key = by === 'breaker' ? this.gates.breaker?.breaker.key : this.gates.limited?.limits[0]?.key;
    const [code, message] =
      by === 'breaker'
        ? ['BREAKER_OPEN', `The breaker '${key}' is open, so the call was not made. It closes when a probe succeeds.`]
        : ['LIMIT_UNREACHABLE', `The rate limit '${key}' cannot reach the store, so the call was not made.`];
    const failure = {
      ...makeFailure({ kind: 'network', code, message }, placeOf(this.job, attempt)),
      retryable: false,
    };
    return answer === 'refused' ? new Thrown(failure) : new Withdrawn(failure);
  }
}
