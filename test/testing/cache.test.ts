import { pipeline, type Ref } from 'spillway';
import { expect, it, vi } from 'vitest';
import { given } from '../conformance/helpers.ts';
import { open } from './open.ts';

const minute = 60_000;

it('reuses a result until its ttlMs is over, however often it is used, and then lets it go', async () => {
  const paid = vi.fn((row: number) => 2 * row);
  const job = pipeline('p', (flow, rows: Ref<number[]>) =>
    flow.map('call', rows, paid, { cache: { version: 1, ttlMs: 60 * minute } }),
  );
  const runtime = await open({ pipelines: [job] });
  const paidFor = async (rows: number[]) => {
    paid.mockClear();
    await runtime.run(job, rows);
    return given(paid);
  };

  expect(await paidFor([1])).toEqual([1]);
  await runtime.advance(59 * minute);
  expect(await paidFor([1, 2])).toEqual([2]);
  await runtime.advance(minute);
  expect(await paidFor([1, 2])).toEqual([1]);
  expect(await paidFor([1, 2])).toEqual([]);
  expect(await runtime.cache.stats()).toMatchObject([{ pipeline: 'p', path: 'p/call', entries: 2 }]);
  await runtime.advance(60 * minute);
  expect(await runtime.cache.stats()).toEqual([]);
});

it('takes no time to look up or to store', async () => {
  const job = pipeline('p', (flow, n: Ref<number>) => flow.step('call', n, (n) => n + 1, { cache: { version: 1 } }));
  const runtime = await open({ pipelines: [job], now: 0 });

  for (const _ of [1, 2]) expect((await runtime.run(job, 1, { durable: false })).value).toBe(2);

  expect(runtime.now()).toBe(0);
});
