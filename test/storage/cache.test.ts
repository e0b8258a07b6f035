import { randomBytes } from 'node:crypto';
import { systemClock } from '@spillway/base';
import { EngineError, type Engine } from '@spillway/engine';
import { Registry } from '@spillway/graph';
import { Client } from '@spillway/runtime';
import { pipeline, type Pipeline, type Ref, type Runtime } from 'spillway';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { logOf } from '../../libs/executor/src/cache/records.ts';
import { eventually, gate, given, upTo } from '../conformance/helpers.ts';
import { quiet } from '../contract/contract-kit.ts';
import { engines } from '../support/harness.ts';
import { openStore, storeOn, sweepLater } from './kit.ts';

vi.setConfig({ testTimeout: 120_000 });

const megabyte = 1024 * 1024;
const online = { durable: false } as const;

/** Gives for each row so many bytes, all of which are the row. */
function paidJob(bytes: number) {
  const paid = vi.fn((row: number) => Buffer.alloc(bytes, row));
  const job = pipeline('p', (flow, rows: Ref<number[]>) => flow.map('call', rows, paid, { cache: { version: 1 } }));
  /** Checks the result, and gives the rows that were paid for. */
  const paidFor = async (runtime: Runtime, rows: number[], options?: typeof online) => {
    paid.mockClear();
    const { value } = await runtime.run(job, rows, options);
    expect(Buffer.concat(value).equals(Buffer.concat(rows.map((row) => Buffer.alloc(bytes, row))))).toBe(true);
    return given(paid);
  };
  return { job, paidFor };
}

/** A worker on an engine that the test can tamper with. */
async function workerOn(engine: Engine, job: Pipeline) {
  const warn = vi.fn();
  const wire = { id: randomBytes(4).toString('hex'), engine, clock: systemClock, logger: { ...quiet, warn } };
  const runtime = new Client({
    wire: { ...wire, leaseMs: 20_000 },
    store: storeOn(engine),
    registry: new Registry([job]),
    random: Math.random,
    options: { drainMs: 20 },
  });
  await runtime.start();
  onTestFinished(() => runtime.close());
  return { runtime, warnings: () => warn.mock.calls.map(([, message]) => message as string).join('\n') };
}

/** Calls `before` ahead of each such call for a log of the cache. */
function meddle(engine: Engine, call: 'append' | 'last', before: () => Promise<unknown>) {
  const real = engine.logs[call].bind(engine.logs) as (...args: unknown[]) => Promise<never>;
  return vi.spyOn(engine.logs, call).mockImplementation(async (log: string, ...rest: unknown[]) => {
    if (log.startsWith('cache/')) await before();
    return real(log, ...rest);
  });
}

