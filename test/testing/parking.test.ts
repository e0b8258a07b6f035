import { pipeline, retry, type Context, type Ref } from 'spillway';
import { expect, it, vi } from 'vitest';
import { anHour, fail, fault, throwing } from '../conformance/helpers.ts';
import { runError } from '../support/harness.ts';
import { open } from './open.ts';

const tenMinutes = 600_000;

/** Its input is how long to wait after each failure, and 0 succeeds. */
const waiter = pipeline('p', (flow, waitMs: Ref<number>) => {
  const call = (retryAfterMs: number) => retryAfterMs > 0 && fail(fault('network', 'busy', { retryAfterMs }));
  return flow.step('call', waitMs, call, { ...retry.fixed(1000, 1), maxDelayMs: anHour });
});

async function parkedAfter(ms: number, ...waits: number[]) {
  const runtime = await open({ pipelines: [waiter], now: 0 });
  const ids = await Promise.all(waits.map((waitMs) => runtime.submit(waiter, waitMs)));
  await runtime.advance(ms);
  return Promise.all(ids.map(async (id) => (await runtime.inspect(id)).parkedUntil));
}

it('parks a run for a wait of 10 s, and not for a shorter one', async () => {
  expect(await parkedAfter(100, 10_000)).toEqual([9000]);
  expect(await parkedAfter(100, 9999)).toEqual([undefined]);
});

it('parks runs that were submitted together until the first of their timers', async () => {
  expect(await parkedAfter(100, anHour, tenMinutes)).toEqual([tenMinutes - 1000, tenMinutes - 1000]);
});

it.each([3000, 20_000])('parks runs for an hour while one that came with them tries every %i ms', async (everyMs) => {
  expect((await parkedAfter(130_000, anHour, anHour, everyMs)).slice(0, 2)).toEqual([anHour - 1000, anHour - 1000]);
});

it('parks each for itself the few runs that would keep a batch of ended runs from being removed', async () => {
  expect(await parkedAfter(100, anHour, tenMinutes, 0, 0)).toEqual([
    anHour - 1000,
    tenMinutes - 1000,
    undefined,
    undefined,
  ]);
});

it('makes each retry of a parked run on the dot, and counts the attempts on', async () => {
  const calls: number[][] = [];
  const call = (_: unknown, { attempt }: Context) => (calls.push([attempt, runtime.now()]), fail(fault('network')));
  const p = pipeline('p', (flow, input) => flow.step('call', input, call, retry.fixed(2, tenMinutes)));
  const runtime = await open({ pipelines: [p], now: 0 });
  await runError(runtime.run(p, null));
  expect(calls).toEqual([
    [1, 0],
    [2, tenMinutes],
    [3, 2 * tenMinutes],
  ]);
});

it('wakes a parked run for its deadline', async () => {
  const runtime = await open({ pipelines: [waiter], now: 0 });
  const id = await runtime.submit(waiter, anHour, { deadlineMs: tenMinutes });
  await runtime.advance(100);
  expect((await runtime.inspect(id)).parkedUntil).toBe(tenMinutes - 1000);
  expect((await runError(runtime.result(id))).failure).toMatchObject({ kind: 'deadline', at: tenMinutes });
});

it('wakes a parked run for a timein', async () => {
  const p = pipeline('p', (flow, input) =>
    flow.timein('boxed', tenMinutes, {
      primary: (inner) => inner.step('call', input, throwing(), retry.fixed(1, anHour)),
      fallback: (inner) => inner.step('instead', input, () => [runtime.now()]),
    }),
  );
  const runtime = await open({ pipelines: [p], now: 0 });
  const id = await runtime.submit(p, null);
  await runtime.advance(100);
  expect((await runtime.inspect(id)).parkedUntil).toBe(tenMinutes - 1000);
  expect((await runtime.result(id)).value).toEqual([tenMinutes]);
});

it.each([
  ['is on a worker', 5000],
  ['is parked', anHour],
])(
  'closes the letters of a node that had only its first rows, if the run is cancelled while it %s',
  async (_, waitMs) => {
    const p = pipeline('p', (flow, rows: Ref<number[]>) => {
      const first = flow.map('first', rows, (n) => (n === 2 ? fail(fault('network')) : n), retry.fixed(1, waitMs));
      return flow.map('second', first, throwing(), { onError: 'deadLetter' });
    });
    const runtime = await open({ pipelines: [p], now: 0 });
    const id = await runtime.submit(p, [1, 2]);
    await runtime.advance(1000);
    expect(await runtime.inspect(id)).toMatchObject({ openLetters: 1 });

    await runtime.cancel(id);

    expect(await runtime.inspect(id)).toMatchObject({ status: 'cancelled', openLetters: 0 });
    expect((await runtime.deadLetters.list()).items).toEqual([]);
  },
);

it('answers a replay that waits for a parked run as soon as that is cancelled', async () => {
  const p = pipeline('p', (flow, rows: Ref<number[]>) => {
    const inFirstRevision = (n: unknown, { revision }: Context) => (revision === 1 ? fail(fault('network')) : n);
    const kept = flow.map('check', rows, inFirstRevision, { onError: 'deadLetter' });
    return flow.step('call', kept, inFirstRevision, retry.fixed(1, anHour));
  });
  const runtime = await open({ pipelines: [p], now: 0 });
  const id = await runtime.submit(p, [1]);
  await runtime.advance(100);
  const refused = vi.fn();
  runtime.deadLetters.replay({ run: id }).catch(refused);
  for (let step = 0; step < 14; step++) await runtime.advance(5000);
  expect(await runtime.inspect(id)).toMatchObject({ revision: 1, parkedUntil: anHour - 1000 });

  await runtime.cancel(id);
  await runtime.advance(1000);

  expect(refused.mock.calls).toMatchObject([[{ code: 'refused' }]]);
});
