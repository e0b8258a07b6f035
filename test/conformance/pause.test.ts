import { setTimeout as sleep } from 'node:timers/promises';
import { pipeline, retry, type Ref, type Runtime } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';
import {
  aMoment,
  anHour,
  ascending,
  eventually,
  gate,
  given,
  hanging,
  Outage,
  same,
  statesOf,
  throwing,
  upTo,
  waitingToRetry,
} from './helpers.ts';

/** A map with 4 calls at once. The calls after the first 10 wait until they are let go. */
function job(options = {}) {
  const held = gate();
  const call = vi.fn(async (row: number) => {
    if (call.mock.calls.length > 10) await held.opened;
    await sleep(2);
    return row;
  });
  const p = pipeline('p', (flow, rows: Ref<number[]>) => flow.map('m', rows, call, { concurrency: 4, ...options }));
  const inFlight = (): Promise<void> => eventually(() => expect(call).toHaveBeenCalledTimes(14));
  return { p, call, inFlight, letGo: held.open };
}

/** Pauses a run whose calls are held up, and lets those go meanwhile. */
async function pauseWhileHeld(runtime: Runtime, id: string, letGo: () => void): Promise<string> {
  const pausing = runtime.pause(id);
  await eventually(async () => expect((await runtime.inspect(id)).state).toBe('pausing'));
  await aMoment();
  letGo();
  return pausing;
}

