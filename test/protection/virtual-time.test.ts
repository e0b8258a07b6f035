import { systemClock } from '@spillway/base';
import { describe, expect, it } from 'vitest';
import type { CallEnd } from '../../libs/executor/src/protection/breakers/breaker-book.ts';
import { CircuitBreaker } from '../../libs/executor/src/protection/breakers/circuit-breaker.ts';
import { Register, writesPerPart } from '../../libs/executor/src/protection/register.ts';
import type { Answer, Waiter } from '../../libs/executor/src/protection/waiter.ts';
import { Link } from '../../libs/testing/src/engine/link.ts';
import { memoryEngine } from '../../libs/testing/src/engine/memory-engine.ts';
import { Server } from '../../libs/testing/src/engine/server.ts';
import { fairWeather } from '../../libs/testing/src/engine/weather.ts';
import { quiet } from '../cluster/quiet.ts';
import { upTo } from '../conformance/helpers.ts';
import { mostInASecond } from '../support/rates.ts';
import { callsOf, Cluster, ignore } from './cluster.ts';

describe('a rate limit', () => {
  it.each([
    [200, 4, 64, 0.9],
    [200, 4, 1, 0.9],
    [200, 1, 1, 0.9],
    [1000, 8, 64, 0.9],
    [30, 3, 64, 0.9],
    [1, 3, 64, 0.85],
  ])(
    'of %d a second, on %d workers with %d lanes, is kept and all but reached',
    async (perSecond, count, lanes, share) => {
      const cluster = new Cluster();
      const workers = upTo(count).map((n) => cluster.worker(`w${n}`));
      for (const worker of workers) worker.flood(perSecond, lanes);
      await cluster.pass(20_000);
      expect(mostInASecond(callsOf(workers))).toBeLessThanOrEqual(perSecond);
      expect(callsOf(workers).length).toBeGreaterThanOrEqual(20 * perSecond * share);
      for (const { calls } of workers) expect(calls.length).toBeGreaterThan((10 * perSecond) / count);
    },
  );

  it('is the lowest that any calling worker has, and rises when that one stops', async () => {
    const cluster = new Cluster();
    const [old, fresh] = [cluster.worker('old'), cluster.worker('new')];
    old.flood(200);
    await cluster.pass(3000);
    fresh.flood(20, 8, 50);
    await cluster.pass(15_000);
    const [first = 0, last = 0] = [fresh.calls[0], fresh.calls[49]];
    expect(fresh.calls).toHaveLength(50);
    expect(mostInASecond(callsOf([old, fresh], first - 999).filter((at) => at <= last))).toBeLessThanOrEqual(20);
    expect(mostInASecond(callsOf([old], last))).toBeGreaterThan(180);
  });

  it('lets no burst through after a stall, and is not held up by the worker that stalls', async () => {
    const cluster = new Cluster();
    const [stalled, other] = [cluster.worker('a'), cluster.worker('b')];
    for (const worker of [stalled, other]) worker.flood(200);
    await cluster.pass(2000);
    stalled.freeze(5000);
    await cluster.pass(8000);
    expect(other.calls.filter((at) => at >= 2000 && at < 7000).length).toBeGreaterThan(900);
    expect(stalled.calls.filter((at) => at >= 7000 && at < 7050).length).toBeLessThanOrEqual(10);
    expect(mostInASecond(callsOf([stalled, other]))).toBeLessThanOrEqual(200);
  });

  it('is kept at the service when the first calls are slow to get there', async () => {
    const cluster = new Cluster();
    const workers = upTo(4).map((n) => cluster.worker(`w${n}`));
    for (const worker of workers) {
      worker.travelMs = () => (worker.calls.length <= 20 ? 300 : 5);
      worker.flood(200);
    }
    await cluster.pass(5000);
    expect(mostInASecond(workers.flatMap(({ arrivals }) => arrivals))).toBeLessThanOrEqual(200);
  });

  it('is all but reached when calls take from 50 to 400 ms', async () => {
    const cluster = new Cluster();
    const workers = upTo(4).map((n) => cluster.worker(`w${n}`));
    for (const worker of workers) {
      worker.travelMs = () => 50 + 350 * worker.around.random();
      worker.flood(200);
    }
    await cluster.pass(20_000);
    expect(callsOf(workers).length).toBeGreaterThanOrEqual(3600);
  });

  it('makes no call wait for the store at low traffic, and writes nothing once idle', async () => {
    const cluster = new Cluster(20);
    const worker = cluster.worker('a');
    const limiter = worker.limiter(1000);
    const asked = upTo(100).map((n) => n * 700);
    for (const at of asked) cluster.time.at(at, () => void worker.call(limiter));
    await cluster.pass(120_000);
    expect(worker.calls.slice(1)).toEqual(asked.slice(1));
    const { writes } = cluster;
    expect(writes).toBeLessThan(30);
    await cluster.pass(3_600_000);
    expect([cluster.writes, limiter.state]).toEqual([writes, 'idle']);
  });

  it('gives a lone urgent call its turn within a block for each busy worker', async () => {
    const cluster = new Cluster();
    for (const n of upTo(3)) cluster.worker(`w${n}`).flood(200, 3000);
    const lone = cluster.worker('lone');
    await cluster.pass(3000);
    void lone.call(lone.limiter(200), 'online', true);
    await cluster.pass(250);
    expect(lone.calls).toHaveLength(1);
  });

  it('goes on with a store that is slower than a grant lasts', async () => {
    const cluster = new Cluster(200);
    const worker = cluster.worker('a');
    worker.flood(200, 64, 30);
    await cluster.pass(20_000);
    expect(worker.calls).toHaveLength(30);
  });

  it('without the store, refuses urgent calls and holds the rest until it is back', async () => {
    const cluster = new Cluster();
    const worker = cluster.worker('a');
    const limiter = worker.limiter(200);
    const answers: Answer[] = [];
    worker.link.become('reconnecting');
    for (const isUrgent of [false, true])
      void worker.call(limiter, 'run', isUrgent).then((answer) => answers.push(answer));
    await cluster.pass(5000);
    expect([answers, limiter.state]).toEqual([['refused'], 'cutOff']);
    worker.link.become('connected');
    await cluster.pass(1000);
    expect([answers, limiter.state]).toEqual([['refused', 'granted'], 'flowing']);
  });
});

