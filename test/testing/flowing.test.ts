import { pipeline, retry, type Context, type Flow, type Pipeline, type Ref } from 'spillway';
import { describe, expect, it, vi } from 'vitest';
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

type Middle = (flow: Flow, rows: Numbers) => Ref;

const refusingOnce = (n: number, { revision }: Context): number => (revision === 1 ? refusingRow(2)(n) : n);
const refusingAllOnce = (rows: number[], ctx: Context): number[] => rows.map((n) => refusingOnce(n, ctx));
const late = (flow: Flow, rows: Ref): Numbers => flow.map('late', rows as Numbers, failingLate, singly);
const holdingOut = (flow: Flow, rows: Numbers): Numbers =>
  flow.map('second', rows, refusingOnce, { onError: 'deadLetter' });

/** The late failure of the row 4 cancels a partition that charges for two rows at a time. Then every letter is replayed. */
async function chargingAfter(middle: Middle) {
  const charge = vi.fn((rows: number[]) => rows);
  const inner = pipeline('inner', (flow, rows: Numbers) => flow.step('charge', rows, charge));
  const p = pipeline('p', (flow, rows: Numbers) =>
    flow.partition('parts', middle(flow, rows) as Numbers, inner, { size: 2 }),
  );
  const { runtime, id, result } = await played(p, 1);
  await runError(result());
  const early = given(charge);
  expect(await runtime.deadLetters.replay({ run: id })).toMatchObject([{ status: 'succeeded', value: [1, 2, 3, 4] }]);
  return { early, all: given(charge) };
}

const inPairs = [
  [1, 2],
  [3, 4],
];

it('replays a late failure whose rows had flowed through a map into the steps of a partition', async () => {
  const charged = await chargingAfter((flow, rows) => flow.map('second', late(flow, rows), (n) => n));
  expect(charged).toEqual({ early: [[1, 2]], all: inPairs });
});

it.each<[string, Middle]>([
  ['held out after the node that fails', (flow, rows) => holdingOut(flow, late(flow, rows))],
  ['held out before the node that fails', (flow, rows) => late(flow, holdingOut(flow, rows))],
  ['made null', (flow, rows) => flow.map('second', late(flow, rows), refusingOnce, { onError: 'ignore' })],
  [
    'made null, two nodes before it',
    (flow, rows) => flow.map('third', flow.map('second', late(flow, rows), refusingOnce, { onError: 'log' }), (n) => n),
  ],
  [
    'made null with its partition',
    (flow, rows) => flow.partition('second', late(flow, rows), refusingAllOnce, { size: 1, onError: 'ignore' }),
  ],
  [
    'dropped with its partition',
    (flow, rows) => flow.partition('second', late(flow, rows), refusingAllOnce, { size: 1, ignoreFailures: true }),
  ],
  [
    "held out in a partition's pipeline",
    (flow, rows) => flow.partition('second', late(flow, rows), pipeline('holding', holdingOut), { size: 1 }),
  ],
])('cuts no partition around a row that a replay brings back, which was %s', async (_, middle) => {
  expect((await chargingAfter(middle)).all).toEqual(inPairs);
});

it('loses with a bad batch the rows that it would have had, though a row before it was tried afresh', async () => {
  const p = pipeline('p', (flow, rows: Numbers) =>
    flow.mapBatches('batches', holdingOut(flow, late(flow, rows)), (all) => all.map(refusingRow(4)), {
      batchSize: 2,
      onError: 'ignore',
    }),
  );
  const { runtime, id, result } = await played(p, 1);
  await runError(result());

  expect(await runtime.deadLetters.replay({ run: id })).toMatchObject([{ value: [1, 2, null, null] }]);
});

it('goes on cutting partitions from rows that flow when one of its own has failed', async () => {
  const work = vi.fn((rows: number[]) => rows.map(refusingRow(1)));
  const p = pipeline('p', (flow) => {
    const rows = flow.source('read', {}, async function* () {
      for (const n of [1, 2]) yield await pause().then(() => n);
      await pause();
    });
    return flow.partition('parts', rows, work, { size: 1, ignoreFailures: true });
  });
  const { runtime, result } = await played(p, 2);
  await runtime.advance(100);

  expect(given(work)).toEqual([[1], [2]]);
  paused.pop()?.();
  expect((await result()).value).toEqual([2]);
});

it('keeps the order through a partition when a source that failed late yields other rows in the replay', async () => {
  const work = vi.fn((rows: number[]) => rows);
  const p = pipeline('p', (flow) => {
    const rows = flow.source('read', {}, async function* (_, ctx) {
      yield* ctx.revision === 1 ? [1, 2, 5, 6] : [1, 9, 2, 5, 6];
      yield await failingLate(4, ctx);
    });
    return flow.partition('parts', rows, work, { size: 2 });
  });
  const { runtime, id, result } = await played(p, 1);
  await runError(result());

  expect(await runtime.deadLetters.replay({ run: id })).toMatchObject([{ value: [1, 9, 2, 5, 6, 4] }]);
  expect(given(work).filter((rows) => rows.includes(5))).toEqual([[5, 6]]);
});

describe.each([
  ['at once', []],
  ['after the run was parked', [anHour]],
])('when a source yields other rows %s', (_, waitsMs) => {
  const attempts = [
    [1, 2, 3, 5, 6, 7],
    [1, 3, 5, 6, 7],
  ];

  it.each(['deadLetter', 'ignore'] as const)(
    'a batch that failed under onError: %s is tried again without the row that is gone',
    async (onError) => {
      const work = vi.fn((rows: number[]) => rows.map(refusingRow(2)));
      const p = pipeline('p', (flow) =>
        flow.mapBatches('next', sourceOf(flow, attempts, waitsMs), work, { batchSize: 3, onError }),
      );
      const { result, letters } = await played(p, 2);
      expect(await result()).toMatchObject({ status: 'succeeded', value: [1, 3, 5, 6, 7] });
      expect(given(work)).toEqual([
        [1, 2, 3],
        [5, 6, 7],
        [1, 3],
      ]);
      expect(await letters()).toEqual([]);
    },
  );

  it.each(['map', 'mapBatches'])(
    'a %s keeps no letter for the row that is gone, though the run fails',
    async (kind) => {
      const p = pipeline('p', (flow) => {
        const [rows, onError] = [sourceOf(flow, attempts, waitsMs), 'deadLetter' as const];
        const next =
          kind === 'map'
            ? flow.map('next', rows, refusingRow(2), { chunkSize: 3, concurrency: 1, onError })
            : flow.mapBatches('next', rows, (all) => all.map(refusingRow(2)), { batchSize: 3, onError });
        return flow.step('last', next, () => fail(fault('network')));
      });
      const { result, letters } = await played(p, 2);
      await runError(result());
      expect(await letters()).toMatchObject([{ path: 'p/last' }]);
    },
  );
});

it('shows once that a reader has failed, with the failure', async () => {
  const p = pipeline('p', (flow) => flow.map('next', sourceOf(flow, [[1]]), refusingRow(1)));
  const { runtime, id, result } = await played(p, 1);
  await runError(result());
  const { events } = await runtime.timeline(id, { path: 'p/next' });
  expect(events.filter(({ state }) => state === 'failed')).toMatchObject([{ failure: { message: 'bad 1' } }]);
});
