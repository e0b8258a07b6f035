import { limitsIn, type Node } from '@spillway/graph';
import type { Cancel } from '@spillway/base';
import type { Job } from '../invoke/job.ts';
import { CircuitBreaker } from './breakers/circuit-breaker.ts';
import { Guard, isSource, type NodeLimits } from './guard.ts';
import type { LimitState } from './limits/limit-chart.ts';
import { RateLimiter } from './limits/rate-limiter.ts';
import { Refusals } from './limits/refusals.ts';
import type { Slots } from './seat.ts';
import type { Dependencies } from './shared.ts';
import { answerAll, type Waiter } from './waiter.ts';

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
  /** The calls that wait, of each task of a durable run that has any. */
  private readonly durable = new Map<Waiter['task'], Set<Waiter>>();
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
      untilDrain: (waiter) => (this.isDraining || this.recalled.has(job.task) ? undefined : this.watch(waiter)),
    });
  }

  /** Hands back the calls of durable runs that wait, or come to, since the wait may outlast the worker. */
  drain(): void {
    this.isDraining = true;
    for (const waiters of this.durable.values()) answerAll(waiters, 'withdrawn');
  }

  /** As `drain`, for the calls of one task. */
  withdraw(task: Waiter['task']): void {
    this.recalled.add(task);
    answerAll(this.durable.get(task) ?? [], 'withdrawn');
  }

  async close(): Promise<void> {
    await Promise.all([...this.limiters.values(), ...this.breakers.values()].map((guard) => guard.close()));
  }

  private watch(waiter: Waiter): Cancel {
    const waiters = kept(this.durable, waiter.task, () => new Set<Waiter>()).add(waiter);
    return () => {
      waiters.delete(waiter);
      if (waiters.size === 0) this.durable.delete(waiter.task);
    };
  }

  private limitsOf(node: Node): NodeLimits | undefined {
    const { limiters, dependencies } = this;
    const limits = limitsIn(node.options).toSorted((a, b) => (a.key < b.key ? -1 : 1));
    if (limits.length === 0) return undefined;
    const keys = limits.map(({ key }) => key).join('/');
    const limiter = kept(limiters, keys, () => new RateLimiter(dependencies, limits, limiters.size));
    return { limits, limiter, refusals: new Refusals(limits, isSource(node)) };
  }
}

function kept<K, T>(all: Map<K, T>, key: K, make: () => T): T {
  if (!all.has(key)) all.set(key, make());
  return all.get(key) as T;
}
