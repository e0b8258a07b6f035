import { DefinitionError, pipeline, retry, type Context, type HandlerOptions, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines } from '../support/harness.ts';
import { mostInASecond } from '../support/rates.ts';
import { actorAt, aMoment, anHour, eventually, fail, fault, gate, same, upTo } from './helpers.ts';

const limit = (perSecond: number) => ({ rateLimit: { key: 'api', perSecond } });
const oneAnHour = limit(1 / 3600);

function mapping(name: string, handler: (row: number, ctx: Context) => unknown, options: HandlerOptions) {
  return pipeline(name, (flow, rows: Ref<number[]>) => flow.map('call', rows, handler, options));
}

function stepping(name: string, handler: (row: number, ctx: Context) => unknown, options: HandlerOptions = {}) {
  return pipeline(name, (flow, row: Ref<number>) => flow.step('call', row, handler, options));
}

function timed() {
  const times: number[] = [];
  return { times, call: <T>(value: T): T => (times.push(Date.now()), value) };
}

onBothEngines('rate limits', (it) => {
  it('X1: counts rows, batches, partitions, lookups and retries, on every worker, against one key', async ({
    site,
  }) => {
    const { times, call } = timed();
    const options = limit(50);
    const all = pipeline('all', (flow, rows: Ref<number[]>) => {
      const flaky = (row: number, { attempt }: Context) => (call(row), attempt > 1 ? { row } : fail(fault('network')));
      const mapped = flow.map('map', rows, flaky, { ...options, ...retry.fixed(1, 1) });
      flow.mapBatches('batches', rows, call, { ...options, batchSize: 2 });
      flow.partition('parts', rows, call, { ...options, size: 2 });
      return flow.join('join', mapped, (key) => call({ key }), { ...options, on: 'row', type: 'inner' });
    });
    const workers = [await site.worker([all]), await site.worker([all])];
    await Promise.all(workers.map((worker) => worker.run(all, upTo(10))));
    expect(times).toHaveLength(80);
    expect(mostInASecond(times)).toBeLessThanOrEqual(50);
  });

  it('X1: a retryAfterMs pauses the key, also for a worker that starts later', async ({ site }) => {
    const busy = stepping('busy', () => fail(fault('network', 'busy', { retryAfterMs: anHour })), limit(1000));
    const handler = vi.fn(same<number>);
    const other = stepping('other', handler, limit(1000));
    await site.fail(busy, 1);
    const client = await site.client();
    await eventually(async () => expect((await client.overview()).limits).toMatchObject([{ state: 'paused' }]));
    const later = await site.worker([other]);
    const id = await later.submit(other, 1);
    await eventually(async () =>
      expect(await actorAt(later, id, 'other/call')).toMatchObject({
        state: 'queued',
        waitingFor: "the rate limit 'api', which a retryAfterMs has paused",
      }),
    );
    expect(handler).not.toHaveBeenCalled();
  });

  it('makes a refused call again when the pause ends, on the same attempt', async ({ site }) => {
    const { times, call } = timed();
    const handler = (row: number, { attempt }: Context) => (
      call(row),
      times.length === 1 ? fail(fault('network', 'busy', { retryAfterMs: 200 })) : attempt
    );
    const rows = pipeline('rows', (flow, input: Ref<number[]>) =>
      flow.map('call', input, handler, { ...limit(1000), concurrency: 1, onError: 'ignore' }),
    );
    expect((await site.run(rows, [1, 2])).value).toEqual([1, 1]);
    expect(Number(times[1]) - Number(times[0])).toBeGreaterThanOrEqual(200);
  });

  it('X1: waiting does not count against timeoutMs', async ({ site }) => {
    const slow = mapping('slow', same, { ...limit(1), timeoutMs: 900 });
    expect(await site.run(slow, [1, 2])).toMatchObject({ status: 'succeeded', value: [1, 2] });
  });

  it('X1: waiting holds no slot, and can be cancelled', async ({ site }) => {
    const handler = vi.fn(same<number[]>);
    const stuck = pipeline('stuck', (flow, rows: Ref<number[]>) =>
      flow.partition('call', rows, handler, { ...oneAnHour, size: 1 }),
    );
    const free = stepping('free', same);
    const worker = await site.worker([stuck, free], { concurrency: 2 });
    const id = await worker.submit(stuck, upTo(50));
    await eventually(async () => expect((await worker.overview()).limits).toMatchObject([{ waiting: 49 }]));
    expect((await worker.run(free, 7)).value).toBe(7);
    expect(await worker.cancel(id)).toBe('cancelled');
    await eventually(async () => expect((await worker.overview()).limits).toMatchObject([{ waiting: 0, calls: 1 }]));
    expect(handler).toHaveBeenCalledOnce();
  });

  it('X1: a call that has waited takes a slot again', async ({ site }) => {
    let [calling, most] = [0, 0];
    const handler = async (rows: number[]) => {
      most = Math.max(most, ++calling);
      await aMoment();
      calling--;
      return rows;
    };
    const parts = pipeline('parts', (flow, rows: Ref<number[]>) =>
      flow.partition('call', rows, handler, { ...limit(1000), size: 1 }),
    );
    const worker = await site.worker([parts], { concurrency: 2 });
    expect((await worker.run(parts, upTo(6))).value).toEqual(upTo(6));
    expect(most).toBeLessThanOrEqual(2);
  });

  it('X1: a lone online run does not wait behind a batch', async ({ site }) => {
    const began = gate();
    const batch = mapping('batch', () => began.open(), limit(20));
    const online = stepping('online', same, limit(20));
    const worker = await site.worker([batch, online]);
    await worker.submit(batch, upTo(100_000));
    await began.opened;
    expect((await (await site.onlineCaller(worker)).run(online, 7, { durable: false })).value).toBe(7);
  });

  it('X1: a worker that drains hands back the calls that wait', async ({ site }) => {
    const handler = vi.fn(same<number>);
    const stuck = mapping('stuck', handler, oneAnHour);
    const worker = await site.worker([stuck], { drainMs: anHour });
    const id = await worker.submit(stuck, [1, 2]);
    await eventually(() => expect(handler).toHaveBeenCalled());
    await worker.close();
    const next = await site.worker([stuck]);
    await eventually(async () =>
      expect((await actorAt(next, id, 'stuck/call/0'))?.waitingFor).toBe("its turn under the rate limit 'api'"),
    );
    expect(handler).toHaveBeenCalledOnce();
  });

  it('refuses two different limits, or breakers, under one key', async ({ site }) => {
    const opening = site.worker([stepping('a', same, limit(10)), stepping('b', same, limit(20))]);
    await expect(opening).rejects.toThrow(DefinitionError);
    await expect(opening).rejects.toThrow(/b\/call: its rateLimit .* a\/call .* the same numbers, or different keys/);
    const guarded = (failures: number) =>
      stepping(`p${failures}`, same, { breaker: { key: 'api', failures, resetMs: 1 } });
    await expect(site.worker([guarded(1), guarded(2)])).rejects.toThrow(/its breaker is/);
  });
});
