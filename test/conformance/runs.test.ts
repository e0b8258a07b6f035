import { pipeline, retry, type Context, type Flow, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';
import {
  actorAt,
  aMoment,
  anHour,
  ascending,
  eventually,
  fail,
  fault,
  gate,
  given,
  hang,
  hanging,
  lost,
  refusing,
  same,
  statesOf,
  throwing,
  upTo,
  waitingToRetry,
} from './helpers.ts';

type Rows = Ref<number[]>;
type Work<T> = (value: T, ctx: Context) => T | Promise<T>;

const single = (work: Work<number>) => pipeline('p', (flow, n: Ref<number>) => flow.step('a', n, work));

onBothEngines('Runs', (it) => {
  it('R1: a run that is submitted with no worker ends once one comes, though the submitter has gone', async ({
    site,
  }) => {
    const client = await site.client();
    const id = await client.submit(single(same), 7);
    await client.close();

    const worker = await site.worker([single(same)]);

    expect((await worker.result(id)).value).toBe(7);
  });

  it('R1: a takeover keeps finished nodes and partitions, and repeats the rest with the same key and attempt', async ({
    site,
  }) => {
    const stuck = hanging();
    const [before, calls] = [vi.fn(same<number[]>), [] as { row: number | undefined; key: string; attempt: number }[]];
    const build = (work: Work<number[]>) =>
      pipeline('p', (flow, rows: Rows) =>
        flow.partition(
          'parts',
          flow.step('before', rows, before),
          (part, ctx) => (calls.push({ row: part[0], key: ctx.idempotencyKey, attempt: ctx.attempt }), work(part, ctx)),
          { size: 1 },
        ),
      );
    const old = await site.worker([build((part, ctx) => (part[0] === 2 ? stuck.handler(part, ctx) : part))]);
    const id = await old.submit('p', [1, 2]);
    await stuck.started;
    await eventually(async () => expect(await statesOf(old, id)).toMatchObject({ 'p/parts/0': 'succeeded' }));
    await old.close();

    const heir = await site.worker([build(same)]);

    expect(await heir.result(id)).toMatchObject({ status: 'succeeded', value: [1, 2] });
    expect(before).toHaveBeenCalledTimes(1);
    expect(calls).toHaveLength(3);
    expect(calls[2]).toEqual(calls.find(({ row }) => row === 2));
  });

  it('ends a wait for a result when its signal aborts, and neither the run nor another wait', async ({ site }) => {
    const release = gate();
    const runtime = await site.worker([single((n: number) => release.opened.then(() => n))]);
    const id = await runtime.submit('p', 7);
    const impatience = new AbortController();
    const [impatient, patient] = [runtime.result(id, { signal: impatience.signal }), runtime.result(id)];

    impatience.abort(new Error('Enough.'));

    await expect(impatient).rejects.toThrow('Enough.');
    await expect(runtime.result(id, { signal: impatience.signal })).rejects.toThrow('Enough.');
    release.open();
    expect((await patient).value).toBe(7);
  });

  it('R1: closing lets a running handler finish, and keeps its result', async ({ site }) => {
    const [started, release] = [gate(), gate()];
    const work = vi.fn((n: number) => (started.open(), release.opened.then(() => n)));
    const old = await site.worker([single(work)], { drainMs: 20_000 });
    const id = await old.submit('p', 7);
    await started.opened;

    const closed = old.close();
    await aMoment();
    release.open();
    await closed;

    expect((await (await site.worker([single(work)])).result(id)).value).toBe(7);
    expect(work).toHaveBeenCalledTimes(1);
  });

  it('R1: many runs on two workers each get their own result, with one call each', async ({ site }) => {
    const work = vi.fn((n: number) => -n);
    await Promise.all([site.worker([single(work)]), site.worker([single(work)])]);
    const client = await site.client();

    const results = await Promise.all(upTo(200).map((n) => client.run('p', n)));

    expect(results.map(({ value }) => value)).toEqual(upTo(200).map((n) => -n));
    expect(ascending(given(work))).toEqual(upTo(200));
  });

  it.for([
    ['step', (flow, rows, work) => flow.step('a', rows, work, retry.fixed(1, 1))],
    ['row', (flow, rows, work) => flow.map('a', rows, work, retry.fixed(1, 1))],
    ['partition', (flow, rows, work) => flow.partition('a', rows, work, { size: 1, ...retry.fixed(1, 1) })],
  ] satisfies [string, (flow: Flow, rows: Rows, work: (_: unknown, ctx: Context) => never) => Ref][])(
    "R1: a %s's idempotency key is the same across retries and replays, but for one with freshKeys",
    async ([, body], { site }) => {
      const keys: string[] = [];
      const runtime = await site.worker([
        pipeline('p', (flow, rows: Rows) =>
          body(flow, rows, (_, ctx) => (keys.push(ctx.idempotencyKey), fail(fault('network')))),
        ),
      ]);
      const { runId } = await runError(runtime.run('p', [1]));

      await runtime.deadLetters.replay({ run: runId });
      await runtime.deadLetters.replay({ run: runId }, { freshKeys: true });
      await runtime.deadLetters.replay({ run: runId });

      expect(keys.map((key) => keys.indexOf(key))).toEqual([0, 0, 0, 0, 4, 4, 4, 4]);
    },
  );

  it('R1: idempotency keys differ by run, path, round, partition and row, also for equal rows', async ({ site }) => {
    const keys = new Set<string>();
    const note = <T>(value: T, ctx: Context): T => (keys.add(ctx.idempotencyKey), value);
    const p = pipeline('p', (flow, rows: Rows) => ({
      a: flow.step('a', rows, note),
      b: flow.step('b', rows, note),
      rounds: flow.loop('loop', rows, (f, state) => ({ next: f.step('a', state, note<number[]>) }), { times: 2 }).state,
      parts: flow.partition('parts', rows, note<number[]>, { size: 1 }),
      rows: flow.map('rows', rows, note, { chunkSize: 2 }),
    }));
    const runtime = await site.worker([p]);

    await Promise.all([runtime.run(p, [1, 1, 1]), runtime.run(p, [1, 1, 1])]);

    expect(keys.size).toBe(20);
  });

  it('R1: an idempotency key changes with the input', async ({ site }) => {
    const keys = new Set<string>();
    const runtime = await site.worker([single((_, ctx) => (keys.add(ctx.idempotencyKey), fail(fault('network'))))]);
    const { runId } = await runError(runtime.run('p', 1));

    await runtime.deadLetters.replay({ run: runId }, { input: 2 });

    expect(keys.size).toBe(2);
  });

  it('R3: the same key gives the same run, from any runtime, at once or later', async ({ site }) => {
    const work = vi.fn(same<number>);
    const [worker, client] = [await site.worker([single(work)]), await site.client()];

    const ids = await Promise.all(
      [worker, client, worker].map((runtime) => runtime.submit('p', 1, { key: 'order 7/é.*' })),
    );
    await worker.result(ids[0] ?? '');
    const later = await client.run('p', 2, { key: 'order 7/é.*' });

    expect(ids).toEqual([later.id, later.id, later.id]);
    expect(later.value).toBe(1);
    expect(work).toHaveBeenCalledTimes(1);
  });

  it('R3: another key, or another pipeline, gives another run', async ({ site }) => {
    const runtime = await site.worker([single(same), pipeline('q', (_, n: Ref<number>) => n)]);

    const results = [
      await runtime.run('p', 1, { key: 'a' }),
      await runtime.run('p', 2, { key: 'b' }),
      await runtime.run('q', 3, { key: 'a' }),
    ];

    expect(results.map(({ value }) => value)).toEqual([1, 2, 3]);
  });

  it('R3: the key of a failed run gives its failure again', async ({ site }) => {
    const runtime = await site.worker([single(() => fail(fault('network')))]);

    const first = await runError(runtime.run('p', 1, { key: 'a' }));

    expect((await runError(runtime.run('p', 1, { key: 'a' }))).runId).toBe(first.runId);
  });

  it('R5: a retry is due at the same time after a takeover, and keeps its attempt', async ({ site }) => {
    const build = () =>
      pipeline('p', (flow, input: Ref<null>) =>
        flow.step(
          'a',
          input,
          (_, ctx) => (ctx.attempt === 1 ? fail(fault('network')) : Date.now()),
          retry.fixed(1, 700),
        ),
      );
    const old = await site.worker([build()]);
    const id = await old.submit('p', null);
    const failedAt = await eventually(
      async () => (await actorAt(old, id, 'p/a'))?.failure?.at ?? fail(new Error('Not yet.')),
    );
    await old.close();

    const heir = await site.worker([build()]);

    expect((await heir.result<number>(id)).value - failedAt).toBeGreaterThanOrEqual(700);
    expect(await actorAt(heir, id, 'p/a')).toMatchObject({ attempt: 2 });
  });

  it('R5: timers of 100 days neither fire early nor move in a takeover', async ({ site }) => {
    const days = 2400 * anHour;
    const [flaky, started] = [vi.fn(throwing()), vi.fn(hang)];
    const p = pipeline('p', (flow, rows: Rows) => ({
      retried: flow.step('retried', rows, flaky, retry.fixed(1, days)),
      boxed: flow.timein('box', days, {
        primary: (f) => f.step('a', rows, started, { timeoutMs: days, deadlineMs: days }),
        fallback: () => rows,
      }),
    }));
    const old = await site.worker([p]);
    const id = await old.submit(p, [1], { deadlineMs: 2 * days });
    const { timerAt, failedAt } = await waitingToRetry(old, id, 'p/retried');
    await eventually(() => expect(started).toHaveBeenCalledTimes(1));
    const boxEndsAt = (await actorAt(old, id, 'p/box'))?.timerAt;
    await old.close();

    const heir = await site.worker([p]);
    await eventually(() => expect(started).toHaveBeenCalledTimes(2));
    await aMoment();

    expect(timerAt - failedAt).toBeGreaterThanOrEqual(days);
    expect(boxEndsAt).toBeGreaterThan(failedAt);
    expect((await actorAt(heir, id, 'p/retried'))?.timerAt).toBe(timerAt);
    expect((await actorAt(heir, id, 'p/box'))?.timerAt).toBe(boxEndsAt);
    expect((await heir.inspect(id)).status).toBe('running');
    expect(flaky).toHaveBeenCalledTimes(1);
  });

  it('R5: a deadline that passed with no worker fails the run before anything starts', async ({ site }) => {
    const work = vi.fn(same<number>);
    const id = await (await site.client()).submit(single(work), 1, { deadlineMs: 10 });
    await aMoment();

    const worker = await site.worker([single(work)]);

    expect((await runError(worker.result(id))).failure.kind).toBe('deadline');
    expect(work).not.toHaveBeenCalled();
  });

  it.for(['worker', 'client'])(
    'R7: a run with durable: false from a %s has the same result, and stores nothing',
    async (from, { site }) => {
      const p = pipeline('p', (flow, rows: Rows) =>
        flow.partition('parts', rows, refusing(2), { size: 1, ignoreFailures: true, ...retry.fixed(1, 1) }),
      );
      const worker = await site.worker([p]);
      const runtime = from === 'worker' ? worker : await site.onlineCaller(worker);

      const result = await runtime.run(p, [1, 2, 3], { durable: false });

      expect(result).toMatchObject({
        status: 'degraded',
        value: [1, 3],
        losses: [{ failure: { attempt: 2 }, deadLetterIds: [] }],
      });
      expect(lost(result)).toEqual(['p/parts/1 partition 1']);
      expect((await runtime.runs()).items).toEqual([]);
      expect(await site.letters()).toEqual([]);
      await expect(runtime.inspect(result.id)).rejects.toMatchObject({ name: 'UsageError' });
    },
  );

  it('R7: its losses reach the totals', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => flow.map('m', rows, throwing(), { onError: 'ignore' }));
    const [worker, client] = [await site.worker([p]), await site.client()];

    await worker.run(p, [1, 2], { durable: false });
    await worker.run(p, [1]);

    await eventually(async () =>
      expect(await client.losses()).toMatchObject([
        { pipeline: 'p', path: 'p/m', kind: 'ignored', count: 3, runs: 2, message: 'down' },
      ]),
    );
  });

  it('R7: its caller gets an error when its supervisor goes away', async ({ site }) => {
    const work = hanging();
    const worker = await site.worker([single(work.handler)]);
    const caller = await site.onlineCaller(worker);
    const outcome = Promise.allSettled([caller.run('p', 1, { durable: false })]);
    await work.started;

    await worker.close();

    expect(await outcome).toMatchObject([{ status: 'rejected' }]);
  });

  it('R7: its caller gets an error that names the pipeline when no worker has it', async ({ site }) => {
    await expect((await site.client()).run(single(same), 1, { durable: false })).rejects.toThrow(/\bp\b/);
  });
});
