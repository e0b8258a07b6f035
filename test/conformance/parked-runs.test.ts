import { pipeline, retry, type Context, type Ref, type Runtime } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';
import { actorAt, anHour, eventually, fail, fault, refusingRow, waitingToRetry } from './helpers.ts';

/** Fails its first attempt, unless its input is 0. */
const flaky = (n: number, { attempt }: Context) => (n > 0 && attempt === 1 ? fail(fault('network')) : attempt);
const retrying = (delayMs: number) =>
  pipeline('p', (flow, n: Ref<number>) => flow.step('call', n, flaky, retry.fixed(1, delayMs)));

const parked = (runtime: Runtime, id: string, revision = 1): Promise<number> =>
  eventually(async () => {
    const view = await runtime.inspect(id);
    expect(view).toMatchObject({ status: 'running', revision, parkedUntil: expect.any(Number) });
    return view.parkedUntil as number;
  });

onBothEngines('a run that only waits for a timer', (it) => {
  it('is woken on another worker, with no attempt lost and no restart counted', async ({ site }) => {
    const p = retrying(12_000);
    const [first, client] = [await site.worker([p]), await site.client()];
    const id = await client.submit(p, 1);
    const result = client.result(id);
    await parked(client, id);
    const { timerAt } = await waitingToRetry(client, id, 'p/call');
    await first.close();
    await site.worker([p]);

    expect(await result).toMatchObject({ status: 'succeeded', value: 2 });
    const call = await actorAt(client, id, 'p/call');
    expect([call?.attempt, call?.restarts ?? 0]).toEqual([2, 0]);
    expect(call?.endedAt).toBeGreaterThanOrEqual(timerAt - 250);
    expect(site.logs.filter(({ message }) => /queued again|Resuming|put back/.test(message))).toEqual([]);
  });

  it('is shown as running and parked, until a second before its timer', async ({ site }) => {
    const worker = await site.worker([retrying(anHour)]);
    const id = await worker.submit('p', 1);
    const parkedUntil = await parked(worker, id);

    const { timerAt } = await waitingToRetry(worker, id, 'p/call');
    expect(Math.abs(timerAt - 1000 - parkedUntil)).toBeLessThan(250);
    expect((await worker.runs({ status: 'running' })).items).toMatchObject([{ id, parkedUntil }]);
    expect(await worker.inspect(id)).not.toHaveProperty('waitingFor');
  });

  it('is cancelled with no worker up, and the run beside it stays parked', async ({ site }) => {
    const [worker, client] = [await site.worker([retrying(anHour)]), await site.client()];
    const [id, other] = await Promise.all([client.submit('p', 1), client.submit('p', 2)]);
    const [parkedUntil] = await Promise.all([parked(client, other), parked(client, id)]);
    const error = runError(client.result(id));
    await worker.close();

    expect(await client.cancel(id)).toBe('cancelled');
    expect((await error).failure.kind).toBe('cancelled');
    expect(await client.inspect(id)).not.toHaveProperty('parkedUntil');
    expect(await client.inspect(other)).toMatchObject({ status: 'running', parkedUntil });
  });

  it('holds up idle on the worker that parked it, until it is cancelled', async ({ site }) => {
    const worker = await site.worker([retrying(anHour)]);
    const id = await worker.submit('p', 1);
    const isIdle = vi.fn();
    const idle = worker.idle().then(isIdle);
    await parked(worker, id);
    await (await site.worker([retrying(anHour)])).idle();
    expect(isIdle).not.toHaveBeenCalled();

    await (await site.client()).cancel(id);
    await idle;
  });

  it('has its letters listed and discarded, and stays parked', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<number[]>) => {
      const kept = flow.map('check', rows, refusingRow(1), { onError: 'deadLetter' });
      return flow.step('call', kept, (_, ctx) => flaky(1, ctx), retry.fixed(1, anHour));
    });
    const worker = await site.worker([p]);
    const id = await worker.submit(p, [1, 2]);
    const parkedUntil = await parked(worker, id);
    expect(await site.letters()).toMatchObject([{ runId: id, input: 1 }]);

    await worker.deadLetters.discard({ run: id });

    expect(await site.letters()).toEqual([]);
    expect(await worker.inspect(id)).toMatchObject({ parkedUntil, openLetters: 0 });
  });

  it('does not hold up the replay of a run that was submitted with it, and parks again', async ({ site }) => {
    const call = vi.fn((n: number, ctx: Context) =>
      n === 0 && ctx.revision === 1 ? fail(fault('invalidData', 'no', { retryable: false })) : flaky(n, ctx),
    );
    const p = pipeline('p', (flow, n: Ref<number>) => flow.step('call', n, call, retry.fixed(1, anHour)));
    const worker = await site.worker([p]);
    const [failed, waiting] = await Promise.all([worker.submit(p, 0), worker.submit(p, 1), worker.submit(p, 2)]);
    await parked(worker, waiting);

    expect(await worker.deadLetters.replay({ run: failed })).toMatchObject([{ status: 'succeeded' }]);

    await parked(worker, waiting);
    expect(call).toHaveBeenCalledTimes(4);
  });

  it('can be resumed after a cancel, if it is a replay that had healed its last letter', async ({ site }) => {
    const paid = vi.fn((n: number, ctx: Context) => (ctx.revision === 1 ? fail(fault('network')) : n + 1));
    const last = (n: number, ctx: Context) => (ctx.revision === 2 ? fail(fault('network')) : n);
    const p = pipeline('p', (flow, n: Ref<number>) =>
      flow.step('last', flow.step('paid', n, paid), last, retry.fixed(1, anHour)),
    );
    const { runId } = await site.fail(p, 1);
    const client = await site.client();
    const replayed = client.deadLetters.replay({ run: runId });
    await parked(client, runId, 2);

    await client.cancel(runId);

    expect(await replayed).toMatchObject([{ status: 'cancelled', revision: 2 }]);
    expect(await site.letters()).toMatchObject([{ path: 'p', input: 1, failures: [{ kind: 'cancelled' }] }]);
    expect(await client.deadLetters.replay({ run: runId })).toMatchObject([{ status: 'succeeded', value: 2 }]);
    expect([paid.mock.calls.length, await site.letters()]).toEqual([2, []]);
  });
});