describe.each(engines)('the cache in a store (%s)', (kind) => {
  for (const [size, bytes, maxBytes, rounds] of [
    ['large', 100_000, 4 * megabyte, 60],
    ['small', 10_000, megabyte, 120],
  ] as const) {
    it(`lets its least recently used ${size} entries go, and so never fills the store`, async () => {
      const store = await openStore(kind);
      const { job, paidFor } = paidJob(bytes);
      const runtime = await store.worker([job], { maxBytes });
      const engine = await store.engine({ maxBytes });

      await paidFor(runtime, [0], online);
      for (const row of upTo(rounds)) {
        expect(await paidFor(runtime, [0, row], online)).toEqual([row]);
        expect(await engine.fullness()).toBeLessThan(0.8);
      }

      expect(await paidFor(runtime, [0, 1, rounds - 1, rounds])).toEqual([1]);
    });
  }

  it('gives all its room back when it is cleared', async () => {
    const store = await openStore(kind);
    const { job, paidFor } = paidJob(100_000);
    const maxBytes = 20 * megabyte;
    const [runtime, engine] = [await store.worker([job], { maxBytes }), await store.engine({ maxBytes })];
    await paidFor(runtime, upTo(40), online);
    expect(await engine.fullness('maxBytes')).toBeGreaterThan(0.15);

    await runtime.cache.clear();

    expect(await engine.fullness('maxBytes')).toBeLessThan(0.02);
  });

  it('outlives the run that filled it', async () => {
    const store = await openStore(kind);
    const { job, paidFor } = paidJob(100_000);
    const runtime = await store.worker([job]);
    const { id } = await runtime.run(job, [1, 2]);
    await runtime.close();

    await sweepLater(await store.engine(), { maxAgeMs: 1 });

    const next = await store.worker([job]);
    await expect(next.inspect(id)).rejects.toThrow(id);
    expect(await paidFor(next, [1, 2])).toEqual([]);
  });

  it('keeps every result of workers that write at once, in a log that stays short', async () => {
    const store = await openStore(kind);
    const { job, paidFor } = paidJob(300);
    const workers = [await store.worker([job]), await store.worker([job]), await store.worker([job])];

    await Promise.all(
      workers.map(async (runtime, nth) => {
        for (const row of upTo(250)) await runtime.run(job, [250 * nth + row], online);
      }),
    );

    for (const runtime of [...workers, await store.worker([job])])
      expect(await paidFor(runtime, upTo(750).reverse(), online)).toEqual([]);
    expect(await workers[0]?.cache.stats()).toMatchObject([{ entries: 750 }]);
    const engine = await store.engine();
    await eventually(async () => {
      let records = 0;
      for await (const _ of engine.logs.read(logOf('p/call'), 0)) records++;
      expect(records).toBeGreaterThan(0);
      expect(records).toBeLessThan(600);
    });
  });

  it('reads 20,000 shuffled rows in a few hundred calls of the engine', async () => {
    const engine = await (await openStore(kind)).engine();
    const { job, paidFor } = paidJob(8);
    await paidFor((await workerOn(engine, job)).runtime, upTo(20_000), online);
    const { runtime } = await workerOn(engine, job);
    const spies = [vi.spyOn(engine.blobs, 'getPiece'), vi.spyOn(engine.logs, 'last'), vi.spyOn(engine.logs, 'read')];

    const shuffled = upTo(20_000).map((row) => ((row * 6007) % 20_000) + 1);
    expect(await paidFor(runtime, shuffled, online)).toEqual([]);

    expect(spies.reduce((total, spy) => total + spy.mock.calls.length, 0)).toBeLessThan(400);
  });

  it('has a result before that is committed', async () => {
    const engine = await (await openStore(kind)).engine();
    const { job } = paidJob(8);
    const { runtime } = await workerOn(engine, job);
    await runtime.run(job, [1]);
    const [asked, allowed] = [gate(), gate()];
    meddle(engine, 'append', () => (asked.open(), allowed.opened));

    const id = await runtime.submit(job, [2]);
    await asked.opened;
    // Time for a commit that does not wait. On a slow machine this can only hide a fault.
    await new Promise((resolve) => setTimeout(resolve, 300));

    expect(await runtime.inspect(id)).toMatchObject({ status: 'running' });
    allowed.open();
    await runtime.result(id);
    expect(await runtime.cache.stats()).toMatchObject([{ entries: 2 }]);
  });

  it('makes again the results of a page that is damaged or gone', async () => {
    const engine = await (await openStore(kind)).engine();
    const { job, paidFor } = paidJob(100_000);
    const { runtime } = await workerOn(engine, job);
    await paidFor(runtime, [1]);
    const real = engine.blobs.getPiece.bind(engine.blobs);
    const getPiece = vi.spyOn(engine.blobs, 'getPiece');

    getPiece.mockImplementation(async (...args) => (await real(...args)).fill(7, 500, 501));
    expect(await paidFor(runtime, [1])).toEqual([1]);
    getPiece.mockRejectedValue(new EngineError('missing', 'Gone.'));
    expect(await paidFor(runtime, [1])).toEqual([1]);
    getPiece.mockRestore();
    expect(await paidFor(runtime, [1])).toEqual([]);
  });

  it('fails no run when it cannot be read or written, says so, and is used again afterwards', async () => {
    const engine = await (await openStore(kind)).engine();
    const { job, paidFor } = paidJob(8);
    const { runtime, warnings } = await workerOn(engine, job);
    await paidFor(runtime, [1]);
    const broken = () => Promise.reject(new EngineError('damaged', 'The disk is bad.'));
    const spies = [meddle(engine, 'last', broken), meddle(engine, 'append', broken)];

    expect(await paidFor(runtime, [1, 2])).toEqual([1, 2]);

    expect(warnings()).toMatch(/cannot be read.*The disk is bad.\n.*cannot be written.*The disk is bad./);
    for (const spy of spies) spy.mockRestore();
    expect(await paidFor(runtime, [1, 2])).toEqual([2]);
  });

  it('waits out a short outage rather than pay again', async () => {
    const engine = await (await openStore(kind)).engine();
    const { job, paidFor } = paidJob(8);
    const { runtime } = await workerOn(engine, job);
    await paidFor(runtime, [1]);
    const outage = vi.fn(async () => undefined).mockRejectedValueOnce(new EngineError('unavailable', 'No leader.'));
    meddle(engine, 'last', outage);

    expect(await paidFor(runtime, [1])).toEqual([]);
  });

  it('does not hold up a run that is not durable while the store gives no answer', async () => {
    const engine = await (await openStore(kind)).engine();
    const { job, paidFor } = paidJob(8);
    const { runtime } = await workerOn(engine, job);
    const answered = gate();
    for (const call of ['last', 'append'] as const) meddle(engine, call, () => answered.opened);

    expect(await paidFor(runtime, [1], online)).toEqual([1]);

    answered.open();
    await eventually(async () => expect(await runtime.cache.stats()).toMatchObject([{ entries: 1 }]));
  });
});
