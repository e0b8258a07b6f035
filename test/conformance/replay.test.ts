import { pipeline, retry, UsageError, type Context, type Flow, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';
import {
  aMoment,
  ascending,
  eventually,
  fail,
  fault,
  gate,
  given,
  hanging,
  lost,
  Outage,
  refusing,
  refusingRow,
  same,
  throwing,
  upTo,
} from './helpers.ts';

type Rows = Ref<number[]>;

const holding = (check: (row: number, ctx: Context) => number | Promise<number>) =>
  pipeline('p', (flow, rows: Rows) => flow.map('m', rows, check, { onError: 'deadLetter', chunkSize: 3 }));

onBothEngines('Replay', (it) => {
  it('D3: cancelling a replay stops only that replay, and the next one finishes the run', async ({ site }) => {
    const stuck = hanging();
    const paid = vi.fn((n: number, ctx: Context) => (ctx.revision === 1 ? fail(fault('network')) : n + 1));
    const p = pipeline('p', (flow, n: Ref<number>) =>
      flow.step('last', flow.step('paid', n, paid), (value, ctx) =>
        ctx.revision === 2 ? stuck.handler(value, ctx) : value,
      ),
    );
    const { runId } = await site.fail(p, 1);
    const client = await site.client();
    const replayed = client.deadLetters.replay({ run: runId });
    await stuck.started;

    await client.cancel(runId);

    expect(await replayed).toMatchObject([{ status: 'cancelled', revision: 2 }]);
    expect(await client.deadLetters.replay({ run: runId })).toMatchObject([
      { status: 'succeeded', revision: 3, value: 2 },
    ]);
    expect([paid.mock.calls.length, await site.letters()]).toEqual([2, []]);
  });

  it('D3: a failed run resumes as a new revision, and what had finished is not run again', async ({ site }) => {
    const outage = new Outage();
    const calls: string[] = [];
    const note = (n: number, ctx: Context): number => (calls.push(`${ctx.path} in ${ctx.revision}`), n + 1);
    const p = pipeline('p', (flow, n: Ref<number>) => {
      const flaky = flow.step('flaky', flow.step('before', n, note), (value) => outage.pass(value));
      return { after: flow.step('after', flaky, note), aside: flow.step('aside', n, note) };
    });
    const { runId } = await site.fail(p, 1);
    const [letter] = await site.letters();
    const client = await site.client();
    outage.end();

    const outcomes = await client.deadLetters.replay([letter?.id ?? '']);

    const healed = { id: runId, status: 'succeeded', revision: 2, value: { after: 3, aside: 2 }, losses: [] };
    expect(outcomes).toMatchObject([healed]);
    expect(await client.result(runId)).toMatchObject(healed);
    expect(calls.sort()).toEqual(['p/after in 2', 'p/aside in 1', 'p/before in 1']);
    expect((await client.deadLetters.get(letter?.id ?? '')).state).toBe('replayed');
    expect(await site.letters()).toEqual([]);
  });

  it('D3: a map that failed a run resumes, and no finished row is called again', async ({ site }) => {
    const outage = new Outage();
    const done: number[] = [];
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.map('m', rows, (n) => (outage.pass(n, n === 4), done.push(n), n), { chunkSize: 3, concurrency: 1 }),
    );
    const runtime = await site.worker([p]);
    const { runId } = await runError(runtime.run(p, upTo(8)));
    outage.end();

    expect(await runtime.deadLetters.replay({ run: runId })).toMatchObject([
      { status: 'succeeded', value: [1, 2, 3, 4, 5, 6, 7, 8] },
    ]);
    expect(ascending(done)).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
  });

  it('D3: a run that failed by its deadline resumes with none', async ({ site }) => {
    const first = hanging();
    const p = pipeline('p', (flow, input: Ref<null>) =>
      flow.step('a', input, (_, ctx) => (ctx.revision === 1 ? first.handler(_, ctx) : ctx.remainingMs)),
    );
    const runtime = await site.worker([p]);
    const { runId } = await runError(runtime.run(p, null, { deadlineMs: 50 }));

    expect(await runtime.deadLetters.replay({ run: runId })).toMatchObject([{ status: 'succeeded', value: Infinity }]);
    expect(await site.letters()).toEqual([]);
  });

  it('D3: rows, partitions, keys and branches heal back into their places', async ({ site }) => {
    const outage = new Outage();
    const p = pipeline('p', (flow, rows: Rows) => ({
      rows: flow.map('rows', rows, (n) => outage.pass(n, n !== 2), { onError: 'deadLetter' }),
      parts: flow.partition('parts', rows, (part) => outage.pass(part, part[0] === 2), {
        size: 1,
        ignoreFailures: true,
      }),
      keys: flow.join(
        'keys',
        flow.map('keyed', rows, (id) => ({ id })),
        (id) => outage.pass(-id, id === 1),
        { on: 'id', as: 'match', type: 'inner' },
      ),
      merged: flow.union('merged', [flow.step('branch', rows, () => outage.pass([8, 9])), rows]),
      step: flow.step('step', rows, () => outage.pass('back'), { onError: 'deadLetter' }),
    }));
    const runtime = await site.worker([p]);
    const { id } = await runtime.run(p, [1, 2, 3]);
    outage.end();

    const [healed] = await runtime.deadLetters.replay({ run: id });

    expect(healed).toMatchObject({ status: 'succeeded', losses: [] });
    expect(healed?.value).toEqual({
      rows: [1, 2, 3],
      parts: [1, 2, 3],
      keys: [
        { id: 1, match: -1 },
        { id: 2, match: -2 },
        { id: 3, match: -3 },
      ],
      merged: [8, 1, 9, 2, 3],
      step: 'back',
    });
  });

  it('D3: a partition node that had too few survivors resumes once enough are replayed', async ({ site }) => {
    const outage = new Outage();
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.partition('parts', rows, (part) => outage.pass(part), { size: 1, ignoreFailures: true }),
    );
    const runtime = await site.worker([p]);
    await runError(runtime.run(p, [1, 2]));
    outage.end();

    expect(await runtime.deadLetters.replay({ path: 'parts/1' })).toMatchObject([{ status: 'degraded', value: [2] }]);
    expect(await site.letters()).toMatchObject([{ path: 'p/parts/0' }]);
  });

  it('D3: a letter inside a primary that had won heals there', async ({ site }) => {
    const outage = new Outage();
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.timein('box', 10_000, {
        primary: (f) =>
          f.map('m', rows, (n, ctx) => outage.pass(n === 2 ? ctx.remainingMs : n, n === 2), { onError: 'deadLetter' }),
        fallback: () => rows,
      }),
    );
    const runtime = await site.worker([p]);
    const { id } = await runtime.run(p, [1, 2, 3]);
    outage.end();

    expect(await runtime.deadLetters.replay({ run: id })).toMatchObject([
      { status: 'succeeded', value: [1, Infinity, 3] },
    ]);
  });

  it('D3: replaying one letter leaves the others, and their losses', async ({ site }) => {
    const outage = new Outage();
    const runtime = await site.worker([holding((n) => outage.pass(n, n < 3))]);
    await runtime.run('p', [1, 2, 3]);
    const [first, second] = await site.letters();
    outage.end();

    const outcomes = await runtime.deadLetters.replay(second?.id ?? '');

    expect(outcomes).toMatchObject([
      { status: 'degraded', value: [2, 3], losses: [{ count: 1, deadLetterIds: [first?.id] }] },
    ]);
    expect(await site.letters()).toMatchObject([{ input: 1 }]);
  });

  it.for([
    ['step', [1, 20, 3], (flow, rows) => flow.step('a', rows, refusing(2))],
    ['row', 20, (flow, rows) => flow.map('a', rows, refusingRow(2), { onError: 'deadLetter' })],
    ['partition', [20], (flow, rows) => flow.partition('a', rows, refusing(2), { size: 1, ignoreFailures: true })],
  ] satisfies [string, unknown, (flow: Flow, rows: Rows) => Rows][])(
    'D3: the edited input of a %s reaches everything downstream',
    async ([, input, body], { site }) => {
      const runtime = await site.worker([
        pipeline('p', (flow, rows: Rows) => flow.map('negate', body(flow, rows), (n) => -n)),
      ]);
      const id = await runtime.submit('p', [1, 2, 3]);
      await Promise.allSettled([runtime.result(id)]);

      expect(await runtime.deadLetters.replay({ run: id }, { input })).toMatchObject([
        { status: 'succeeded', value: [-1, -20, -3] },
      ]);
    },
  );

  it("D3: new params are laid over the run's for what runs from then on", async ({ site }) => {
    const p = holding((n, ctx) =>
      n > ctx.get('limit', 0) ? fail(fault('invalidData')) : n * ctx.get('factor', 1) + ctx.get('limit', 0),
    );
    const runtime = await site.worker([p]);
    const { id } = await runtime.run(p, [1, 2], { params: { limit: 1, factor: 100 } });

    expect(await runtime.deadLetters.replay({ run: id }, { params: { limit: 5 } })).toMatchObject([
      { value: [101, 205] },
    ]);
  });

  it('D3: a replay can ask for the workers of one version', async ({ site }) => {
    const old = await site.worker([holding(refusingRow(...upTo(12)))], { version: 'v1' });
    const { id } = await old.run('p', upTo(12));
    await site.worker([holding(same)], { version: 'v2' });

    expect(await old.deadLetters.replay({ run: id }, { version: 'v2' })).toMatchObject([{ status: 'succeeded' }]);
    expect(await site.letters()).toEqual([]);
  });

  it.for([
    ['step', (flow, name, rows, send) => flow.step(name, rows, (all) => all.map(send))],
    ['map', (flow, name, rows, send) => flow.map(name, rows, send)],
    [
      'container',
      (flow, name, rows, send) =>
        flow.timein(name, 0, { primary: (f) => f.map('send', rows, send), fallback: () => rows }),
    ],
  ] satisfies [string, (flow: Flow, name: string, rows: Rows, send: (n: number) => number) => Rows][])(
    'D3: a %s that was renamed is repeated only when asked',
    async ([, sending], { site }) => {
      const sent: number[] = [];
      const send = (n: number) => (sent.push(n), n);
      const release = (name: string, ...bad: number[]) =>
        pipeline('p', (flow, rows: Rows) =>
          flow.map('m', sending(flow, name, rows, send), refusingRow(...bad), { onError: 'deadLetter' }),
        );
      const old = await site.worker([release('old', 2)]);
      const { id } = await old.run('p', [1, 2]);
      await old.close();
      const { deadLetters } = await site.worker([release('new')]);

      await expect(deadLetters.replay({ run: id })).rejects.toThrow('would run p/new again');
      expect(sent).toHaveLength(2);
      expect(await deadLetters.replay({ run: id }, { rerunSteps: true })).toMatchObject([{ value: [1, 2] }]);
      expect(sent).toHaveLength(4);
    },
  );

  it('D3: a step that was added, or put in place of one that failed, runs in a replay', async ({ site }) => {
    const old = await site.worker([
      pipeline('p', (flow, n: Ref<number>) => flow.step('broken', flow.step('first', n, same), refusingRow(1))),
    ]);
    const id = await old.submit('p', 1);
    await Promise.allSettled([old.result(id)]);
    await old.close();
    const { deadLetters } = await site.worker([
      pipeline('p', (flow, n: Ref<number>) => flow.step('mended', flow.step('first', n, same), same)),
    ]);

    expect(await deadLetters.replay({ run: id })).toMatchObject([{ status: 'succeeded', value: 1 }]);
  });

  it('D3: a cancelled run is not replayed', async ({ site }) => {
    const next = hanging();
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.step('next', flow.map('m', rows, refusingRow(1), { onError: 'deadLetter' }), next.handler),
    );
    const runtime = await site.worker([p]);
    const id = await runtime.submit(p, [1, 2]);
    await next.started;
    const ids = await eventually(async () => {
      const letters = await site.letters();
      expect(letters).toHaveLength(1);
      return letters.map((letter) => letter.id);
    });
    await runtime.cancel(id);

    const replay = runtime.deadLetters.replay(ids);

    await expect(replay).rejects.toThrow(UsageError);
    await expect(replay).rejects.toThrow(/cancelled/);
  });

  it("D6: a step's replay that fails keeps the letter, with a longer history", async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.step('a', rows, (_, ctx) => fail(fault('network', `revision ${ctx.revision}`)), retry.fixed(1, 1)),
    );
    const runtime = await site.worker([p]);
    await runError(runtime.run(p, [1]));
    const [before] = await site.letters();

    const outcomes = await runtime.deadLetters.replay({ pipeline: 'p' });

    const letters = await site.letters();
    expect(outcomes).toMatchObject([{ status: 'failed', revision: 2, failure: { message: 'revision 2' } }]);
    expect(letters).toMatchObject([{ id: before?.id, state: 'open' }]);
    expect(letters[0]?.failures.map(({ message }) => message)).toEqual([
      'revision 1',
      'revision 1',
      'revision 2',
      'revision 2',
    ]);
  });

  it("D6: a row's replay that fails keeps the letter and the loss", async ({ site }) => {
    const runtime = await site.worker([holding(refusingRow(2))]);
    const { id } = await runtime.run('p', [1, 2]);
    const [before] = await site.letters();

    const [outcome = { losses: [] }] = await runtime.deadLetters.replay({ run: id });

    expect(outcome).toMatchObject({ status: 'degraded', value: [1] });
    expect(lost(outcome)).toEqual(['p/m deadLetter 1']);
    expect(await site.letters()).toMatchObject([
      { id: before?.id, failures: [{ message: 'bad 2' }, { message: 'bad 2' }] },
    ]);
  });

  it('D6: replaying a letter twice runs its unit once', async ({ site }) => {
    const check = vi.fn((n: number, ctx: Context) => (ctx.revision === 1 ? fail(fault('network')) : n));
    const runtime = await site.worker([holding(check)]);
    const { id, losses } = await runtime.run('p', [1]);
    const ids = losses[0]?.deadLetterIds ?? [];

    await runtime.deadLetters.replay(ids);
    await runtime.deadLetters.replay(ids);

    expect(given(check)).toEqual([1, 1]);
    expect((await runtime.result(id)).revision).toBe(2);
  });

  it('D6: replaying from two places at once runs the unit once', async ({ site }) => {
    const [started, release] = [gate(), gate()];
    const check = vi.fn((n: number, ctx: Context) =>
      ctx.revision === 1 ? fail(fault('network')) : (started.open(), release.opened.then(() => n)),
    );
    const { id, losses } = await site.run(holding(check), [1]);
    const clients = [await site.client(), await site.client()];

    const replays = Promise.all(clients.map((client) => client.deadLetters.replay(losses[0]?.deadLetterIds ?? [])));
    await started.opened.then(aMoment);
    release.open();
    await replays;

    expect(given(check)).toEqual([1, 1]);
    expect(await clients[0]?.result(id)).toMatchObject({ status: 'succeeded', revision: 2 });
  });

  it('D6: letters replayed together make one revision of each of their runs', async ({ site }) => {
    const outage = new Outage();
    const runtime = await site.worker([holding((n) => outage.pass(n))]);
    await Promise.all([runtime.run('p', upTo(7)), runtime.run('p', upTo(5))]);
    outage.end();

    const outcomes = await runtime.deadLetters.replay((await site.letters()).map(({ id }) => id));

    expect(outcomes).toMatchObject([
      { status: 'succeeded', revision: 2 },
      { status: 'succeeded', revision: 2 },
    ]);
  });

  it('D6: a replay whose filter matches nothing does nothing', async ({ site }) => {
    const handler = vi.fn(throwing());
    const runtime = await site.worker([pipeline('p', (flow, rows: Rows) => flow.step('a', rows, handler))]);
    await runError(runtime.run('p', [1]));

    expect(await runtime.deadLetters.replay({ kind: 'notFound' })).toEqual([]);
    expect(handler).toHaveBeenCalledTimes(1);
  });
});
