import { Readable } from 'node:stream';
import { pipeline, type Ref, type RunOptions } from 'spillway';
import { expect } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';

const stamp = pipeline('stamp', (flow, input: Ref<unknown>) => flow.step('now', input, () => Date.now()));
const yearMs = 365 * 86_400_000;

onBothEngines('a delayed run', (it) => {
  it('starts no earlier than it is due, and its deadline counts from then', async ({ site }) => {
    const worker = await site.worker([stamp]);
    const startAt = Date.now() + 700;
    const results = await Promise.all([
      worker.run(stamp, null, { startAt }),
      worker.run(stamp, null, { startAt: new Date(startAt) }),
      worker.run(stamp, null, { delayMs: 2500, deadlineMs: 2000 }),
    ]);
    for (const { value } of results) expect(value).toBeGreaterThanOrEqual(startAt);
    expect(await worker.inspect(results[0].id)).toMatchObject({ status: 'succeeded', startAt });
  });

  it('starts at once if its time is past, with the whole of its deadline', async ({ site }) => {
    const worker = await site.worker([stamp]);
    const { id } = await worker.run(stamp, null, { startAt: new Date('2001-01-01'), deadlineMs: 60_000 });
    expect(await worker.inspect(id)).not.toHaveProperty('startAt');
  });

  it('waits a year without holding up other runs, idle or retention, and can be cancelled', async ({ site }) => {
    const worker = await site.worker([stamp], { retention: { maxAgeMs: 0 } });
    const startAt = Date.now() + yearMs;
    const [id, other] = await Promise.all([worker.submit(stamp, null, { startAt }), worker.submit(stamp, null)]);
    await worker.idle();
    await expect.poll(async () => (await worker.runs()).items.map((run) => run.id), { timeout: 10_000 }).toEqual([id]);
    await expect(worker.inspect(other)).rejects.toThrow('There is no run');
    expect((await worker.runs()).items).toMatchObject([{ status: 'pending', startAt }]);
    expect((await worker.inspect(id)).waitingFor).toBe(`its start time, ${new Date(startAt).toISOString()}`);
    expect(await (await site.client()).cancel(id)).toBe('cancelled');
  });

  it('is cancelled by its signal, and leaves the runs that are due with it alone', async ({ site }) => {
    const worker = await site.worker([stamp]);
    const abort = new AbortController();
    const startAt = Date.now() + 1000;
    const cancelled = runError(worker.run(stamp, null, { startAt, signal: abort.signal }));
    const kept = worker.run(stamp, null, { startAt });
    abort.abort();
    expect((await cancelled).status).toBe('cancelled');
    expect((await kept).value).toBeGreaterThanOrEqual(startAt);
  });

  it('keeps the time of the first submission of its key', async ({ site }) => {
    const worker = await site.worker([stamp]);
    const startAt = Date.now() + yearMs;
    const id = await worker.submit(stamp, null, { key: 'k', startAt });
    expect(await worker.submit(stamp, null, { key: 'k' })).toBe(id);
    await worker.idle();
    expect(await worker.inspect(id)).toMatchObject({ status: 'pending', startAt });
  });

  it('outlasts a restart of every worker', async ({ site }) => {
    const first = await site.worker([stamp]);
    const startAt = Date.now() + 1000;
    const id = await first.submit(stamp, null, { startAt });
    await first.idle();
    await first.close();
    expect((await (await site.worker([stamp])).result<number>(id)).value).toBeGreaterThanOrEqual(startAt);
  });

  it('is started by a worker that has its pipeline, whichever worker wakes it', async ({ site }) => {
    const other = pipeline('other', (flow, input: Ref<unknown>) => flow.step('same', input, (value) => value));
    await (await site.worker([stamp])).close();
    const waker = await site.worker([other]);
    const id = await waker.submit('stamp', null, { delayMs: 100 });
    await expect.poll(async () => (await waker.overview()).queued).toContainEqual({ pipeline: 'stamp', batches: 1 });
    expect((await (await site.worker([stamp])).result(id)).status).toBe('succeeded');
  });

  it('has no queue message while it waits, with or without a key or a streamed input', async ({ site }) => {
    await (await site.worker([stamp])).close();
    const client = await site.client();
    const ids = [
      await client.submit('stamp', null, { delayMs: yearMs }),
      await client.submit('stamp', null, { delayMs: yearMs, key: 'k' }),
      await client.submit('stamp', Readable.from([1, 2]), { delayMs: yearMs }),
    ];
    await client.submit('stamp', null, { delayMs: yearMs, key: 'k' });
    expect((await client.overview()).queued).toEqual([{ pipeline: 'stamp', batches: 0 }]);
    expect((await client.runs()).items.map(({ id }) => id).sort()).toEqual(ids.sort());
  });

  it('is listed among the other runs by when it was submitted, on pages of any size', async ({ site }) => {
    const worker = await site.worker([stamp]);
    const ids: string[] = [];
    for (const isDelayed of [true, false, false, true, true, false, true]) {
      const submit = () => worker.submit(stamp, null, { startAt: isDelayed ? Date.UTC(2200, 0) : 0 });
      ids.unshift(...(await Promise.all([submit(), submit()])).reverse());
      await worker.idle();
    }
    for (const limit of [1, 3, 100]) {
      const listed: string[] = [];
      let cursor: string | undefined;
      do {
        const page = await worker.runs({ limit, cursor });
        listed.push(...page.items.map(({ id }) => id));
        cursor = page.next;
      } while (cursor !== undefined && listed.length <= ids.length);
      expect(listed).toEqual(ids);
    }
  });

  it('is listed as cancelled while a run that is due with it still waits', async ({ site }) => {
    const worker = await site.worker([stamp]);
    const submit = () => worker.submit(stamp, null, { startAt: Date.UTC(2200, 0) });
    const [cancelled, kept] = await Promise.all([submit(), submit()]);
    await worker.cancel(cancelled);
    expect((await worker.runs({ status: 'cancelled' })).items).toMatchObject([{ id: cancelled }]);
    expect((await worker.runs({ status: 'pending' })).items).toMatchObject([{ id: kept }]);
  });

  it('is refused for a time that makes no sense, or if it is not durable', async ({ site }) => {
    const worker = await site.worker([stamp]);
    const refusals: [RunOptions, string][] = [
      [{ delayMs: 1, startAt: 1 }, 'run: startAt and delayMs both say when to start. Leave out one of them.'],
      [{ delayMs: 1, durable: false }, 'run: a delay needs a stored run, and durable is false.'],
      [{ delayMs: -1 }, 'run: delayMs is -1.'],
      [{ delayMs: Infinity }, 'run: delayMs is Infinity.'],
      [{ startAt: new Date('soon') }, 'run: startAt is Invalid Date.'],
      [{ startAt: Date.now() * 1000 }, 'Set it to a Date, or epoch milliseconds, before the year 10000.'],
    ];
    for (const [options, message] of refusals) await expect(worker.run(stamp, null, options)).rejects.toThrow(message);
  });
});
