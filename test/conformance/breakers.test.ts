import { pipeline, PipelineError, retry, type Context, type HandlerOptions, type Ref, type Runtime } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';
import {
  actorAt,
  aMoment,
  anHour,
  eventually,
  fail,
  fault,
  gate,
  hanging,
  lost,
  Outage,
  same,
  upTo,
} from './helpers.ts';

const breaker = (failures: number, resetMs = anHour) => ({ breaker: { key: 'api', failures, resetMs } });
const down = (): number => fail(fault('network', 'down'));
const online = { durable: false };

function stepping(name: string, handler: (row: number, ctx: Context) => unknown, options: HandlerOptions) {
  return pipeline(name, (flow, row: Ref<number>) => flow.step('call', row, handler, options));
}

function shows(runtime: Runtime, status: object): Promise<void> {
  return eventually(async () => expect((await runtime.overview()).breakers).toMatchObject([status]));
}

onBothEngines('breakers', (it) => {
  it('X2: opens after failures in a row on any workers, and for one that starts later', async ({ site }) => {
    const handler = vi.fn(down);
    const failing = (name: string) => site.fail(stepping(name, handler, breaker(2)), 1, online);
    for (const [at, name] of ['a', 'b'].entries()) {
      expect((await failing(name)).failure.message).toBe('down');
      await shows(await site.client(), { streak: at + 1, state: at ? 'open' : 'closed' });
    }
    const { failure } = await failing('c');
    expect(failure).toMatchObject({ kind: 'network', code: 'BREAKER_OPEN', path: 'c/call' });
    expect(handler).toHaveBeenCalledTimes(2);
  });

  it('X2: a success, or a failure that is not transient, ends the streak, and a rehearsed one is no part of it', async ({
    site,
  }) => {
    const rehearsed = new PipelineError('no', { kind: 'network', code: 'REHEARSED', retryAfterMs: anHour });
    const errors = [
      fault('network'),
      undefined,
      fault('network'),
      fault('notFound'),
      fault('network'),
      rehearsed,
      rehearsed,
    ];
    const options = { ...breaker(2), rateLimit: { key: 'api', perSecond: 1000 }, onError: 'ignore' } as const;
    const call = stepping('p', (at) => (errors[at] ? fail(errors[at]) : at), options);
    const worker = await site.worker([call]);
    for (const at of errors.keys()) await worker.run(call, at, online);
    expect((await worker.run(call, 99, online)).value).toBe(99);
  });

  it('X2: while open, a primary falls back at once, with no retry, and a fallback waits', async ({ site }) => {
    const handler = vi.fn(down);
    const options = { ...breaker(1), ...retry.fixed(3, anHour) };
    const boxed = pipeline('boxed', (flow, row: Ref<number>) =>
      flow.timein('box', anHour, {
        primary: (f) => f.step('call', row, handler, options),
        fallback: (f) => f.step('spare', row, same),
      }),
    );
    const late = pipeline('late', (flow, row: Ref<number>) =>
      flow.timein('box', anHour, {
        primary: (f) => f.step('first', row, down),
        fallback: (f) => f.step('call', row, handler, options),
      }),
    );
    const worker = await site.worker([boxed, late]);
    await worker.run(boxed, 1);
    const result = await worker.run(boxed, 2);
    expect([result.value, lost(result)]).toEqual([2, ['boxed/box fallback 1']]);
    expect(result.losses[0]?.failure.code).toBe('BREAKER_OPEN');
    const id = await worker.submit(late, 3);
    await eventually(async () =>
      expect((await actorAt(worker, id, 'late/box/call'))?.waitingFor).toBe("the breaker 'api' to close"),
    );
    await shows(worker, { state: 'open', waiting: 1, refused: 1 });
    expect(handler).toHaveBeenCalledOnce();
  });

  it('X2: durable rows wait out an outage on their first attempt, failed probes included', async ({ site }) => {
    const outage = new Outage();
    const handler = vi.fn((row: number, { attempt }: Context) => outage.pass([row, attempt]));
    const rows = pipeline('rows', (flow, input: Ref<number[]>) =>
      flow.map('call', input, handler, { ...breaker(3, 20), concurrency: 4, onError: 'deadLetter' }),
    );
    const worker = await site.worker([rows]);
    const id = await worker.submit(rows, upTo(20));
    await eventually(() => expect(handler.mock.calls.length).toBeGreaterThan(10));
    outage.end();
    expect(await worker.result(id)).toMatchObject({ status: 'succeeded', value: upTo(20).map((row) => [row, 1]) });
  });

  it('X2: a failure that does not open it goes to the policy', async ({ site }) => {
    const rows = pipeline('rows', (flow, input: Ref<number[]>) =>
      flow.map('call', input, (row) => (row === 2 ? down() : row), { ...breaker(3), onError: 'deadLetter' }),
    );
    const result = await site.run(rows, upTo(3));
    expect([result.value, lost(result)]).toEqual([[1, 3], ['rows/call deadLetter 1']]);
  });

  it('X2: one probe in the cluster closes it', async ({ site }) => {
    const answer = gate();
    const handler = vi.fn(async (row: number) => (row === 0 ? down() : answer.opened.then(() => row)));
    const [a, b] = [stepping('a', handler, breaker(1, 20)), stepping('b', handler, breaker(1, 20))];
    const [one, two] = [await site.worker([a]), await site.worker([b])];
    await runError(one.run(a, 0, online));
    await shows(two, { state: 'open' });
    const results = Promise.all([one.run(a, 1), one.run(a, 2), two.run(b, 3), two.run(b, 4)]);
    await eventually(async () => {
      await one.overview();
      expect((await two.overview()).breakers).toMatchObject([{ state: 'probing', waiting: 3 }]);
    });
    await aMoment();
    expect(handler).toHaveBeenCalledTimes(2);
    answer.open();
    expect((await results).map(({ value }) => value)).toEqual([1, 2, 3, 4]);
    await shows(one, { state: 'closed', streak: 0 });
  });

  it('X2: a probe that is cancelled makes way for another, which an online run can be', async ({ site }) => {
    const probe = hanging();
    const call = stepping(
      'p',
      (row, ctx) => (row === 0 ? down() : row === 1 ? probe.handler(row, ctx) : row),
      breaker(1, 20),
    );
    const worker = await site.worker([call]);
    await runError(worker.run(call, 0, online));
    const id = await worker.submit(call, 1);
    await probe.started;
    expect((await runError(worker.run(call, 2, online))).failure.code).toBe('BREAKER_OPEN');
    await worker.cancel(id);
    await eventually(async () => expect((await worker.run(call, 2, online)).value).toBe(2));
  });

  it('X2: a source that is made again does not repeat its rows', async ({ site }) => {
    let calls = 0;
    const source = pipeline('source', (flow, count: Ref<number>) =>
      flow.source(
        'read',
        count,
        async function* (total) {
          yield* upTo(total);
          if (++calls === 1) down();
        },
        breaker(1, 20),
      ),
    );
    expect((await site.run(source, 2500)).value).toEqual(upTo(2500));
  });
});
