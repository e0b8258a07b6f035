import { setTimeout as sleep } from 'node:timers/promises';
import { pipeline, PipelineError, retry, type Context, type Failure, type Ref, type StepOptions } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines, runError } from '../../support/harness.ts';
import { eventually, fail, fault, gaps, gate, Outage, same, statesOf, throwing } from '../helpers.ts';

const task = (work: (input: null, ctx: Context) => unknown, options?: StepOptions) =>
  pipeline('job', (flow, input: Ref<null>) => flow.step('task', input, work, options));

onBothEngines('HTS', (it) => {
  it("a task's callback and the global one learn the task, kind, message, attempt and time", async ({ site }) => {
    const [own, global] = [gate<Failure>(), gate<Failure>()];
    const p = task(throwing(fault('device', 'kernel fault')), { ...retry.fixed(1, 1), onFailure: own.open });
    const runtime = await site.worker([p], { onError: global.open });
    const before = Date.now();

    await runError(runtime.run(p, null));

    expect(await own.opened).toMatchObject({ path: 'job/task', kind: 'device', message: 'kernel fault', attempt: 2 });
    expect(await global.opened).toEqual(await own.opened);
    expect((await own.opened).at).toBeGreaterThanOrEqual(before);
  });

  it.for<[string, StepOptions, number[]]>([
    ['no retry', retry.none(), []],
    ['three fixed retries', retry.fixed(3, 100), [100, 100, 100]],
    ['five exponential retries', retry.exponential(5, 100), [100, 200, 400, 800, 1600]],
    ['five jittered retries', retry.jittered(5, 8), [6, 12, 24, 48, 96]],
    ['five capped retries', retry.exponential(5, 10, 30), [10, 20, 30, 30, 30]],
  ])('a task with %s waits at least as long as its policy says', async ([, policy, floors], { site }) => {
    const times: number[] = [];

    await site.fail(
      task(() => (times.push(Date.now()), fail(fault('network'))), policy),
      null,
    );

    expect(gaps(times).map((ms, index) => Math.min(ms, floors[index] ?? Infinity))).toEqual(floors);
  });

  it('a conditional policy retries memory, network and timeout errors only', async ({ site }) => {
    const kinds = [
      'outOfMemory',
      'network',
      'timeout',
      'invalidData',
      'notFound',
      'permissionDenied',
      'cancelled',
      'device',
      'unknown',
    ] as const;
    const p = pipeline('job', (flow, kind: Ref<(typeof kinds)[number]>) =>
      flow.step('task', kind, (name) => fail(fault(name)), retry.transient(retry.exponential(5, 1))),
    );
    const runtime = await site.worker([p]);

    const errors = await Promise.all(kinds.map((kind) => runError(runtime.run(p, kind))));

    expect(errors.map(({ failure }) => failure.attempt)).toEqual([6, 6, 6, 1, 1, 1, 1, 1, 1]);
  });

  it('a task marks its own error as worth a retry or not', async ({ site }) => {
    const p = pipeline('job', (flow, retryable: Ref<boolean>) =>
      flow.step(
        'task',
        retryable,
        (flag) => fail(new PipelineError('failed', { retryable: flag })),
        retry.transient(retry.fixed(2, 1)),
      ),
    );
    const runtime = await site.worker([p]);

    expect((await runError(runtime.run(p, true))).failure.attempt).toBe(3);
    expect((await runError(runtime.run(p, false))).failure.attempt).toBe(1);
  });

  it('network, GPU and critical tasks of one graph each keep their own limit', async ({ site }) => {
    const p = pipeline('job', (flow, input: Ref<null>) => ({
      critical: flow.step('critical', input, throwing(), retry.none()),
      gpu: flow.step('gpu', input, throwing(), { ...retry.fixed(1, 1), pool: 'gpu' }),
      network: flow.step('network', input, throwing(), retry.exponential(3, 1)),
    }));
    const runtime = await site.worker([p], { pools: ['default', 'gpu'] });

    await runError(runtime.run(p, null));

    expect((await site.letters()).map(({ path, failures }) => `${path} ${failures.length}`)).toEqual([
      'job/critical 1',
      'job/gpu 2',
      'job/network 4',
    ]);
  });

  it('when A fails, B and C are cancelled, and so is D behind C', async ({ site }) => {
    const p = pipeline('job', (flow, input: Ref<null>) => {
      const a = flow.step('A', input, throwing());
      return { b: flow.step('B', a, same), d: flow.step('D', flow.step('C', a, same), same) };
    });
    const runtime = await site.worker([p]);

    const { runId } = await runError(runtime.run(p, null));

    expect(await statesOf(runtime, runId)).toEqual({
      job: 'failed',
      'job/A': 'failed',
      'job/B': 'cancelled',
      'job/C': 'cancelled',
      'job/D': 'cancelled',
    });
  });

  it('failed tasks queue up, and those worth another try are replayed', async ({ site }) => {
    const outage = new Outage();
    const p = pipeline('job', (flow, n: Ref<number>) =>
      flow.step('task', n, (value) => (value < 0 ? fail(fault('invalidData')) : outage.pass(value))),
    );
    const runtime = await site.worker([p]);
    await Promise.all([1, -1, 2].map((n) => runError(runtime.run(p, n))));
    outage.end();

    const { items } = await runtime.deadLetters.list({ kind: 'network' });
    const outcomes = await runtime.deadLetters.replay(items.map(({ id }) => id));

    expect(outcomes.map(({ value }) => value).sort()).toEqual([1, 2]);
    expect(await site.letters()).toMatchObject([{ input: -1 }]);
  });

  it('a long task sees its timeout between pieces of work, and cleans up', async ({ site }) => {
    const cleanUp = vi.fn();
    const work = async (_: null, { signal }: Context): Promise<string> => {
      for (let piece = 0; piece < 5000 && !signal.aborted; piece++) await sleep(5);
      cleanUp(signal.aborted);
      return 'stopped early';
    };

    expect((await site.fail(task(work, { timeoutMs: 30 }), null)).failure.kind).toBe('timeout');
    await eventually(() => expect(cleanUp).toHaveBeenCalledWith(true));
  });
});
