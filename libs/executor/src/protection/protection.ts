import { limitsIn, type Node } from '@spillway/graph';
import type { Job } from '../invoke/job.ts';
import { CircuitBreaker } from './breakers/circuit-breaker.ts';
import { Guard, type NodeLimits } from './guard.ts';
import type { LimitState } from './limits/limit-chart.ts';
import { RateLimiter } from './limits/rate-limiter.ts';
import { Refusals } from './limits/refusals.ts';
import type { Slots } from './seat.ts';
import type { Dependencies } from './shared.ts';
import { answerAll, enlist, type Waiter } from './waiter.ts';

/** What one worker's limits and breakers are doing now. */
export interface GuardLoads {
  readonly limits: readonly { key: string; state: LimitState; waiting: number }[];
  readonly breakers: readonly { key: string; waiting: number }[];
}

/** One worker's limits and breakers. Each is made at its first call. */
export class Protection {
  /** One for each list of keys. Two that share a key take turns as workers do, so neither waits for the other's further limits. */
  private readonly limiters = new Map<string, RateLimiter>();
  private readonly nodeLimits = new Map<string, NodeLimits | undefined>();
  private readonly breakers = new Map<string, CircuitBreaker>();
  private readonly durable = new Set<Waiter>();
  private readonly recalled = new WeakSet<Waiter['task']>();
  private isDraining = false;

  constructor(private readonly dependencies: Dependencies) {}

  get loads(): GuardLoads {
    return {
      limits: [...this.limiters.values()].flatMap((limiter) => limiter.loads),
      breakers: [...this.breakers].map(([key, { waiting }]) => ({ key, waiting })),
    };
  }

  guardFor(job: Job, slots: Slots): Guard {
    const { breaker } = job.node.options;
    return new Guard(job, {
      slots,
      count: this.dependencies.count,
      limited: kept(this.nodeLimits, job.node.key, () => this.limitsOf(job.node)),
      breaker: breaker && kept(this.breakers, breaker.key, () => new CircuitBreaker(this.dependencies, breaker)),
      untilDrain: (waiter) =>
        this.isDraining || this.recalled.has(job.task) ? undefined : enlist(this.durable, waiter),
    });
  }

  /** Hands back the calls of durable runs that wait, or come to, since the wait may outlast the worker. */
  drain(): void {
    this.isDraining = true;
    answerAll(this.durable, 'withdrawn');
  }

  /** As `drain`, for the calls of one task. */
  withdraw(task: Waiter['task']): void {
    this.recalled.add(task);
    if (!this.isDraining) for (const waiter of this.durable) if (waiter.task === task) waiter.answer('withdrawn');
  }

  async close(): Promise<void> {
    await Promise.all([...this.limiters.values(), ...this.breakers.values()].map((guard) => guard.close()));
  }

  private limitsOf({ options }: Node): NodeLimits | undefined {
    const { limiters, dependencies } = this;
    const limits = limitsIn(options).toSorted((a, b) => (a.key < b.key ? -1 : 1));
    if (limits.length === 0) return undefined;
    const keys = limits.map(({ key }) => key).join('/');
    const limiter = kept(limiters, keys, () => new RateLimiter(dependencies, limits, limiters.size));
    return { limits, limiter, refusals: new Refusals(limits) };
  }
}

function kept<T>(all: Map<string, T>, key: string, make: () => T): T {
  if (!all.has(key)) all.set(key, make());
  return all.get(key) as T;
}