onBothEngines('pause and resume', (it) => {
  it('lets the calls under way commit, starts no more, and calls no row twice', async ({ site }) => {
    const { p, call, inFlight, letGo } = job();
    const [worker, client] = [await site.worker([p]), await site.client()];
    const id = await client.submit(p, upTo(200));
    const result = client.result(id);
    await inFlight();
    expect(await pauseWhileHeld(client, id, letGo)).toBe('paused');
    await worker.idle();
    const calls = call.mock.calls.length;
    expect(calls).toBeLessThan(200);
    const view = await client.inspect(id);
    expect(view).toMatchObject({ status: 'paused', children: [{ state: 'paused', progress: { done: calls } }] });
    expect([view.waitingFor, view.parkedUntil]).toEqual([undefined, undefined]);
    expect((await client.runs({ status: 'paused' })).items.map((run) => run.id)).toEqual([id]);
    await client.resume(id);
    expect(await result).toMatchObject({ status: 'succeeded', revision: 1, value: upTo(200) });
    expect(ascending(given(call))).toEqual(upTo(200));
  });

  it('stays paused through a restart, with nothing in the queue, and goes on with the new worker', async ({ site }) => {
    const { p, call, inFlight, letGo } = job();
    const first = await site.worker([p]);
    const id = await first.submit(p, upTo(200));
    await inFlight();
    await pauseWhileHeld(first, id, letGo);
    await first.close();
    const calls = call.mock.calls.length;
    const second = await site.worker([p], { retention: { maxAgeMs: 400 } });
    await sleep(600);
    await eventually(async () => expect((await second.overview()).queued).toEqual([{ pipeline: 'p', batches: 0 }]));
    expect([(await second.inspect(id)).status, call.mock.calls.length]).toEqual(['paused', calls]);
    const result = second.result(id);
    await second.resume(id);
    await result;
    expect(ascending(given(call))).toEqual(upTo(200));
    expect(site.logged('warn')).toEqual([]);
  });

  it('pauses and resumes a run that no worker has', async ({ site }) => {
    const { p, call, letGo } = job();
    letGo();
    const client = await site.client();
    const id = await client.submit(p, upTo(3));
    expect(await client.pause(id)).toBe('paused');
    expect(await client.resume(id)).toBe('pending');
    expect(await client.pause(id)).toBe('paused');
    await (await site.worker([p])).idle();
    expect(call).not.toHaveBeenCalled();
    await client.resume(id);
    expect((await client.result(id)).value).toEqual([1, 2, 3]);
  });

  it('holds a delayed run past its start, and keeps the start of one that is resumed before it', async ({ site }) => {
    const { p, call, letGo } = job();
    letGo();
    const worker = await site.worker([p]);
    const [soon, later] = await Promise.all([1500, anHour].map((delayMs) => worker.submit(p, [1], { delayMs })));
    for (const id of [soon, later] as string[]) expect(await worker.pause(id)).toBe('paused');
    expect((await worker.runs({ status: 'paused' })).items).toHaveLength(2);
    await worker.resume(later as string);
    await sleep(1800);
    expect(call).not.toHaveBeenCalled();
    await worker.resume(soon as string);
    await worker.result(soon as string);
    expect((await worker.runs({ status: 'pending' })).items.map(({ id }) => id)).toEqual([later]);
  });

  it('keeps the wait of a run that is parked for a retry', async ({ site }) => {
    const p = pipeline('p', (flow, input) => flow.step('s', input, throwing(), retry.fixed(1, anHour)));
    const worker = await site.worker([p]);
    const id = await worker.submit(p, null);
    const { timerAt } = await waitingToRetry(worker, id, 'p/s');
    await eventually(async () => expect((await worker.inspect(id)).parkedUntil).toBeDefined());
    expect(await worker.pause(id)).toBe('paused');
    await worker.idle();
    await worker.resume(id);
    await eventually(async () => expect((await worker.inspect(id)).parkedUntil).toBeCloseTo(timerAt - 1000, -3));
  });

  it('pauses, resumes and cancels runs of a batch whose others go on', async ({ site }) => {
    const [first, last] = [gate(), gate()];
    const second = vi.fn(async (name: string) => (name === 'other' && (await last.opened), name));
    const p = pipeline('p', (flow, input: Ref<string>) =>
      flow.step(
        'second',
        flow.step('first', input, (name) => first.opened.then(() => name)),
        second,
      ),
    );
    const worker = await site.worker([p]);
    const names = ['resumed', 'cancelled', 'other', 'left'];
    const [resumed = '', cancelled = '', other = '', left = ''] = await Promise.all(
      names.map((name) => worker.submit(p, name)),
    );
    await eventually(async () => expect((await statesOf(worker, left))['p/first']).toBe('running'));
    const pausing = [resumed, cancelled, left].map((id) => worker.pause(id));
    for (const id of [resumed, cancelled, left])
      await eventually(async () => expect((await worker.inspect(id)).state).toBe('pausing'));
    first.open();
    expect(await Promise.all(pausing)).toEqual(['paused', 'paused', 'paused']);
    await worker.resume(resumed);
    expect((await worker.result(resumed)).value).toBe('resumed');
    const failing = runError(worker.result(cancelled));
    expect(await (await site.client()).cancel(cancelled)).toBe('cancelled');
    expect((await failing).status).toBe('cancelled');
    last.open();
    await worker.result(other);
    await worker.idle();
    expect(given(second).sort()).toEqual(['other', 'resumed']);
    await worker.resume(left);
    expect((await worker.result(left)).value).toBe('left');
  });

  it('does not wait for calls that a rate limit holds up, and keeps the rows that are done', async ({ site }) => {
    const call = vi.fn(same<number>);
    const p = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.map('m', rows, call, { rateLimit: { key: 'api', perSecond: 0.01 } }),
    );
    const worker = await site.worker([p]);
    const id = await worker.submit(p, upTo(50));
    await eventually(() => expect(call).toHaveBeenCalled());
    expect(await worker.pause(id)).toBe('paused');
    expect((await worker.inspect(id)).children[0]?.progress?.done).toBe(call.mock.calls.length);
  });

  it('does not wait for a pool that has no worker', async ({ site }) => {
    const p = pipeline('p', (flow, input) => flow.step('s', input, same, { pool: 'gpu' }));
    const worker = await site.worker([p], { pools: ['default'] });
    const id = await worker.submit(p, 1);
    await eventually(async () => expect((await statesOf(worker, id))['p/s']).toBe('queued'));
    expect(await worker.pause(id)).toBe('paused');
  });

  it('lets a hedged call finish', async ({ site }) => {
    const held = gate<number>();
    const call = vi.fn(() => held.opened);
    const p = pipeline('p', (flow, input) =>
      flow.step('b', flow.step('a', input, call, { hedgeAfterMs: anHour }), same),
    );
    const worker = await site.worker([p]);
    const id = await worker.submit(p, null);
    await eventually(() => expect(call).toHaveBeenCalled());
    await pauseWhileHeld(worker, id, () => held.open(7));
    await worker.resume(id);
    expect([(await worker.result(id)).value, call.mock.calls.length]).toEqual([7, 1]);
  });

  it('stops a source in mid-stream, and does not pay again for the rows that it had given', async ({ site }) => {
    const more = gate();
    const call = vi.fn(same<number>);
    const feed = async function* () {
      yield* upTo(5);
      await more.opened;
      yield 6;
    };
    const p = pipeline('p', (flow, input) => flow.map('m', flow.source('feed', input, feed), call));
    const worker = await site.worker([p]);
    const id = await worker.submit(p, null);
    await eventually(() => expect(call).toHaveBeenCalledTimes(5));
    expect(await worker.pause(id)).toBe('paused');
    more.open();
    await worker.resume(id);
    expect((await worker.result(id)).value).toEqual(upTo(6));
    expect(ascending(given(call))).toEqual(upTo(6));
  });

  it('ends the run if the calls under way were its last', async ({ site }) => {
    const held = gate<number>();
    const call = vi.fn(() => held.opened);
    const p = pipeline('p', (flow, input) => flow.step('s', input, call));
    const worker = await site.worker([p]);
    const id = await worker.submit(p, null);
    await eventually(() => expect(call).toHaveBeenCalled());
    expect(await pauseWhileHeld(worker, id, () => held.open(7))).toBe('succeeded');
    expect([await worker.pause(id), await worker.resume(id)]).toEqual(['succeeded', 'succeeded']);
  });

  it('goes on if it is resumed after its worker left with a pause half done', async ({ site }) => {
    const { p, inFlight, letGo } = job();
    const first = await site.worker([p]);
    const id = await first.submit(p, upTo(200));
    await inFlight();
    const pausing = first.pause(id).catch(() => undefined);
    await eventually(async () => expect((await first.inspect(id)).state).toBe('pausing'));
    await Promise.all([first.close(), pausing]);
    letGo();
    await (await site.client()).resume(id);
    expect((await (await site.worker([p])).result(id)).value).toEqual(upTo(200));
  });

  it('resumes a run that was cancelled while it was paused, with all that it had finished', async ({ site }) => {
    const { p, call, inFlight, letGo } = job();
    const worker = await site.worker([p]);
    const id = await worker.submit(p, upTo(200));
    await inFlight();
    await pauseWhileHeld(worker, id, letGo);
    expect(await worker.cancel(id)).toBe('cancelled');
    await worker.resume(id);
    expect(await worker.result(id)).toMatchObject({ revision: 2, value: upTo(200) });
    expect(ascending(given(call))).toEqual(upTo(200));
  });

  it('resumes a run each time that it is cancelled, and repeats no step that had finished', async ({ site }) => {
    const first = vi.fn(same<number>);
    const stuck = [hanging(), hanging()];
    const handlers = stuck.map(({ handler }) => handler);
    const p = pipeline('p', (flow, input: Ref<number>) =>
      flow.step('second', flow.step('first', input, first), (n, ctx) => handlers.shift()?.(n, ctx) ?? n + 1),
    );
    const worker = await site.worker([p]);
    const id = await worker.submit(p, 1);
    for (const { started } of stuck) {
      await started;
      await worker.cancel(id);
      await worker.resume(id);
    }
    expect(await worker.result(id)).toMatchObject({ revision: 3, value: 2 });
    expect([first.mock.calls.length, await site.letters()]).toEqual([1, []]);
  });

  it('resumes a failed run from its failure, and leaves its other letters', async ({ site }) => {
    const outage = new Outage();
    const call = vi.fn((row: number) => outage.pass(row, row === 2));
    const p = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.step('save', flow.map('m', rows, call, { onError: 'deadLetter' }), (all) => outage.pass(all)),
    );
    const worker = await site.worker([p]);
    const { runId } = await runError(worker.run(p, upTo(3)));
    outage.end();
    await worker.resume(runId);
    expect(await worker.result(runId)).toMatchObject({ status: 'degraded', revision: 2, value: [1, 3] });
    expect(call).toHaveBeenCalledTimes(3);
  });

  it('says why a failed run cannot be resumed', async ({ site }) => {
    const p = pipeline('p', (flow, input) => flow.step('s', input, throwing()));
    const [worker, client] = [await site.worker([p]), await site.client()];
    const { runId } = await runError(worker.run(p, null));
    await worker.close();
    await expect(client.resume(runId)).rejects.toThrow(
      `No worker has the pipeline 'p', so run ${runId} was not resumed.`,
    );
    await client.deadLetters.discard({ run: runId });
    await expect(client.resume(runId)).rejects.toThrow('the dead letters that would resume it were discarded');
  });

  it('refuses to replay the letters of a paused run', async ({ site }) => {
    const p = pipeline('p', (flow, input) =>
      flow.step('b', flow.step('a', input, throwing(), { onError: 'deadLetter' }), throwing(), retry.fixed(1, anHour)),
    );
    const worker = await site.worker([p]);
    const id = await worker.submit(p, null);
    await waitingToRetry(worker, id, 'p/b');
    await worker.pause(id);
    await expect(worker.deadLetters.replay({ run: id })).rejects.toThrow(
      `Run ${id} is paused, so it cannot be replayed.`,
    );
  });
});

