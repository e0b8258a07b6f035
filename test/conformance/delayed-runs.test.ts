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
