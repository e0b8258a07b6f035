import type { RateLimit } from 'spillway';
import { describe, expect, it } from 'vitest';
import { upTo } from '../conformance/helpers.ts';
import { callsOf, Cluster, type Member } from './cluster.ts';
import { mostIn, totalOf } from './metered.ts';

const aMinute = 60_000;
const spentOn = (key: string, members: Member[]) =>
  members.flatMap(({ spent }) => spent).filter((each) => each.key === key);
const upToCost = (worker: Member, most: number) => Math.ceil(most * worker.around.random());
const windowOf = (limit: RateLimit) => (limit.perMinute ? aMinute : 1000);
const amountOf = (limit: RateLimit) => limit.perMinute ?? limit.perSecond;

function clusterOf(count: number, latencyMs?: number): [Cluster, Member[]] {
  const cluster = new Cluster(latencyMs);
  return [cluster, upTo(count).map((n) => cluster.worker(`w${n}`))];
}

describe('a limit by the minute', () => {
  it.each([
    [3, 2],
    [100, 3],
    [3000, 4],
  ])('of %d, on %d workers, is kept in every 60 seconds and all but reached', async (perMinute, count) => {
    const [cluster, workers] = clusterOf(count);
    for (const worker of workers) worker.flood([{ key: 'api', perMinute }]);
    await cluster.pass(5 * aMinute);
    expect(mostIn(aMinute, spentOn('api', workers))).toBeLessThanOrEqual(perMinute);
    expect(callsOf(workers).length).toBeGreaterThanOrEqual(4.9 * perMinute);
    for (const { calls } of workers) expect(calls.length).toBeGreaterThan((2.5 * perMinute) / count);
  });

  it.each([1, 3])('lets a job of the whole quota through within seconds, on %d workers', async (count) => {
    const [cluster, workers] = clusterOf(count);
    for (const worker of workers) worker.flood([{ key: 'api', perMinute: 600 }], 4, 600 / count);
    await cluster.pass(8000);
    expect(callsOf(workers)).toHaveLength(600);
  });

  it('gives the permits that one worker has kept spare to another that needs them', async () => {
    const cluster = new Cluster();
    const [quiet, busy] = [cluster.worker('quiet'), cluster.worker('busy')];
    quiet.flood([{ key: 'api', perMinute: 600 }], 1, 1);
    await cluster.pass(100);
    busy.flood([{ key: 'api', perMinute: 600 }], 8, 599);
    await cluster.pass(8000);
    expect(busy.calls).toHaveLength(599);
  });

  it('spaces calls out if it is a fraction', async () => {
    const cluster = new Cluster();
    const worker = cluster.worker('a');
    worker.flood([{ key: 'api', perMinute: 0.5 }]);
    await cluster.pass(5 * aMinute);
    expect(worker.calls.map((at) => Math.floor(at / aMinute))).toEqual([0, 2, 4]);
  });

  it('keeps a small book under steady traffic, and writes nothing once idle', async () => {
    const [cluster, workers] = clusterOf(4);
    workers.forEach((worker, n) => {
      const limiter = worker.limiter([{ key: 'api', perMinute: 3000 }]);
      for (const call of upTo(1800)) cluster.time.at(100 * call + 25 * n, () => void worker.call(limiter));
    });
    await cluster.pass(4 * aMinute);
    const { writes } = cluster;
    expect(Math.max(...callsOf(workers))).toBeLessThan(3 * aMinute + 100);
    expect(cluster.largestWrite).toBeLessThan(10_000);
    await cluster.pass(60 * aMinute);
    expect(cluster.writes).toBe(writes);
  });
});

