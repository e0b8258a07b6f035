import { pipeline, retry, statecharts, type Overview, type Ref } from 'spillway';
import { expect, it as unit } from 'vitest';
import { collect, eventually, fail, fault, gate, hanging, refusing, same, upTo } from '../conformance/helpers.ts';
import { onBothEngines } from '../support/harness.ts';

const total = ({ activity }: Overview, status: 'succeeded' | 'degraded' | 'failed') =>
  activity.reduce((sum, step) => sum + step[status], 0);

const parts = pipeline('parts', (flow, rows: Ref<number[]>) =>
  flow.partition('rank', rows, (some, ctx) => (ctx.revision > 1 ? some : refusing(2)(some)), {
    ...retry.fixed(1, 1),
    retryOn: [() => true],
    size: 1,
    ignoreFailures: true,
  }),
);

unit('gives each kind of actor its statechart', () => {
  expect(statecharts.run).toMatchObject({ id: 'run', initial: 'pending' });
  expect(statecharts.step.states).toContainEqual({ name: 'failed', isFinal: true });
  expect(statecharts.timein.transitions).toContainEqual({
    from: 'tryingPrimary',
    event: 'time.expired',
    to: 'fallingBack',
  });
});

onBothEngines('what a process without the code can see', (it) => {
  it('describes each pipeline as the latest worker has it', async ({ site }) => {
    await (await site.worker([pipeline('p', (flow, n: Ref<number>) => flow.step('old', n, same))])).close();
    const p = pipeline('p', (flow, rows: Ref<number[]>) => {
      const box = flow.timein('box', 50, {
        primary: (inner) => inner.step('model', rows, same, { pool: 'gpu' }),
        fallback: (inner) => inner.step('cache', rows, same),
      });
      return flow.call('then', parts, box);
    });
    await (await site.worker([p])).close();

    const [own, callee] = await (await site.client()).pipelines();
    expect(callee?.name).toBe('parts');
    expect(own?.nodes).toEqual([
      { key: 'p/box', name: 'box', kind: 'timein', reads: [] },
      {
        key: 'p/box/model',
        name: 'model',
        kind: 'step',
        container: 'p/box',
        side: 'primary',
        reads: ['p'],
        pool: 'gpu',
      },
      { key: 'p/box/cache', name: 'cache', kind: 'step', container: 'p/box', side: 'fallback', reads: ['p'] },
      { key: 'p/then', name: 'then', kind: 'call', reads: ['p/box'], callee: 'parts' },
    ]);
  });

  it("tells an actor's attempts over all revisions", async ({ site }) => {
    const { id } = await site.run(parts, [1, 2, 3]);
    const client = await site.client();
    await client.deadLetters.replay({ run: id });

    const { revisions, events } = await client.timeline(id, { path: 'parts/rank/1' });
    expect(revisions).toMatchObject([
      { revision: 1, status: 'degraded', letters: 0, endedAt: expect.any(Number) },
      { revision: 2, status: 'succeeded', letters: 1 },
    ]);
    const lasting = events.filter(({ state }) => state !== 'running');
    expect(lasting.map((one) => `${one.revision}.${one.attempt} ${one.state}${one.failure ? '!' : ''}`)).toEqual([
      '1.1 queued',
      '1.1 waiting!',
      '1.2 queued',
      '1.2 failed!',
      '2.1 queued',
      '2.1 succeeded',
    ]);
  });

  it('cuts a long timeline down to the nodes and the parts that had trouble', async ({ site }) => {
    const { id } = await site.run(parts, upTo(60).reverse());
    const { events, leftOut } = await (await site.client()).timeline(id, { limit: 20 });
    expect(events.length).toBeLessThanOrEqual(20);
    expect(leftOut).toBeGreaterThan(100);
    expect(events.filter(({ state }) => /failed|degraded/.test(state)).map(({ path }) => path)).toEqual([
      'parts/rank/58',
      'parts/rank',
      'parts',
    ]);
  });

  it('adds up the runs of all workers, durable or not', async ({ site }) => {
    const [one, other] = [await site.worker([parts]), await site.worker([parts])];
    await Promise.all([one.run(parts, [1]), one.run(parts, [1, 2]), other.run(parts, [1, 2], { durable: false })]);
    await one.close();

    const client = await site.client();
    const overview = await eventually(async () => {
      const seen = await client.overview();
      expect([total(seen, 'succeeded'), total(seen, 'degraded'), seen.openLetters]).toEqual([1, 2, 1]);
      return seen;
    });
    expect([overview.stepMs, overview.activity.length]).toEqual([5000, 180]);
    expect(overview.activity[0]).toEqual({
      at: expect.any(Number),
      succeeded: 0,
      degraded: 0,
      failed: 0,
      cancelled: 0,
    });
    expect(overview.activity.find((step) => step.degraded > 0)?.p99Ms).toBeGreaterThan(0);
  });

  it('shows the tasks that wait, and the batches that nobody has taken', async ({ site }) => {
    const stuck = pipeline('stuck', (flow, rows: Ref<number[]>) =>
      flow.partition('a', rows, hanging().handler, { size: 1, pool: 'gpu' }),
    );
    await (await site.worker([parts])).close();
    const worker = await site.worker([stuck], { pools: ['gpu'], concurrency: 2 });
    await worker.submit(stuck, upTo(5));
    for (const key of ['a', 'b']) await worker.submit(parts, [1], { key });

    await eventually(async () => {
      expect((await worker.overview()).pools).toContainEqual({ pool: 'gpu', waiting: 3, running: 2 });
    });
    const text = await (await site.client()).metrics({ cluster: true });
    expect(text).toContain('spillway_pool_waiting_tasks{pool="gpu"} 3\n');
    expect(text).toContain('spillway_queued_batches{pipeline="parts"} 2\n');
    expect(text).toContain('spillway_queued_batches{pipeline="stuck"} 0\n');
  });

  it('counts runs, retries and losses for Prometheus, with * for numbers', async ({ site }) => {
    const worker = await site.worker([parts]);
    await worker.run(parts, [1, 2]);
    await worker.run(parts, [2, 1, 2], { durable: false });

    expect((await worker.metrics({ cluster: true })).split('\n')).toEqual(
      expect.arrayContaining([
        'spillway_runs_total{pipeline="parts",status="degraded"} 2',
        'spillway_runs_total{pipeline="parts",status="failed"} 0',
        '# TYPE spillway_run_duration_seconds histogram',
        'spillway_run_duration_seconds_bucket{pipeline="parts",le="1000"} 2',
        'spillway_run_duration_seconds_bucket{pipeline="parts",le="+Inf"} 2',
        'spillway_retries_total{pipeline="parts",path="parts/rank/*"} 3',
        'spillway_losses_total{pipeline="parts",path="parts/rank/*",kind="partition"} 3',
        'spillway_open_letters 1',
      ]),
    );
    expect(await worker.metrics()).not.toContain('open_letters');
  });

  it('keeps counts and groups true as letters are closed', async ({ site }) => {
    const [worker, client] = [await site.worker([parts]), await site.client()];
    const runs = await Promise.all([[1, 2, 2], [2, 1], [2]].map((rows) => worker.submit(parts, rows)));
    await Promise.allSettled(runs.map((id) => client.result(id)));
    await worker.idle();
    const counts = async (filter = {}) => (await client.deadLetters.groups(filter)).map((one) => [one.count, one.runs]);
    const open = (count: number) => eventually(async () => expect((await client.overview()).openLetters).toBe(count));

    expect(await counts()).toEqual([[4, 3]]);
    expect(await counts({ path: 'rank/0' })).toEqual([[2, 2]]);
    expect(await counts({ status: 'failed' })).toEqual([[1, 1]]);
    expect(await counts({ since: Date.now() + 60_000 })).toEqual([]);
    await open(4);
    await client.deadLetters.discard({ run: runs[0] });
    expect(await counts()).toEqual([[2, 2]]);
    await open(2);
    await client.deadLetters.replay({ status: 'failed' });
    expect(await counts()).toEqual([[1, 1]]);
    await client.deadLetters.replay({});
    expect(await counts()).toEqual([]);
    await open(0);
  });

  it('counts the letters of a run that is still going', async ({ site }) => {
    const p = pipeline('p', (flow, n: Ref<number>) => {
      const lose = (name: string, input: Ref<unknown>) =>
        flow.step(name, input, () => fail(fault('logic')), { onError: 'deadLetter' });
      return flow.step('c', lose('b', lose('a', n)), hanging().handler);
    });
    await (await site.worker([p])).submit(p, 1);
    const client = await site.client();
    await eventually(async () => expect((await client.overview()).openLetters).toBe(2));
    expect(await client.deadLetters.groups({ status: 'running' })).toHaveLength(2);
  });

  it('watches a run without making anew the views of the actors that have not changed', async ({ site }) => {
    const held = gate();
    const p = pipeline('p', (flow, n: Ref<number>) => flow.step('b', flow.step('a', n, same), () => held.opened));
    const client = await site.client();
    const id = await (await site.worker([p])).submit(p, 1);
    await eventually(async () => expect((await client.inspect(id)).children).toHaveLength(2));

    const views = client.watch(id)[Symbol.asyncIterator]();
    const first = (await views.next()).value;
    held.open();
    const last = (await collect({ [Symbol.asyncIterator]: () => views })).at(-1);
    expect(last?.children[1]?.state).toBe('succeeded');
    expect(last?.children[0]).toBe(first.children[0]);
  });

  it('removes its summaries by retention', async ({ site }) => {
    const worker = await site.worker([parts], { retention: { maxAgeMs: 400 } });
    await worker.run(parts, [1, 2], { durable: false });
    await Promise.all([worker.overview(), worker.losses()]);
    await eventually(async () =>
      expect([total(await worker.overview(), 'degraded'), await worker.losses()]).toEqual([0, []]),
    );
  });

  it('is ready until it closes, and refuses bad options', async ({ site }) => {
    const client = await site.client();
    await client.ready();
    await expect(client.overview({ windowMs: 1e9 })).rejects.toThrow('activity is kept for a day');
    await expect(client.timeline('nope-0')).rejects.toThrow("There is no run 'nope-0'");
    const closing = client.close();
    await expect(client.ready()).rejects.toThrow('The runtime is closed');
    await closing;
  });
});
