import { clockOf, type SteadyClock } from '@spillway/base';
import type { Engine } from '@spillway/engine';
import type { RateLimit } from 'spillway';
import { RateLimiter } from '../../libs/executor/src/protection/limits/rate-limiter.ts';
import type { Dependencies } from '../../libs/executor/src/protection/shared.ts';
import type { Answer, Waiter } from '../../libs/executor/src/protection/waiter.ts';
import { Link } from '../../libs/testing/src/engine/link.ts';
import { memoryEngine } from '../../libs/testing/src/engine/memory-engine.ts';
import { Server } from '../../libs/testing/src/engine/server.ts';
import { fairWeather } from '../../libs/testing/src/engine/weather.ts';
import { upTo } from '../conformance/helpers.ts';
import { Timeline } from '../simulation/timeline.ts';

export const ignore = (): undefined => undefined;
const taskOf = (runId: string) => ({ runId, pipeline: 'p', node: 'p/call', path: 'p/call' });

/** Workers on a virtual clock, `latencyMs` away from their store. */
export class Cluster {
  readonly time = new Timeline();
  readonly server: Server;
  writes = 0;
  largestWrite = 0;
  /** The number of a write that is stored, but is answered as a conflict. */
  misreportedWrite = 0;
  private seed = 1;

  constructor(latencyMs = 1) {
    const weather = { ...fairWeather(), latencyMs: () => latencyMs };
    this.server = new Server({ clock: this.time, weather, maxRecordBytes: 65_536, answerMs: 2000 });
  }

  worker(id: string): Member {
    return new Member(this, id, () => (this.seed = (this.seed * 16_807) % 2_147_483_647) / 2_147_483_647);
  }

  pass(ms: number): Promise<void> {
    let isOver = false;
    this.time.at(this.time.now() + ms, () => (isOver = true));
    return this.time.runUntil(() => isOver);
  }
}

export class Member {
  readonly link: Link;
  readonly around: Dependencies;
  readonly calls: number[] = [];
  /** What each of its calls weighed, by key. */
  readonly spent: { key: string; at: number; cost: number }[] = [];
  /** When its calls reached the service, which answers at once. */
  readonly arrivals: number[] = [];
  travelMs: () => number = () => 0;
  private frozenUntil = 0;
  private limiters = 0;

  constructor(
    private readonly cluster: Cluster,
    id: string,
    random: () => number,
  ) {
    const { time, server } = cluster;
    const enter = (callback: () => void) =>
      time.now() < this.frozenUntil ? void time.at(this.frozenUntil, callback) : callback();
    const steady: SteadyClock = {
      now: () => time.now(),
      at: (at, callback) => time.at(at, () => enter(callback)),
      soon: (callback) => time.soon(() => enter(callback)),
    };
    const clock = clockOf(steady, () => time.now());
    this.link = new Link(id, server, enter);
    const own = memoryEngine(server, this.link, 20_000);
    const append: Engine['logs']['append'] = (...given) => {
      cluster.writes++;
      cluster.largestWrite = Math.max(cluster.largestWrite, given[1].length);
      const written = own.logs.append(...given);
      return cluster.writes === cluster.misreportedWrite ? written.then(() => own.logs.append(...given)) : written;
    };
    const engine = { ...own, logs: { ...own.logs, append } };
    const logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };
    this.around = {
      wire: { id, engine, clock, logger, leaseMs: 20_000 },
      random,
      rankOf: () => 0,
      count: ignore,
      changed: ignore,
    };
  }

  freeze(ms: number): void {
    this.frozenUntil = this.cluster.time.now() + ms;
  }

  /** A number is so many calls a second. */
  limiter(limits: number | RateLimit[]): RateLimiter {
    const list = typeof limits === 'number' ? [{ key: 'api', perSecond: limits }] : limits;
    return new RateLimiter(this.around, list, this.limiters++);
  }

  call(limiter: RateLimiter, runId = 'batch', isUrgent = false, costs?: number[]): Promise<Answer> {
    return new Promise((resolve) => {
      const answer = (given: Answer) => {
        leave();
        if (given === 'granted') {
          this.calls.push(this.cluster.time.now());
          const { time } = this.cluster;
          limiter.loads.forEach(({ key }, at) => this.spent.push({ key, at: time.now(), cost: costs?.[at] ?? 1 }));
          const ended = limiter.sent(waiter);
          time.at(time.now() + this.travelMs(), () => (this.arrivals.push(time.now()), ended()));
        }
        resolve(given);
      };
      const waiter: Waiter = { task: taskOf(runId), isUrgent, costs, takeSlot: () => true, answer };
      const leave = limiter.join(waiter);
    });
  }

  /** Keeps `lanes` calls waiting, until it has made `most`. */
  flood(limits: number | RateLimit[], lanes = 64, most = 100_000, weigh?: () => number[]): RateLimiter {
    const limiter = this.limiter(limits);
    let begun = 0;
    const lane = async () => {
      while (begun++ < most) await this.call(limiter, 'batch', false, weigh?.());
    };
    upTo(lanes).forEach(() => void lane());
    return limiter;
  }
}

export const callsOf = (members: Member[], from = 0): number[] =>
  members.flatMap(({ calls }) => calls).filter((at) => at >= from);