describe('a limit by cost', () => {
  it.each([
    [{ perSecond: 10_000 }, 20, 0.85],
    [{ perSecond: 10_000 }, 500, 0.8],
    [{ perSecond: 10_000 }, 3000, 0.7],
    [{ perMinute: 100_000 }, 500, 0.95],
    [{ perMinute: 100_000 }, 20_000, 0.85],
  ])('of %j, with calls of up to %d, is kept and mostly used', async (rate, heaviest, share) => {
    const limit = { key: 'tokens', ...rate };
    const [cluster, workers] = clusterOf(3);
    for (const worker of workers) worker.flood([limit], 16, Infinity, () => [upToCost(worker, heaviest)]);
    await cluster.pass(10 * windowOf(limit));
    expect(mostIn(windowOf(limit), spentOn('tokens', workers))).toBeLessThanOrEqual(amountOf(limit));
    expect(totalOf(spentOn('tokens', workers))).toBeGreaterThanOrEqual(10 * amountOf(limit) * share);
  });

  it.each([
    [{ perSecond: 1000 }, 'another worker'],
    [{ perSecond: 1000 }, 'its own worker'],
    [{ perMinute: 1000 }, 'another worker'],
    [{ perMinute: 1000 }, 'its own worker'],
  ])('of %j lets through a call of the whole limit, among light ones of %s', async (rate, whose) => {
    const limit = { key: 'tokens', ...rate };
    const cluster = new Cluster();
    const [light, other] = [cluster.worker('light'), cluster.worker('other')];
    const flooded = light.flood([limit], 16, Infinity, () => [5]);
    other.flood([limit], 16, Infinity, () => [5]);
    await cluster.pass(1.5 * windowOf(limit));
    const heavy = whose === 'its own worker' ? light : cluster.worker('heavy');
    void heavy.call(heavy === light ? flooded : heavy.limiter([limit]), 'heavy', false, [1000]);
    for (const n of upTo(30))
      cluster.time.at(
        cluster.time.now() + (n * windowOf(limit)) / 10,
        () => void light.call(flooded, `run${n}`, true, [1]),
      );
    await cluster.pass(3 * windowOf(limit));
    expect(heavy.spent.filter(({ cost }) => cost === 1000)).toHaveLength(1);
    expect(mostIn(windowOf(limit), spentOn('tokens', [...new Set([light, other, heavy])]))).toBe(1000);
  });

  it('takes calls that cost nothing, or a fraction', async () => {
    const cluster = new Cluster();
    const worker = cluster.worker('a');
    const costs = [...Array<number>(10).fill(0.1), 0, 0, 0.1];
    worker.flood([{ key: 'dollars', perMinute: 1 }], 1, 13, () => [costs.shift() as number]);
    await cluster.pass(aMinute);
    expect(worker.calls).toHaveLength(12);
    await cluster.pass(5000);
    expect(worker.calls).toHaveLength(13);
  });

  it("lets a call go alone that costs more than another worker's lower limit", async () => {
    const cluster = new Cluster();
    const [low, high] = [cluster.worker('low'), cluster.worker('high')];
    low.flood([{ key: 'tokens', perSecond: 100 }], 4, Infinity, () => [5]);
    await cluster.pass(2000);
    high.flood([{ key: 'tokens', perSecond: 1000 }], 1, 1, () => [500]);
    await cluster.pass(3000);
    expect(high.calls).toHaveLength(1);
  });
});

