import { pipeline, retry, type Context, type Ref } from 'spillway';
import { expect, it } from 'vitest';
import { anHour, collect, fail, fault, upTo } from '../conformance/helpers.ts';
import { runError } from '../support/harness.ts';
import { open } from './open.ts';

/** It works at its second attempt. */
const late = <T>(value: T, { attempt }: Context): T => (attempt > 1 ? value : fail(fault('network')));
const afterASecond = retry.fixed(1, 1000);

it.each([
  ['a run', pipeline('p', (flow, input) => flow.step('s', input, late, afterASecond)), { deadlineMs: 5000 }],
  ['a step', pipeline('p', (flow, input) => flow.step('s', input, late, { ...afterASecond, deadlineMs: 5000 })), {}],
  [
    'a map',
    pipeline('p', (flow, rows: Ref<number[]>) => flow.map('m', rows, late, { ...afterASecond, deadlineMs: 5000 })),
    {},
  ],
  [
    'a timein',
    pipeline('p', (flow, input) =>
      flow.timein('t', 5000, {
        primary: (inner) => inner.step('s', input, late, afterASecond),
        fallback: (inner) => inner.step('other', input, () => []),
      }),
    ),
    {},
  ],
])('does not count a pause against the deadline of %s', async (_, p, options) => {
  const runtime = await open({ pipelines: [p], now: 0 });
  const id = await runtime.submit('p', [1], options);
  for (const pausedMs of [100, anHour]) {
    await runtime.advance(200);
    expect(await runtime.pause(id)).toBe('paused');
    await runtime.advance(pausedMs);
    await runtime.resume(id);
  }
  expect(await runtime.result(id)).toMatchObject({ status: 'succeeded', value: [1] });
});

it('gives a resumed run only the time that it had left', async () => {
  const p = pipeline('p', (flow, input) => flow.step('s', input, late, retry.fixed(1, 2 * anHour)));
  const runtime = await open({ pipelines: [p], now: 0 });
  const id = await runtime.submit(p, null, { deadlineMs: 5000 });
  await runtime.advance(2000);
  await runtime.pause(id);
  await runtime.advance(anHour);
  await runtime.resume(id);
  const { failure } = await runError(runtime.result(id));
  expect(failure.code).toBe('RUN_DEADLINE');
  expect(failure.at).toBeCloseTo(anHour + 5000, -2);
});

it('keeps a paused run for longer than retention, with its rows so far', async () => {
  const p = pipeline('p', (flow, rows: Ref<number[]>) =>
    flow.map('m', rows, (row, ctx) => (row === 2 ? late(row, ctx) : row), afterASecond),
  );
  const runtime = await open({ pipelines: [p], retention: { maxAgeMs: 60_000 } });
  const id = await runtime.submit(p, upTo(3));
  await runtime.advance(200);
  await runtime.pause(id);
  await runtime.advance(anHour);
  expect(await collect(runtime.rows(id, { partial: true }))).toEqual([1, 3]);
  await runtime.resume(id);
  expect((await runtime.result(id)).value).toEqual([1, 2, 3]);
  expect(runtime.logs.filter(({ message }) => /queued again/.test(message))).toEqual([]);
});

it('moves a paused run out of a batch that has otherwise ended, so that retention can remove the others', async () => {
  const p = pipeline('p', (flow, input: Ref<boolean>) =>
    flow.step('s', input, (waits, ctx) => waits && late(waits, ctx), afterASecond),
  );
  const runtime = await open({ pipelines: [p], retention: { maxAgeMs: 60_000 } });
  const [id = ''] = await Promise.all([true, false, false].map((waits) => runtime.submit(p, waits)));
  await runtime.advance(200);
  await runtime.pause(id);
  await runtime.advance(anHour);
  expect((await runtime.runs()).items).toMatchObject([{ id, status: 'paused' }]);
  await runtime.resume(id);
  expect((await runtime.result(id)).value).toBe(true);
});
