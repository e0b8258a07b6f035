import { pipeline, retry, RunError, type Context, type HandlerOptions, type Ref } from 'spillway';
import { describe, expect, it } from 'vitest';
import { anHour, fail, fault, upTo } from '../conformance/helpers.ts';
import { open } from '../testing/open.ts';
import { Meter } from './metered.ts';

const aMinute = 60_000;
const rateLimit = { key: 'api', perSecond: 500 };
const refuse = (retryAfterMs: number) => fail(fault('network', 'Slow down.', { retryAfterMs }));

function stepping(handler: (value: number, ctx: Context) => unknown, options: HandlerOptions = {}) {
  return pipeline('p', (flow, n: Ref<number>) => flow.step('call', n, handler, { rateLimit, ...options }));
}

async function failureOf(run: Promise<unknown>) {
  const error = await run.catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(RunError);
  return (error as RunError).failure;
}

describe('under a rate limit, a refusal with a Retry-After', () => {
  it.for<[string, object]>([
    ['no retries', {}],
    ['retries', retry.transient(retry.jittered(3))],
    ['bisect', { bisect: true }],
    ['a breaker', { breaker: { key: 'api', failures: 1, resetMs: anHour } }],
  ])('loses no row and spends no attempt, on a node with %s', async ([, options]) => {
    const meter = new Meter(300, 1000);
    const embed = (rows: number[], { attempt }: Context) =>
      meter.take(rows.length, runtime.now()) ? rows.map(() => attempt) : refuse(1000);
    const p = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.mapBatches('embed', rows, embed, { rateLimit, onError: 'deadLetter', ...options }),
    );
    const runtime = await open({ pipelines: [p], now: 0 });

    expect(await runtime.run(p, upTo(3000))).toMatchObject({ status: 'succeeded', value: Array(3000).fill(1) });
    expect(meter.taken.map(({ cost }) => cost)).toEqual(Array(30).fill(100));
    expect(meter.refused).toBeGreaterThan(0);
    expect(runtime.now()).toBeLessThan(11_000);
  });

  it('is waited out for as long as other calls get through', async () => {
    const meter = new Meter(10, 20 * aMinute);
    const call = (row: number) => (meter.take(1, runtime.now()) ? row : refuse(20 * aMinute));
    const p = pipeline('p', (flow, rows: Ref<number[]>) => flow.map('call', rows, call, { rateLimit }));
    const runtime = await open({ pipelines: [p], now: 0 });

    expect((await runtime.run(p, upTo(100))).value).toEqual(upTo(100));
    expect(Math.round(runtime.now() / aMinute)).toBe(180);
  });

  it.for([
    [undefined, 59],
    [10 * aMinute, 9],
    [0, 0],
  ] as const)(
    'with giveUpAfterMs %s, goes to the policy after %d minutes of nothing else',
    async ([giveUpAfterMs, minutes]) => {
      const p = stepping(() => refuse(aMinute), { rateLimit: { ...rateLimit, giveUpAfterMs } });
      const runtime = await open({ pipelines: [p], now: 0 });

      expect(await failureOf(runtime.run(p, 1))).toMatchObject({ message: 'Slow down.', attempt: 1 });
      expect(Math.round(runtime.now() / aMinute)).toBe(minutes);
    },
  );

  it('does not give each row its own hour, and forgets a streak that is long past', async () => {
    let isDown = true;
    let refusals = 1;
    const call = (row: number) => (isDown || refusals-- > 0 ? refuse(aMinute) : row);
    const p = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.map('call', rows, call, { rateLimit, concurrency: 1, onError: 'deadLetter' }),
    );
    const runtime = await open({ pipelines: [p], now: 0 });

    expect((await runtime.run(p, upTo(5))).losses).toMatchObject([{ count: 5 }]);
    expect(Math.round(runtime.now() / aMinute)).toBe(63);
    await runtime.advance(10 * aMinute);
    isDown = false;
    expect(await runtime.run(p, [1])).toMatchObject({ status: 'succeeded' });
  });

  it('gives up on one row that is always refused, while the others get through', async () => {
    const call = (row: number) => (row === 3 ? refuse(aMinute) : row);
    const p = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.map('call', rows, call, { rateLimit, concurrency: 2, onError: 'deadLetter' }),
    );
    const runtime = await open({ pipelines: [p], now: 0 });

    expect((await runtime.run(p, upTo(200))).value).toEqual(upTo(200).filter((row) => row !== 3));
    expect(runtime.now()).toBeLessThan(62 * aMinute);
  });

  it('of days goes to the policy at once, unless the limit never gives up', async () => {
    const day = 24 * anHour;
    const call = (n: number) => (runtime.now() < day ? refuse(day - runtime.now()) : n);
    const hasty = stepping(call);
    const patient = pipeline('patient', (flow, n: Ref<number>) =>
      flow.step('call', n, call, { rateLimit: { ...rateLimit, giveUpAfterMs: Infinity } }),
    );
    const runtime = await open({ pipelines: [hasty, patient], now: 0 });

    expect(await failureOf(runtime.run(hasty, 1))).toMatchObject({ retryAfterMs: anHour });
    expect(runtime.now()).toBeLessThan(1000);
    expect((await runtime.run(patient, 1)).value).toBe(1);
  });

  it('keeps an online run waiting for at most two minutes', async () => {
    const p = stepping(() => refuse(50_000));
    const runtime = await open({ pipelines: [p], now: 0 });

    expect(await failureOf(runtime.run(p, 1, { durable: false }))).toMatchObject({ message: 'Slow down.' });
    expect(Math.round(runtime.now() / 1000)).toBe(100);
  });

  it('that is long fails the online runs that wait, or come, at once', async () => {
    const p = stepping((n) => (n === 1 ? refuse(30 * aMinute) : n), { rateLimit: { key: 'api', perSecond: 1 } });
    const runtime = await open({ pipelines: [p], now: 0 });
    const online = (n: number) => failureOf(runtime.run(p, n, { durable: false }));

    const failures = [...(await Promise.all([online(1), online(2)])), await online(3)];

    expect(failures.map(({ code }) => code).slice(1)).toEqual(['LIMIT_PAUSED', 'LIMIT_PAUSED']);
    expect(failures[2]?.message).toBe(
      "The call was not made, since it would wait 1800 s for the rate limit 'api', which a retryAfterMs has paused.",
    );
    expect(runtime.now()).toBeLessThan(1000);
    expect((await runtime.run(p, 4)).value).toBe(4);
  });

  it('that is short fails no online call, however long that has waited for its turn', async () => {
    let calls = 0;
    const call = (row: number) => (++calls === 5 ? refuse(1000) : row);
    const p = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.map('call', rows, call, { rateLimit: { key: 'api', perMinute: 1 } }),
    );
    const runtime = await open({ pipelines: [p], now: 0 });

    expect((await runtime.run(p, upTo(8), { durable: false })).value).toEqual(upTo(8));
  });

  it.for([
    [1000, 'primary', 1],
    [9000, 'fallback', 0],
  ] as const)('of %d ms in a timein of 5 seconds gives the %s after %d', async ([retryAfterMs, value, seconds]) => {
    let calls = 0;
    const call = () => (++calls === 1 ? refuse(retryAfterMs) : 'primary');
    const p = pipeline('p', (flow, n: Ref<number>) =>
      flow.timein('box', 5000, {
        primary: (f) => f.step('call', n, call, { rateLimit, ...retry.fixed(3, 1) }),
        fallback: (f) => f.step('spare', n, () => 'fallback'),
      }),
    );
    const runtime = await open({ pipelines: [p], now: 0 });

    expect((await runtime.run(p, 1)).value).toBe(value);
    expect(Math.round(runtime.now() / 1000)).toBe(seconds);
  });

  it.for([
    ['is not retryable', fault('network', 'No.', { retryAfterMs: 1000, retryable: false })],
    [
      'is a spent quota',
      Object.assign(new Error('No.'), { status: 429, code: 'insufficient_quota', retryAfterMs: 1000 }),
    ],
    ['is bad data', fault('invalidData', 'No.', { retryAfterMs: 1000 })],
  ] as const)('goes to the policy at once if the error %s', async ([, error]) => {
    let calls = 0;
    const p = stepping(() => (calls++, fail(error)));
    const runtime = await open({ pipelines: [p] });

    expect(await failureOf(runtime.run(p, 1))).toMatchObject({ message: 'No.' });
    expect(calls).toBe(1);
  });

  it.for([
    [5, 'succeeded'],
    [6, 'failed'],
  ] as const)('begins a source again, which after %d of them has %s', async ([refusals, status]) => {
    let calls = 0;
    function* read() {
      yield* upTo(1500);
      if (++calls <= refusals) refuse(1000);
    }
    const p = pipeline('p', (flow, n: Ref<number>) => flow.source('read', n, read, { rateLimit }));
    const runtime = await open({ pipelines: [p] });

    const ended = await runtime.run(p, 1).catch(() => ({ status: 'failed', value: upTo(1500) }));
    expect([ended.status, calls]).toEqual([status, 6]);
    expect(ended.value).toEqual(upTo(1500));
  });
});