describe('a list of limits', () => {
  it.each([
    ['requests', { perMinute: 100 }, { perMinute: 1_000_000 }, 0.95],
    ['tokens', { perMinute: 10_000 }, { perMinute: 20_000 }, 0.95],
    ['tokens', { perSecond: 50 }, { perMinute: 20_000 }, 0.95],
    ['requests', { perSecond: 50 }, { perMinute: 1_000_000 }, 0.85],
    ['tokens', { perSecond: 100 }, { perSecond: 5000 }, 0.75],
    ['requests', { perSecond: 1 }, { perSecond: 200 }, 0.8],
  ])('reaches that of %s, with %j requests and %j tokens', async (tightest, requests, tokens, share) => {
    const limits = [
      { key: 'requests', ...requests },
      { key: 'tokens', ...tokens },
    ];
    const limit = limits.find(({ key }) => key === tightest) as RateLimit;
    const windows = limit.perMinute ? 4 : 30;
    const [cluster, workers] = clusterOf(3);
    for (const worker of workers) worker.flood(limits, 16, Infinity, () => [1, upToCost(worker, 200)]);
    await cluster.pass(windows * windowOf(limit));
    for (const each of limits)
      expect(mostIn(windowOf(each), spentOn(each.key, workers))).toBeLessThanOrEqual(amountOf(each));
    expect(totalOf(spentOn(tightest, workers))).toBeGreaterThanOrEqual(windows * amountOf(limit) * share);
    for (const { calls } of workers) expect(calls.length).toBeGreaterThan(callsOf(workers).length / 6);
  });

  it.each([1, 100])('leaves one of %d a second to other nodes while it waits for another', async (perSecond) => {
    const requests = { key: 'requests', perSecond };
    const cluster = new Cluster();
    const worker = cluster.worker('a');
    const both = worker.flood([requests, { key: 'tokens', perMinute: 1000 }], 64, Infinity, () => [1, 1000]);
    await cluster.pass(1500);
    worker.flood([requests]);
    await cluster.pass(30_000);
    expect(both.waitingFor).toBe("its turn under the rate limit 'tokens'");
    expect(worker.calls.length).toBeGreaterThan(30 * perSecond * 0.85);
    await cluster.pass(100_000);
    expect(spentOn('tokens', [worker])).toHaveLength(3);
    expect(mostIn(1000, spentOn('requests', [worker]))).toBeLessThanOrEqual(perSecond);
  });

  it('gets its turns while other nodes fill each of its limits', async () => {
    const limits = ['a', 'b'].map((key) => ({ key, perMinute: 100 }));
    const cluster = new Cluster();
    const [a, b, both] = [cluster.worker('a'), cluster.worker('b'), cluster.worker('both')];
    a.flood(limits.slice(0, 1));
    await cluster.pass(25_000);
    b.flood(limits.slice(1));
    await cluster.pass(1000);
    both.flood(limits, 1, 3);
    await cluster.pass(6 * aMinute);
    expect(both.calls).toHaveLength(3);
    for (const key of ['a', 'b']) expect(mostIn(aMinute, spentOn(key, [a, b, both]))).toBe(100);
  });

  it('goes on with a store that is slower than a grant lasts', async () => {
    const [cluster, workers] = clusterOf(2, 200);
    const limits = ['a', 'b'].map((key) => ({ key, perSecond: 200 }));
    for (const worker of workers) worker.flood(limits, 64, 200);
    await cluster.pass(2 * aMinute);
    expect(callsOf(workers)).toHaveLength(400);
  });

  it.each([1, 2])('counts a reservation once whose write %d is stored, but answered as a conflict', async (write) => {
    const cluster = new Cluster();
    const worker = cluster.worker('a');
    cluster.misreportedWrite = write;
    worker.flood(['a', 'b'].map((key) => ({ key, perMinute: 3 })));
    await cluster.pass(10_000);
    expect(worker.calls).toHaveLength(3);
  });

  it('is paused by any of its keys, and does not pass that on to the others', async () => {
    const limits = ['a', 'b'].map((key) => ({ key, perSecond: 100 }));
    const cluster = new Cluster();
    const [refused, both, other] = [cluster.worker('refused'), cluster.worker('both'), cluster.worker('other')];
    const limiter = both.flood(limits);
    await cluster.pass(1000);
    refused.limiter(limits.slice(0, 1)).pause(11_000);
    await cluster.pass(100);
    other.flood(limits.slice(1), 1, 5);
    await cluster.pass(9000);
    expect([callsOf([both], 1100), other.calls.length]).toEqual([[], 5]);
    expect(limiter.waitingFor).toBe("the rate limit 'a', which a retryAfterMs has paused");
    await cluster.pass(2000);
    expect(callsOf([both], 11_000).length).toBeGreaterThan(50);
  });
});

it.each([1, 2, 3, 4, 5, 6])(
  'limits are kept, and every call is made, through stalls, outages and pauses (mix %d)',
  async (mix) => {
    const limits = [
      { key: 'a', perSecond: 10 * mix },
      { key: 'b', perMinute: 3000 },
      { key: 'c', perMinute: 40 * mix },
    ];
    const [cluster, workers] = clusterOf(3, 5 * mix);
    for (const worker of workers) {
      const { random } = worker.around;
      const limiters = [limits, limits.slice(0, 2), limits.slice(1, 2), limits.slice(2)].map((list) =>
        worker.flood(list, 4, 25, () => list.map(({ key }) => (key === 'b' ? Math.ceil(1500 * random() ** 8) : 1))),
      );
      for (const minute of upTo(10)) {
        const at = (minute - 1 + random()) * aMinute;
        cluster.time.at(at, () => worker.freeze(3000 * random()));
        cluster.time.at(at + 20_000, () => worker.link.become('reconnecting'));
        cluster.time.at(at + 20_000 + 5000 * random(), () => worker.link.become('connected'));
        cluster.time.at(at + 40_000, () => limiters[minute % 4]?.pause(at + 40_000 + 4000 * random()));
      }
    }
    await cluster.pass(40 * aMinute);
    expect(callsOf(workers)).toHaveLength(300);
    for (const limit of limits)
      expect(mostIn(windowOf(limit), spentOn(limit.key, workers))).toBeLessThanOrEqual(amountOf(limit));
  },
);
