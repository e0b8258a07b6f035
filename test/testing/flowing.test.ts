import { pipeline, retry, type Context, type Flow, type Pipeline, type Ref } from 'spillway';
import { expect, it, vi } from 'vitest';
import { anHour, fail, fault, given, refusingRow } from '../conformance/helpers.ts';
import { runError } from '../support/harness.ts';
import { open } from './open.ts';

type Numbers = Ref<number[]>;

const singly = { chunkSize: 1 };
const paused: (() => void)[] = [];
const pause = (): Promise<void> => new Promise((resolve) => paused.push(resolve));

/** Runs `p`, and lets the handlers that pause go on, `times` times, whenever all else is at rest. */
async function played(p: Pipeline, times: number) {
  const runtime = await open({ pipelines: [p] });
  const id = await runtime.submit(p.name, [1, 2, 3, 4]);
  for (let time = 0; time < times; time++) {
    await runtime.advance(100);
    if ((await runtime.inspect(id)).parkedUntil) await runtime.advance(anHour);
    for (const resume of paused.splice(0)) resume();
  }
  const letters = async () => (await runtime.deadLetters.list()).items;
  return { runtime, id, letters, result: () => runtime.result(id) };
}

/** Each attempt yields its rows and pauses. All but the last then fail, and are retried after their `waitsMs`. */
function sourceOf(flow: Flow, attempts: number[][], waitsMs: number[] = []): Numbers {
  async function* read(_: unknown, { attempt }: Context): AsyncIterable<number> {
    yield* attempts[attempt - 1] ?? [];
    await pause();
    if (attempt < attempts.length) fail(fault('network', 'down', { retryAfterMs: waitsMs[attempt - 1] ?? 1 }));
  }
  return flow.source('read', {}, read, { ...retry.fixed(attempts.length, 1), maxDelayMs: anHour });
}

/** Fails on the row 4 after a pause, until the run is replayed. */
async function failingLate(n: number, { revision }: Context): Promise<number> {
  if (n === 4 && revision === 1) await pause().then(() => fail(fault('network', 'down')));
  return n;
}

it('does not fail on a row that its source no longer yields after the run was parked', async () => {
  const attempts = [
    [1, 2, 3],
    [1, 3],
  ];
  const p = pipeline('p', (flow) =>
    flow.mapBatches('next', sourceOf(flow, attempts, [anHour]), (rows) => rows.map(refusingRow(2)), { batchSize: 3 }),
  );
  const { result, letters } = await played(p, 2);
  expect(await result()).toMatchObject({ status: 'succeeded', value: [1, 3] });
  expect(await letters()).toEqual([]);
});

it('keeps the letter of a reader that fails before and after parking, while its source yields other rows', async () => {
  const attempts = [
    [1, 2],
    [1, 2],
    [2, 1],
  ];
  const p = pipeline('p', (flow) => flow.map('next', sourceOf(flow, attempts, [anHour]), refusingRow(2), singly));
  const { result, letters } = await played(p, 3);
  await runError(result());
  expect(await letters()).toMatchObject([{ input: 2 }]);
});

it.each([false, true])(
  'repeats no step of a running partition when its source yields other rows; another has failed: %s',
  async (hasBadRow) => {
    const charge = vi.fn((rows: number[]) => (rows.includes(-1) ? fail(fault('invalidData')) : rows));
    const inner = pipeline('inner', (flow, rows: Numbers) =>
      flow.step(
        'ship',
        flow.step('charge', rows, charge),
        (all, { attempt }) => (attempt > 1 ? all : fail(fault('network'))),
        retry.fixed(1, 5000),
      ),
    );
    const attempts = [
      [1, hasBadRow ? -1 : 2],
      [1, 3],
    ];
    const p = pipeline('p', (flow) =>
      flow.timein('soon', anHour, {
        primary: (f) => f.partition('parts', sourceOf(f, attempts), inner, { size: 1, ignoreFailures: false }),
        fallback: (f) => f.step('none', {}, (): number[] => []),
      }),
    );
    const { result, letters } = await played(p, 2);
    expect(await result()).toMatchObject({ status: 'succeeded', value: [1, 3] });
    expect(given(charge).flat()).toEqual([...(attempts[0] ?? []), 3]);
    expect(await letters()).toEqual([]);
  },
);

it('lets a timein give up on a slow source, though a capture after that has failed on the first rows', async () => {
  const inner = pipeline('inner', (flow, rows: Numbers) => {
    flow.capture('guard', (f) => f.step('check', rows, () => fail(fault('invalidData'))), { exitOnError: true });
    return rows;
  });
  const p = pipeline('p', (flow) =>
    flow.timein('soon', 900, {
      primary: (f) => f.partition('parts', sourceOf(f, [[1]]), inner, { size: 1 }),
      fallback: (f) => f.step('none', {}, () => [0]),
    }),
  );
  const { result } = await played(p, 0);
  expect(await result()).toMatchObject({ status: 'degraded', value: [0] });
});

async function chargingAfter(middle: (n: number, ctx: Context) => number) {
  const charge = vi.fn((rows: (number | null)[]) => rows);
  const inner = pipeline('inner', (flow, rows: Ref<(number | null)[]>) => flow.step('charge', rows, charge));
  const p = pipeline('p', (flow, rows: Numbers) => {
    const second = flow.map('second', flow.map('first', rows, failingLate, singly), middle, { onError: 'ignore' });
    return flow.partition('parts', second, inner, { size: 2 });
  });
  const { runtime, id, result } = await played(p, 1);
  await runError(result());
  expect(charge).toHaveBeenCalledOnce();
  return { charge, replay: () => runtime.deadLetters.replay({ run: id }) };
}

it('replays a late failure whose rows had flowed through a map into the steps of a partition', async () => {
  const { charge, replay } = await chargingAfter((n) => n);
  expect(await replay()).toMatchObject([{ status: 'succeeded', value: [1, 2, 3, 4] }]);
  expect(given(charge).flat()).toEqual([1, 2, 3, 4]);
});

it('refuses that replay if the map will try afresh a row that it had made null', async () => {
  const { charge, replay } = await chargingAfter((n, { revision }) => (revision === 1 ? refusingRow(2)(n) : n));
  await expect(replay()).rejects.toThrow(/parts\/\*\/charge/);
  expect(charge).toHaveBeenCalledOnce();
});

it('shows once that a reader has failed, with the failure', async () => {
  const p = pipeline('p', (flow) => flow.map('next', sourceOf(flow, [[1]]), refusingRow(1)));
  const { runtime, id, result } = await played(p, 1);
  await runError(result());
  const { events } = await runtime.timeline(id, { path: 'p/next' });
  expect(events.filter(({ state }) => state === 'failed')).toMatchObject([{ failure: { message: 'bad 1' } }]);
});