onBothEngines('a worker that closes', (it) => {
  it.for([
    ['all its chunks have a slot', {}],
    ['chunks wait for a slot', { concurrency: 2 }],
  ] as const)('commits the calls under way, and leaves the other rows: %s', async ([, options], { site }) => {
    const call = vi.fn((row: number) => sleep(100, row));
    const p = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.map('m', rows, call, { concurrency: 4, chunkSize: 500 }),
    );
    const first = await site.worker([p], { drainMs: anHour, ...options });

    const id = await first.submit(p, upTo(2000));
    await eventually(() => expect(call).toHaveBeenCalled());
    await first.close();
    expect(call.mock.calls.length).toBeLessThan(500);
    call.mockImplementation((row) => Promise.resolve(row));
    await (await site.worker([p])).result(id);
    expect(ascending(given(call))).toEqual(upTo(2000));
  });
});

onBothEngines('ownRunsOnly', (it) => {
  it("works on its own runs and their children, and leaves another's in the queue", async ({ site }) => {
    const call = vi.fn(same<string>);
    const child = pipeline('child', (flow, input: Ref<string>) => flow.step('s', input, call));
    const p = pipeline('p', (flow, input: Ref<string>) => flow.call('c', child, input, { async: true }));
    const client = await site.client();
    const others = [await client.submit(p, 'other'), await client.submit(child, 'other child')];
    const own = await site.worker([p, child], { ownRunsOnly: true });
    await client.result((await own.run(p, 'own')).value);
    await own.idle();
    expect(given(call)).toEqual(['own']);
    for (const id of others) expect((await client.inspect(id)).status).toBe('pending');
    expect((await own.result(others[1] as string)).value).toBe('other child');
  });
});