describe('a breaker', () => {
  it("without the store, opens and closes on this worker's own calls", async () => {
    const cluster = new Cluster();
    const worker = cluster.worker('a');
    const breaker = new CircuitBreaker(worker.around, { key: 'api', failures: 2, resetMs: 1000 });
    const answers: Answer[] = [];
    const waiter: Waiter = {
      runId: 'run',
      isUrgent: false,
      takeSlot: () => true,
      answer: (given) => (leave(), answers.push(given)),
    };
    worker.link.become('reconnecting');
    for (const end of ['failed', 'failed'] as const) breaker.ended(breaker.admit(waiter), end);
    const leave = breaker.hold(waiter);
    await cluster.pass(999);
    expect([breaker.letsThrough(), answers]).toEqual([false, []]);
    await cluster.pass(10);
    expect(answers).toEqual(['granted']);
    breaker.ended(breaker.admit(waiter), 'succeeded');
    await cluster.pass(10);
    expect(breaker.letsThrough()).toBe(true);
  });

  it.each([
    { before: ['failed', 'failed'], after: [], letsThrough: true },
    { before: ['failed', 'succeeded'], after: ['failed', 'failed'], letsThrough: false },
  ] as const)('goes by a store that has lost its writes of $before', async ({ before, after, letsThrough }) => {
    const cluster = new Cluster();
    const { around } = cluster.worker('a');
    const breaker = new CircuitBreaker(around, { key: 'api', failures: 2, resetMs: 60_000 });
    const waiter: Waiter = { runId: 'run', isUrgent: false, takeSlot: () => true, answer: ignore };
    const call = async (ends: readonly CallEnd[]) => {
      for (const end of ends) {
        breaker.ended(breaker.admit(waiter), end);
        await cluster.pass(100);
      }
    };
    await call(['failed', 'succeeded', ...before]);
    void around.wire.engine.logs.remove('protection/breaker/api/0');
    await cluster.pass(1000);
    breaker.letsThrough();
    await cluster.pass(100);
    await call(after);
    expect(breaker.letsThrough()).toBe(letsThrough);
  });
});

describe('a register', () => {
  function open() {
    const server = new Server({
      clock: systemClock,
      weather: fairWeather(),
      maxRecordBytes: 1024,
      maxBytes: 1e6,
      answerMs: 20_000,
    });
    const counter = () => {
      const { logs } = memoryEngine(server, new Link('test', server, (callback) => callback()), 20_000);
      return new Register({ logs, clock: systemClock, logger: quiet, random: () => 0 }, 'count', 0);
    };
    const add = async (register: Register<number>, times: number) => {
      for (let done = 0; done < times; done++) await register.update((count) => count + 1);
    };
    return { server, counter, add };
  }

  it('loses no write among rivals, and does not grow', async () => {
    const { server, counter, add } = open();
    await add(counter(), 4 * writesPerPart);
    const { fullness } = server.storage;
    await Promise.all(upTo(4).map(() => add(counter(), writesPerPart)));
    expect((await counter().read()).value).toBe(8 * writesPerPart);
    expect(server.storage.fullness).toBeCloseTo(fullness, 4);
  });

  it.each([0, 1, writesPerPart])(
    'takes a write from a process that slept from write %d until its part was removed',
    async (writes) => {
      const { counter, add } = open();
      const sleeper = counter();
      await sleeper.read();
      await add(sleeper, writes);
      await add(counter(), 4 * writesPerPart);
      await add(sleeper, 1);
      expect((await counter().read()).value).toBe(writes + 4 * writesPerPart + 1);
    },
  );
});
