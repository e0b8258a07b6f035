import { pipeline, retry, type Failure, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';
import {
  aMoment,
  anHour,
  eventually,
  fail,
  fault,
  gate,
  given,
  hanging,
  lost,
  refusing,
  refusingRow,
  same,
  statesOf,
  throwing,
  waitingToRetry,
} from './helpers.ts';

onBothEngines('Propagation', (it) => {
  it('F5: what depends on a failed node is cancelled, and the run fails with the original error', async ({ site }) => {
    const next = vi.fn(same);
    const p = pipeline('p', (flow, input: Ref<null>) => {
      const bad = flow.step('bad', input, throwing(fault('notFound', 'no such user', { code: 'NO_USER' })));
      flow.step('later', input, next, { after: bad });
      return flow.step('grandchild', flow.step('child', bad, next), next);
    });
    const runtime = await site.worker([p]);

    const error = await runError(runtime.run(p, null));

    expect(error).toMatchObject({
      status: 'failed',
      failure: { kind: 'notFound', path: 'p/bad' },
      cause: { message: 'no such user', code: 'NO_USER' },
    });
    expect(await statesOf(runtime, error.runId)).toEqual({
      p: 'failed',
      'p/bad': 'failed',
      'p/later': 'cancelled',
      'p/child': 'cancelled',
      'p/grandchild': 'cancelled',
    });
    expect(next).not.toHaveBeenCalled();
  });

  it('F5: in a durable run, work that does not depend on the failure finishes', async ({ site }) => {
    const failed = gate<Failure>();
    const p = pipeline('p', (flow, input: Ref<null>) => {
      const slow = flow.step('slow', input, () => failed.opened.then(aMoment));
      return {
        bad: flow.step('bad', input, throwing(), { onFailure: failed.open }),
        more: flow.step('more', slow, same),
      };
    });
    const runtime = await site.worker([p]);

    const { runId } = await runError(runtime.run(p, null));

    expect(await statesOf(runtime, runId)).toMatchObject({ 'p/slow': 'succeeded', 'p/more': 'succeeded' });
  });

  it('F5: with durable: false, a failure stops everything at once', async ({ site }) => {
    const bystander = hanging();
    const p = pipeline('p', (flow, input: Ref<null>) => ({
      bystander: flow.step('bystander', input, bystander.handler),
      bad: flow.step('bad', input, () => bystander.started.then(throwing())),
    }));

    const { failure } = await site.fail(p, null, { durable: false });

    await bystander.aborted;
    expect(failure.path).toBe('p/bad');
  });

  it('F5: a fatal failure stops everything at once, and what it stops is abandoned', async ({ site }) => {
    const bystander = hanging();
    const onError = vi.fn<(failure: Failure) => void>();
    const p = pipeline('p', (flow, input: Ref<null>) => ({
      bystander: flow.step('bystander', input, bystander.handler),
      check: flow.assert('check', input, () => bystander.started.then(() => false)),
    }));
    const runtime = await site.worker([p], { onError });

    const { runId } = await runError(runtime.run(p, null));

    await bystander.aborted;
    await aMoment();
    expect(await statesOf(runtime, runId)).toMatchObject({ 'p/check': 'failed', 'p/bystander': 'abandoned' });
    expect(given(onError).map(({ path }) => path)).toEqual(['p/check']);
  });

  it('F6: cancelling from another runtime aborts every running handler and starts nothing more', async ({ site }) => {
    const running = [hanging(), hanging(), hanging(), hanging()] as const;
    const next = vi.fn(same);
    const p = pipeline('p', (flow, rows: Ref<number[]>) => {
      const step = flow.step('step', rows, running[0].handler, retry.fixed(3, 1));
      const parts = flow.partition('parts', rows, running[1].handler, { size: 1 });
      const mapped = flow.map('map', rows, running[2].handler, { onError: 'ignore' });
      const boxed = flow.timein<unknown>('box', anHour, {
        primary: (f) => f.step('primary', rows, running[3].handler),
        fallback: (f) => f.step('fallback', rows, next),
      });
      return flow.step('next', { step, parts, mapped, boxed }, next);
    });
    await site.worker([p]);
    const client = await site.client();
    const id = await client.submit(p, [1]);
    await Promise.all(running.map(({ started }) => started));

    expect(await client.cancel(id)).toBe('cancelled');

    await Promise.all(running.map(({ aborted }) => aborted));
    await aMoment();
    expect(await runError(client.result(id))).toMatchObject({ status: 'cancelled', failure: { kind: 'cancelled' } });
    expect(next).not.toHaveBeenCalled();
    expect(await site.letters()).toEqual([]);
  });

  it('F6: cancelling drops a retry that is waiting', async ({ site }) => {
    const handler = vi.fn(throwing());
    const p = pipeline('p', (flow, input: Ref<null>) => flow.step('a', input, handler, retry.fixed(3, anHour)));
    await site.worker([p]);
    const client = await site.client();
    const id = await client.submit(p, null);
    await waitingToRetry(client, id, 'p/a');

    expect(await client.cancel(id)).toBe('cancelled');
    expect(handler).toHaveBeenCalledTimes(1);
  });

  it.for([true, false])("F6: the caller's signal cancels the run (durable: %s)", async (durable, { site }) => {
    const work = hanging();
    const controller = new AbortController();
    const p = pipeline('p', (flow, input: Ref<null>) => flow.step('a', input, work.handler));
    const failing = site.fail(p, null, { signal: controller.signal, durable });
    await work.started;

    controller.abort();

    await work.aborted;
    expect((await failing).status).toBe('cancelled');
  });

  it('F6: cancelling a run that has ended changes nothing', async ({ site }) => {
    const p = pipeline('p', (flow, n: Ref<number>) => flow.step('a', n, same));
    const { id } = await site.run(p, 1);
    const client = await site.client();

    expect(await client.cancel(id)).toBe('succeeded');
    expect((await client.result(id)).value).toBe(1);
  });

  it("F6: a run's deadline aborts its handlers, starts no fallback, and fails it with one letter", async ({ site }) => {
    const work = hanging();
    const fallback = vi.fn(same);
    const p = pipeline('p', (flow, input: Ref<null>) =>
      flow.timein<unknown>('box', anHour, {
        primary: (f) => f.step('a', input, work.handler, { onError: 'ignore' }),
        fallback: (f) => f.step('b', input, fallback),
      }),
    );

    const error = await site.fail(p, null, { deadlineMs: 2000 });

    await work.aborted;
    expect(error).toMatchObject({ status: 'failed', failure: { kind: 'deadline' } });
    expect(fallback).not.toHaveBeenCalled();
    expect(await site.letters()).toMatchObject([{ path: 'p', failure: { kind: 'deadline' } }]);
  });

  it("F7: the node's, the pipeline's and the runtime's callbacks are called in that order, once, after the last retry", async ({
    site,
  }) => {
    const calls: string[] = [];
    const note = (who: string) => (failure: Failure, run: { id: string; pipeline: string }) =>
      calls.push(`${who} ${failure.path} attempt ${failure.attempt} of ${run.pipeline} ${run.id}`);
    const p = pipeline({ name: 'p', onError: note('pipeline') }, (flow, input: Ref<null>) =>
      flow.step('next', flow.step('bad', input, throwing(), { ...retry.fixed(2, 1), onFailure: note('node') }), same),
    );
    const runtime = await site.worker([p], { onError: note('runtime') });

    const { runId } = await runError(runtime.run(p, null));

    await eventually(() => expect(calls).toHaveLength(3));
    await aMoment();
    expect(calls).toEqual(['node', 'pipeline', 'runtime'].map((who) => `${who} p/bad attempt 3 of p ${runId}`));
  });

  it('F7: callbacks hear of each absorbed failure, and not of one that a retry mended', async ({ site }) => {
    const onError = vi.fn<(failure: Failure) => void>();
    const p = pipeline({ name: 'p', onError }, (flow, rows: Ref<number[]>) =>
      flow.union('all', [
        flow.step('branch', rows, throwing(fault('network', 'branch'))),
        flow.step('nulled', rows, throwing(fault('network', 'nulled')), { onError: 'ignore' }),
        flow.map('rows', rows, refusingRow(1, 2), { onError: 'deadLetter' }),
        flow.step('mended', rows, (all, ctx) => (ctx.attempt === 1 ? fail(fault('network')) : all), retry.fixed(1, 1)),
      ]),
    );

    await site.run(p, [1, 2, 3]);

    await eventually(() => expect(onError).toHaveBeenCalledTimes(4));
    expect(
      given(onError)
        .map(({ message }) => message)
        .sort(),
    ).toEqual(['bad 1', 'bad 2', 'branch', 'nulled']);
  });

  it('F7: a callback that throws or rejects is logged and changes nothing', async ({ site }) => {
    const last = vi.fn();
    const p = pipeline(
      { name: 'p', onError: () => Promise.reject(new Error('pager is off')) },
      (flow, input: Ref<null>) =>
        flow.step('a', input, throwing(), { onError: 'ignore', onFailure: throwing(new Error('mail is off')) }),
    );
    const runtime = await site.worker([p], { onError: last });

    expect(await runtime.run(p, null)).toMatchObject({ status: 'degraded', value: null });

    await eventually(() => {
      const logged = [...site.logged('warn'), ...site.logged('error')].join('\n');
      expect(logged).toContain('mail is off');
      expect(logged).toContain('pager is off');
      expect(last).toHaveBeenCalledTimes(1);
    });
  });

  it('F8: every sort of loss is counted, with its failure, and degrades the run', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<number[]>) => {
      const keyed = flow.map('keyed', rows, (id) => ({ id }));
      flow.step('ignored', rows, throwing(), { onError: 'ignore' });
      flow.map('logged', rows, refusingRow(1, 2), { onError: 'log' });
      flow.map('held', rows, refusingRow(3), { onError: 'deadLetter' });
      flow.union('all', [flow.step('branch', rows, throwing()), rows]);
      flow.partition('parts', rows, refusing(1), { size: 3, ignoreFailures: true });
      flow.join('join', keyed, refusingRow(4), { on: 'id', type: 'left', as: 'match' });
      flow.timein('box', 0, { primary: (f) => f.step('a', rows, throwing()), fallback: () => rows });
      flow.capture('guard', (f) => f.map('m', rows, refusingRow(2)));
      return rows;
    });

    const result = await site.run(p, [1, 2, 3, 4]);

    expect(result.status).toBe('degraded');
    expect(lost(result)).toEqual([
      'p/box fallback 1',
      'p/branch branch 1',
      'p/guard/m captured 1',
      'p/held deadLetter 1',
      'p/ignored ignored 1',
      'p/join key 1',
      'p/logged logged 2',
      'p/parts/0 partition 3',
    ]);
    expect(result.losses.find(({ path }) => path === 'p/held')?.failure.message).toBe('bad 3');
  });

  it('F8: a run that lost nothing has succeeded, even after retries', async ({ site }) => {
    const p = pipeline('p', (flow, n: Ref<number>) =>
      flow.step('a', n, (value, ctx) => (ctx.attempt < 3 ? fail(fault('network')) : value), retry.fixed(2, 1)),
    );

    expect(await site.run(p, 5)).toMatchObject({ status: 'succeeded', value: 5, losses: [], revision: 1 });
  });

  it('F9: the run waits for a node that nobody reads', async ({ site }) => {
    const [started, release] = [gate(), gate()];
    const p = pipeline('p', (flow, n: Ref<number>) => {
      flow.step('audit', n, () => (started.open(), release.opened));
      return flow.step('answer', n, same);
    });
    const runtime = await site.worker([p]);
    const id = await runtime.submit(p, 1);
    await started.opened;
    await eventually(async () => expect(await statesOf(runtime, id)).toMatchObject({ 'p/answer': 'succeeded' }));

    expect((await runtime.inspect(id)).status).toBe('running');

    release.open();
    expect(await runtime.result(id)).toMatchObject({ status: 'succeeded', value: 1 });
  });

  it('F9: the failure of a node that nobody reads fails the run', async ({ site }) => {
    const p = pipeline('p', (flow, n: Ref<number>) => {
      flow.step('audit', n, throwing());
      return flow.step('answer', n, same);
    });

    expect((await site.fail(p, 1)).failure.path).toBe('p/audit');
  });
});
