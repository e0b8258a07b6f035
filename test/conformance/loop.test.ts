import { param, pipeline, type Context, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';
import { given, hanging, Outage, same } from './helpers.ts';

type Double = (n: number, ctx: Context) => number | Promise<number>;

/** Doubles its input each round and emits it; exits with the negative of the first value that reaches `limit`. */
const doubling = (times: number | undefined, limit: number, double: Double = (n) => n * 2) =>
  pipeline('p', (flow, start: Ref<number>) =>
    flow.loop(
      'loop',
      start,
      (f, state) => {
        const next = f.step('double', state, double);
        return {
          next,
          emit: f.step('emit', next, (n) => [n]),
          exit: f.step('exit', next, (n) => (n >= limit ? [-n] : [])),
        };
      },
      { times },
    ),
  );

onBothEngines('Loop', (it) => {
  it('V1: the first round gets the input, and each later one the next of the round before', async ({ site }) => {
    const seen: string[] = [];

    await site.run(
      doubling(3, 99, (n, ctx) => (seen.push(`${ctx.path} ${n}`), n * 2)),
      1,
    );

    expect(seen).toEqual(['p/loop/1/double 1', 'p/loop/2/double 2', 'p/loop/3/double 4']);
  });

  it('V2: a loop ends after times rounds, if that comes before its exit', async ({ site }) => {
    expect((await site.run(doubling(3, 99), 1)).value).toEqual({ rows: [2, 4, 8], state: 8 });
  });

  it.for([10, 0, undefined])(
    'V2: a loop ends when exit has a row, and those rows come last (times: %s)',
    async (times, { site }) => {
      expect((await site.run(doubling(times, 4), 1)).value).toEqual({ rows: [2, 4, -4], state: 4 });
    },
  );

  it('V2: a loop ends when until is true', async ({ site }) => {
    const p = pipeline('p', (flow, start: Ref<number>) =>
      flow.loop('loop', start, (f, state) => {
        const next = f.step('add', state, (n) => n + 1);
        return { next, until: f.step('enough', next, (n) => n === 3) };
      }),
    );

    expect((await site.run(p, 0)).value).toEqual({ rows: [], state: 3 });
  });

  it('V2: times can be a param', async ({ site }) => {
    const p = pipeline(
      'p',
      (flow, start: Ref<number>) =>
        flow.loop('loop', start, (f, state) => ({ next: f.step('add', state, (n) => n + 1) }), {
          times: param('rounds'),
        }).state,
    );
    const runtime = await site.worker([p]);

    expect((await runtime.run(p, 0, { params: { rounds: 4 } })).value).toBe(4);
    expect((await runError(runtime.run(p, 0, { params: { rounds: 0 } }))).failure).toMatchObject({
      kind: 'definition',
      path: 'p/loop',
    });
  });

  it('V2: a takeover goes on from the round that was running', async ({ site }) => {
    const third = hanging();
    const old = await site.worker([doubling(4, 99, (n, ctx) => (n === 4 ? third.handler(n, ctx) : n * 2))]);
    const id = await old.submit('p', 1);
    await third.started;
    await old.close();
    const double = vi.fn((n: number) => n * 2);

    const heir = await site.worker([doubling(4, 99, double)]);

    expect((await heir.result(id)).value).toEqual({ rows: [2, 4, 8, 16], state: 16 });
    expect(given(double)).toEqual([4, 8]);
  });

  it('V2: a replay goes on from the round that failed', async ({ site }) => {
    const outage = new Outage();
    const double = vi.fn((n: number) => outage.pass(n * 2, n === 4));
    const runtime = await site.worker([doubling(4, 99, double)]);
    const { runId } = await runError(runtime.run('p', 1));
    outage.end();

    expect(await runtime.deadLetters.replay({ run: runId })).toMatchObject([
      { status: 'succeeded', value: { rows: [2, 4, 8, 16] } },
    ]);
    expect(given(double)).toEqual([1, 2, 4, 4, 8]);
  });

  it('V2: with no times, 100,000 rounds are an error that names the loop', async ({ site }) => {
    const p = pipeline(
      'p',
      (flow, done: Ref<boolean>) => flow.loop('spin', done, (_, state) => ({ next: state, until: state })).state,
    );

    const { failure, message } = await site.fail(p, false, { durable: false });

    expect(failure.path).toBe('p/spin');
    expect(message).toMatch(/p\/spin.*100,?000/);
  });

  it('V2: a loop inside a partition runs for each dataset', async ({ site }) => {
    const twice = pipeline(
      'twice',
      (flow, rows: Ref<number[]>) =>
        flow.loop('loop', rows, (f, state) => ({ next: f.map('grow', state, (n) => n * 10), emit: state }), {
          times: 2,
        }).rows,
    );
    const p = pipeline('p', (flow, rows: Ref<number[]>) => flow.partition('each', rows, twice, { size: 2 }));

    expect((await site.run(p, [1, 2, 3])).value).toEqual([1, 2, 10, 20, 3, 30]);
  });

  it('V3: raise fails with its code, and a message filled from the first row', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<{ id: number; who: string }[]>) =>
      flow.raise('stop', rows, { code: 'OVERDRAWN', message: '@{who} owes on @{id}' }),
    );

    const { failure } = await site.fail(p, [
      { id: 7, who: 'Ada' },
      { id: 8, who: 'Bo' },
    ]);

    expect(failure).toMatchObject({ kind: 'raised', code: 'OVERDRAWN', message: 'Ada owes on 7', path: 'p/stop' });
  });

  it('V3: raise lets a run with no rows go on', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.step('next', flow.raise('stop', rows, { code: 1, message: '@{nothing}' }), same),
    );

    expect(await site.run(p, [])).toMatchObject({ status: 'succeeded', value: [] });
  });

  it('V3: an unknown column in the message is an error that no capture takes', async ({ site }) => {
    const p = pipeline(
      'p',
      (flow, rows: Ref<{ id: number }[]>) =>
        flow.capture('guard', (f) => f.raise('stop', rows, { code: 1, message: '@{nope}' })).errors,
    );

    const { failure } = await site.fail(p, [{ id: 1 }]);

    expect(failure.kind).toBe('definition');
    expect(failure.message).toContain("'nope'");
  });
});
