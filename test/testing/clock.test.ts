import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as reallySleep } from 'node:timers/promises';
import {
  pipeline,
  PipelineError,
  retry,
  type HandlerFunction,
  type Pipeline,
  type Ref,
  type StepOptions,
} from 'spillway';
import type { TestRuntime } from 'spillway/testing';
import { expect, it, onTestFinished, vi } from 'vitest';
import { runError } from '../support/harness.ts';
import { open } from './open.ts';

const [minute, hour] = [60_000, 3_600_000];

function calling(handler: HandlerFunction<unknown, unknown>, options?: StepOptions) {
  return pipeline('p', (flow, input: Ref<unknown>) => flow.step('call', input, handler, options));
}

const upFrom =
  (attempt: number): HandlerFunction<unknown, string> =>
  (_, ctx) => {
    if (ctx.attempt < attempt) throw new PipelineError('Down.', { kind: 'network' });
    return 'up';
  };

it.each([true, false])('goes through an hour of backoff with no real waiting (durable: %s)', async (durable) => {
  const runtime = await open({ pipelines: [calling(upFrom(5), retry.exponential(4, 4 * minute, hour))], now: 0 });
  expect((await runtime.run('p', null, { durable })).value).toBe('up');
  expect(runtime.now()).toBe(hour);
  expect(runtime.logs.map(({ fields }) => fields.retryInMs)).toEqual([4, 8, 16, 32].map((n) => n * minute));
});

it('stands still until it is advanced, also while the promise of a run is only held', async () => {
  const calls: number[] = [];
  const p: Pipeline<unknown> = calling(
    (input, ctx) => (calls.push(runtime.now()), upFrom(3)(input, ctx)),
    retry.fixed(2, minute),
  );
  const runtime = await open({ pipelines: [p], now: 0 });
  const result = runtime.run(p, null);
  await runtime.advance(minute - 1);
  await reallySleep(20);
  expect([calls, runtime.now()]).toEqual([[0], minute - 1]);
  const [{ id } = { id: '' }] = (await runtime.runs()).items;
  expect((await runtime.inspect(id)).children).toMatchObject([{ state: 'waiting', timerAt: minute }]);
  await runtime.advance(1);
  expect(calls).toEqual([0, minute]);
  await result;
  expect(calls).toEqual([0, minute, 2 * minute]);
});

it.each<[string, HandlerFunction<unknown, unknown>]>([
  ['waits for nothing', () => new Promise(() => undefined)],
  ['reads a file first', () => readFile(import.meta.filename).then(() => new Promise(() => undefined))],
])('times out a handler that %s and never answers', async (_, handler) => {
  const runtime = await open({ pipelines: [calling(handler, { timeoutMs: hour, ...retry.fixed(1, 0) })], now: 0 });
  expect((await runError(runtime.run('p'))).failure).toMatchObject({ code: 'ATTEMPT_TIMEOUT', at: 2 * hour });
});

it('does not race past real timers, streams, or requests on a pooled connection', async () => {
  const server = createServer((_, response) => void setTimeout(() => response.end('ok'), 60)).listen(0, '127.0.0.1');
  onTestFinished(() => (server.close(), server.closeAllConnections()));
  await new Promise((resolve) => server.once('listening', resolve));
  const get = async (): Promise<string> =>
    (await fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}`)).text();
  async function* slowly(): AsyncGenerator<number> {
    yield await reallySleep(60, 1);
    yield await reallySleep(60, 2);
  }
  const p = pipeline('p', (flow, input: Ref<number[]>) => {
    const rows = flow.source('read', input, slowly, { timeoutMs: minute });
    return flow.map('get', rows, get, { timeoutMs: minute, concurrency: 1 });
  });
  const runtime = await open({ pipelines: [p], patienceMs: 5 });
  expect((await runtime.run(p, slowly(), { deadlineMs: hour })).value).toEqual(['ok', 'ok']);
});

it('times out real work that really is too slow', async () => {
  const p = calling((_, { signal }) => reallySleep(hour, null, { signal }), { timeoutMs: 30 });
  expect((await runError((await open({ pipelines: [p] })).run('p'))).failure.code).toBe('ATTEMPT_TIMEOUT');
});

it('lets time pass for result, rows, watch and idle, but hardly for cancel', async () => {
  const runtime = await open({ pipelines: [calling(upFrom(2), retry.fixed(1, hour))], now: 0 });
  const hours = (): number => Math.floor(runtime.now() / hour);
  await runtime.result(await runtime.submit('p'));
  for await (const row of runtime.rows(await runtime.submit('p'))) expect([row, hours()]).toEqual(['up', 2]);
  const states = [];
  for await (const { status } of runtime.watch(await runtime.submit('p'))) states.push(status);
  expect([states.at(-1), hours()]).toEqual(['succeeded', 3]);
  await runtime.submit('p');
  await runtime.idle();
  const id = await runtime.submit('p');
  await runtime.advance(0);
  expect([await runtime.cancel(id), hours()]).toEqual(['cancelled', 4]);
});

it('starts a run that is delayed by a year on the dot', async () => {
  const runtime: TestRuntime = await open({
    pipelines: [calling((): number => runtime.now())],
    now: new Date('2030-01-01'),
  });
  const { value } = await runtime.run('p', null, { delayMs: 365 * 24 * hour, deadlineMs: 1 });
  expect(new Date(value as number)).toEqual(new Date('2031-01-01'));
});

it("works under the test runner's fake timers", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const runtime = await open({ pipelines: [calling(() => new Promise(() => undefined), { timeoutMs: hour })] });
  expect((await runError(runtime.run('p'))).failure.kind).toBe('timeout');
});

it('paces calls under a rate limit, and waits out an open breaker, in virtual time', async () => {
  let calls = 0;
  const downOnce: HandlerFunction<unknown, string> = (row, ctx) => upFrom(calls++ === 0 ? 2 : 0)(row, ctx);
  const p = pipeline('p', (flow, rows: Ref<number[]>) =>
    flow.map('call', rows, downOnce, {
      ...retry.fixed(1, 0),
      rateLimit: { key: 'api', perSecond: 1 },
      breaker: { key: 'api', failures: 1, resetMs: 10 * minute },
    }),
  );
  const runtime = await open({ pipelines: [p], now: 0 });
  expect((await runtime.run(p, [1])).value).toEqual(['up']);
  expect(Math.round(runtime.now() / minute)).toBe(10);
  await runtime.run(p, Array<number>(61).fill(0));
  expect(Math.round(runtime.now() / minute)).toBe(11);
});
