import { pipeline, retry, type Context, type Flow, type Ref, type Runtime } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';
import {
  actorAt,
  aMoment,
  anHour,
  ascending,
  eventually,
  fail,
  fault,
  gate,
  given,
  hang,
  hanging,
  lost,
  Outage,
  refusingRow,
  same,
  statesOf,
  throwing,
  upTo,
} from './helpers.ts';

interface Row {
  readonly id: number;
}
type Rows = Ref<Row[]>;
type Numbers = Ref<number[]>;
/** Hands on a row's id. */
type Work = (id: number) => number | Promise<number>;
type Stage = (flow: Flow, rows: Rows, work: Work) => Ref;

const fourRows: Row[] = upTo(4).map((id) => ({ id }));
/** Each row is committed as soon as it is done. */
const singly = { chunkSize: 1 };

const onRow =
  (work: Work) =>
  async ({ id }: Row): Promise<Row> => ({ id: await work(id) });
const onRows = (work: Work) => (rows: Row[]) => Promise.all(rows.map(onRow(work)));
const mapping = (work: Work) => pipeline('inner', (flow, rows: Rows) => flow.map('m', rows, onRow(work), singly));
const lookup = { on: 'id', type: 'inner' } as const;

/** Holds back the fourth row until `opened`. */
function lastAfter(opened: Promise<unknown>): Work {
  return (id) => (id === 4 ? opened.then(() => id) : id);
}

function hasDone(runtime: Runtime, id: string, path: string, rows: number): Promise<void> {
  return eventually(async () => expect((await actorAt(runtime, id, path))?.progress?.done).toBe(rows));
}

/** Each hands on the rows that it is given. */
const rowWise = {
  'a map': (flow, rows, work) => flow.map('n', rows, onRow(work)),
  'a batch map': (flow, rows, work) => flow.mapBatches('n', rows, onRows(work), { batchSize: 2 }),
  'a join': (flow, rows, work) => flow.join('n', rows, (id: number) => onRow(work)({ id }), lookup),
  'a left join': (flow, rows, work) =>
    flow.join('n', rows, (id: number) => onRow(work)({ id }), { on: 'id', type: 'left' }),
  'a vector join': (flow, rows, work) =>
    flow.vectorJoin('n', rows, (id: number) => onRows(work)([{ id }]), { ...lookup, k: 1 }),
  'a partition': (flow, rows, work) => flow.partition('n', rows, onRows(work), { size: 2 }),
  'a partition that runs a pipeline': (flow, rows, work) => flow.partition('n', rows, mapping(work), { size: 2 }),
} satisfies Record<string, Stage>;

const readers: Record<string, Stage> = {
  ...rowWise,
  'a reduce': (flow, rows, work) =>
    flow.reduce('n', rows, async (all: Row[], row) => [...all, await onRow(work)(row)], []),
  'a map with several inputs': (flow, rows, work) =>
    flow.map('n', { rows, other: flow.step('other', {}, () => 0) }, (both) => onRow(work)(both.rows), { by: 'rows' }),
};

const producers: Record<string, Stage> = {
  ...rowWise,
  'a source': (flow, rows, work) =>
    flow.source('n', rows, async function* (all) {
      for (const row of all) yield await onRow(work)(row);
    }),
  'a call': (flow, rows, work) => flow.call('n', mapping(work), rows),
  'a when that has chosen': (flow, rows, work) =>
    flow.when(
      'n',
      flow.step('choice', rows, () => true),
      {
        ifTrue: (f) => f.map('m', rows, onRow(work), singly),
        ifFalse: () => rows,
      },
    ),
  'a timein that has fallen back': (flow, rows, work) =>
    flow.timein('n', anHour, {
      primary: (f) => f.step('primary', rows, (): Row[] => fail(fault('network'))),
      fallback: (f) => f.map('m', rows, onRow(work), singly),
    }),
};

const waitingReaders: Record<string, Stage> = {
  'a step': (flow, rows, work) => flow.step('n', rows, onRows(work)),
  'a node that names it in after': (flow, rows, work) => flow.map('n', rows, onRow(work), { after: rows }),
  'a node with a deadline of its own': (flow, rows, work) => flow.map('n', rows, onRow(work), { deadlineMs: anHour }),
  'a single partition': (flow, rows, work) => flow.partition('n', rows, onRows(work), { size: 0 }),
  'an assert': (flow, rows, work) => flow.assert('n', rows, async (all) => (await onRows(work)(all)).length > 0),
  'a call': (flow, rows, work) => flow.call('n', mapping(work), rows),
  'a loop': (flow, rows, work) =>
    flow.loop('n', rows, (f, state) => ({ next: f.map('m', state, onRow(work)) }), { times: 1 }).state,
  'the reader of a union': (flow, rows, work) =>
    flow.map('n', flow.union('all', [rows, flow.step('none', {}, (): Row[] => [])]), onRow(work)),
};

/** With the path of the node that does the work. */
const withholding: Record<string, [Stage, string]> = {
  'a partition with a minSuccess': [
    (flow, rows, work) => flow.partition('n', rows, onRows(work), { size: 1, ignoreFailures: true, minSuccess: 1 }),
    'p/n',
  ],
  'a join with a minSuccess': [
    (flow, rows, work) => flow.join('n', rows, (id: number) => onRow(work)({ id }), { ...lookup, minSuccess: 1 }),
    'p/n',
  ],
  'a timein that may yet fall back': [
    (flow, rows, work) =>
      flow.timein('n', anHour, { primary: (f) => f.map('m', rows, onRow(work), singly), fallback: () => rows }),
    'p/n/m',
  ],
  'a capture': [(flow, rows, work) => flow.capture('n', (f) => f.map('m', rows, onRow(work), singly)).value, 'p/n/m'],
};

onBothEngines('Rows that flow', (it) => {
  it.for(Object.entries(readers))('starts %s before the node that it reads has ended', async ([, reader], { site }) => {
    const started = gate();
    const p = pipeline('p', (flow, rows: Rows) =>
      reader(flow, flow.map('first', rows, onRow(lastAfter(started.opened)), singly), (id) => (started.open(), id)),
    );

    expect((await site.run(p, fourRows)).value).toEqual(fourRows);
  });

  it.for(Object.entries(producers))('hands on the first rows of %s before its last', async ([, producer], { site }) => {
    const started = gate();
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.map('next', producer(flow, rows, lastAfter(started.opened)) as Rows, (row) => (started.open(), row)),
    );

    expect((await site.run(p, fourRows)).value).toEqual(fourRows);
  });

  it.for([true, false])(
    'takes a row through a whole chain before the last (durable: %s)',
    async (durable, { site }) => {
      const arrived = gate();
      const p = pipeline('p', (flow, rows: Numbers) => {
        const doubled = flow.map('double', flow.map('first', rows, lastAfter(arrived.opened)), (n) => n * 2);
        return flow.map('last', doubled, (n) => (arrived.open(), n + 1));
      });

      expect((await site.run(p, upTo(4), { durable })).value).toEqual([3, 5, 7, 9]);
    },
  );

  it('gives each of two readers every row, however far one of them lags', async ({ site }) => {
    const [started, ended] = [gate(), gate()];
    const p = pipeline('p', (flow, rows: Numbers) => {
      const first = flow.map('first', rows, lastAfter(started.opened), singly);
      const quick = flow.map('quick', first, (n) => (n === 4 ? ended.open() : started.open(), n));
      return { quick, slow: flow.map('slow', first, (n) => ended.opened.then(() => -n)) };
    });

    expect((await site.run(p, upTo(4))).value).toEqual({ quick: [1, 2, 3, 4], slow: [-1, -2, -3, -4] });
  });

  it('cuts batches and partitions as from a whole input, whichever rows are done first', async ({ site }) => {
    const [thirdIsDone, started] = [gate(), gate()];
    const work = async (n: number): Promise<number> => {
      if (n === 1) await thirdIsDone.opened;
      if (n === 3) thirdIsDone.open();
      if (n === 6) await started.opened;
      return refusingRow(2)(n);
    };
    const [batch, part] = [vi.fn((rows: number[]) => (started.open(), rows)), vi.fn(same<number[]>)];
    const p = pipeline('p', (flow, rows: Numbers) => {
      const first = flow.map('first', rows, work, { ...singly, onError: 'deadLetter' });
      return flow.partition('parts', flow.mapBatches('batches', first, batch, { batchSize: 3 }), part, { size: 2 });
    });

    const result = await site.run(p, upTo(8));

    expect(result.value).toEqual([1, 3, 4, 5, 6, 7, 8]);
    expect(lost(result)).toEqual(['p/first deadLetter 1']);
    expect(given(batch).sort()).toEqual([[1, 3, 4], [5, 6, 7], [8]]);
    expect(given(part).sort()).toEqual([[1, 3], [4, 5], [6, 7], [8]]);
  });

  it('looks up a key once, though its rows arrive apart', async ({ site }) => {
    const started = gate();
    const find = vi.fn((key: number) => (started.open(), key * 10));
    const p = pipeline('p', (flow, rows: Numbers) => {
      const keyed = flow.map('first', rows, async (n) => ({ key: (await lastAfter(started.opened)(n)) % 3 }), singly);
      return flow.map(
        'found',
        flow.join('j', keyed, find, { on: 'key', as: 'found', type: 'inner' }),
        (row) => row.found,
      );
    });

    expect((await site.run(p, upTo(4))).value).toEqual([10, 20, 0, 10]);
    expect(ascending(given(find))).toEqual([0, 1, 2]);
  });

  it('gives an unmatched row of a left join a null for a column that only a later match has', async ({ site }) => {
    const started = gate();
    const find = async (id: number) =>
      id === 1 ? { early: 1 } : id === 4 ? started.opened.then(() => ({ late: 4 })) : null;
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.map('next', flow.join('j', rows, find, { on: 'id', type: 'left' }), (row) => (started.open(), row)),
    );

    expect((await site.run(p, fourRows)).value).toEqual([
      { id: 1, early: 1 },
      { id: 2, early: null, late: null },
      { id: 3, early: null, late: null },
      { id: 4, late: 4 },
    ]);
  });

  it('does not take a column for missing because the first rows lack it', async ({ site }) => {
    const last = gate();
    const p = pipeline('p', (flow, rows: Numbers) => {
      const sparse = async (n: number): Promise<{ id?: number }> =>
        n === 4 ? last.opened.then(() => ({ id: n })) : {};
      return flow.join('j', flow.map('first', rows, sparse, singly), same<number>, { ...lookup, as: 'found' });
    });
    const runtime = await site.worker([p]);
    const id = await runtime.submit(p, upTo(4));

    await hasDone(runtime, id, 'p/first', 3);
    await aMoment();
    last.open();

    expect((await runtime.result(id)).value).toEqual([{ id: 4, found: 4 }]);
  });
});

onBothEngines('Nodes that wait for the end', (it) => {
  const cases: [string, (flow: Flow, rows: Rows, first: Work, next: Work) => Ref, string][] = [
    ...Object.entries(waitingReaders).map(([name, reader]): (typeof cases)[number] => [
      name,
      (flow, rows, first, next) => reader(flow, flow.map('first', rows, onRow(first), singly), next),
      'p/first',
    ]),
    ...Object.entries(withholding).map(([name, [producer, path]]): (typeof cases)[number] => [
      `the reader of ${name}`,
      (flow, rows, first, next) => flow.map('next', producer(flow, rows, first) as Rows, onRow(next)),
      path,
    ]),
  ];

  it.for(cases)('does not start %s on a part of its input', async ([, build, path], { site }) => {
    const [last, next] = [gate(), vi.fn(same<number>)];
    const p = pipeline('p', (flow, rows: Rows) => build(flow, rows, lastAfter(last.opened), next));
    const runtime = await site.worker([p]);
    const id = await runtime.submit(p, fourRows);

    await hasDone(runtime, id, path, 3);
    await aMoment();

    expect(next).not.toHaveBeenCalled();
    last.open();
    expect((await runtime.result(id)).value).toEqual(fourRows);
  });
});

/** A map whose fourth row waits for `last`, and then fails until the outage ends. */
function failingLate() {
  const [last, outage] = [gate(), new Outage()];
  const work = async (n: number): Promise<number> => outage.pass(await lastAfter(last.opened)(n), n === 4);
  return { last, outage, add: (flow: Flow, rows: Numbers) => flow.map('first', rows, work, singly) };
}

onBothEngines('A node that fails late', (it) => {
  it('cancels the nodes after it, aborts their calls, and keeps their finished rows for the replay', async ({
    site,
  }) => {
    const [first, third] = [failingLate(), hanging()];
    const second = vi.fn((n: number) => n * 10);
    const last = vi.fn((n: number, ctx: Context) => (n === 30 && ctx.revision === 1 ? third.handler(n, ctx) : n + 1));
    const p = pipeline('p', (flow, rows: Numbers) =>
      flow.map('last', flow.map('second', first.add(flow, rows), second), last, singly),
    );
    const runtime = await site.worker([p]);
    const id = await runtime.submit(p, upTo(4));
    await Promise.all([third.started, hasDone(runtime, id, 'p/last', 2)]);

    first.last.open();
    const { failure } = await runError(runtime.result(id));

    await third.aborted;
    expect(failure.path).toMatch(/^p\/first\//);
    expect(await statesOf(runtime, id)).toMatchObject({
      'p/first': 'failed',
      'p/second': 'cancelled',
      'p/last': 'cancelled',
    });
    expect(await site.letters()).toMatchObject([{ input: 4 }]);
    first.outage.end();
    expect(await runtime.deadLetters.replay({ run: id })).toMatchObject([
      { status: 'succeeded', value: [11, 21, 31, 41] },
    ]);
    expect(ascending(given(second))).toEqual([1, 2, 3, 4]);
    expect(ascending(given(last))).toEqual([10, 20, 30, 30, 40]);
  });

  it('gives a union none of the rows that had flowed down its branch', async ({ site }) => {
    const [first, second] = [failingLate(), vi.fn((n: number) => n * 10)];
    const p = pipeline('p', (flow, rows: Numbers) =>
      flow.union('all', [flow.map('second', first.add(flow, rows), second), rows], { order: 'concat' }),
    );
    const runtime = await site.worker([p]);
    const id = await runtime.submit(p, upTo(4));
    await hasDone(runtime, id, 'p/second', 3);

    first.last.open();
    const result = await runtime.result(id);

    expect(result.value).toEqual([1, 2, 3, 4]);
    expect(lost(result)).toEqual(['p/first branch 1']);
    first.outage.end();
    expect(await runtime.deadLetters.replay({ run: id })).toMatchObject([{ value: [10, 20, 30, 40, 1, 2, 3, 4] }]);
    expect(second).toHaveBeenCalledTimes(4);
  });

  it.for(['raise', 'deadLetter', 'ignore'] as const)(
    'leaves no trace of a row that failed after it under onError: %s, and the replay tries that row afresh',
    async (onError, { site }) => {
      const [first, refused] = [failingLate(), gate()];
      const second = vi.fn((n: number, ctx: Context) =>
        n === 2 && ctx.revision === 1 ? (refused.open(), fail(fault('invalidData'))) : n * 10 + ctx.attempt,
      );
      const p = pipeline('p', (flow, rows: Numbers) =>
        flow.map('second', first.add(flow, rows), second, { ...singly, onError }),
      );
      const runtime = await site.worker([p]);
      const id = await runtime.submit(p, upTo(4));
      await refused.opened;
      await aMoment();

      first.last.open();
      const error = await runError(runtime.result(id));

      expect(error).toMatchObject({ failure: { message: 'down' }, losses: [] });
      expect(await statesOf(runtime, id)).toMatchObject({ 'p/first': 'failed', 'p/second': 'cancelled' });
      expect(await site.letters()).toMatchObject([{ input: 4 }]);
      first.outage.end();
      expect(await runtime.deadLetters.replay({ run: id })).toMatchObject([
        { status: 'succeeded', value: [11, 21, 31, 41] },
      ]);
    },
  );

  it('is replayed with no need to rerun the steps of partitions that had finished further on', async ({ site }) => {
    const [first, write] = [failingLate(), vi.fn(same<number[]>)];
    const inner = pipeline('inner', (flow, rows: Numbers) => flow.step('write', rows, write));
    const p = pipeline('p', (flow, rows: Numbers) =>
      flow.partition('parts', flow.map('second', first.add(flow, rows), same<number>), inner, { size: 2 }),
    );
    const runtime = await site.worker([p]);
    const id = await runtime.submit(p, upTo(4));
    await hasDone(runtime, id, 'p/parts', 2);
    first.last.open();
    await runError(runtime.result(id));

    first.outage.end();

    expect(await runtime.deadLetters.replay({ run: id })).toMatchObject([{ status: 'succeeded', value: [1, 2, 3, 4] }]);
    expect(given(write)).toEqual([
      [1, 2],
      [3, 4],
    ]);
  });

  it('leaves no gap in the partitions after it for a row whose failure is forgotten', async ({ site }) => {
    const first = failingLate();
    const p = pipeline('p', (flow, rows: Numbers) => {
      const second = flow.map('second', first.add(flow, rows), (n) => first.outage.pass(n, n === 2), {
        onError: 'deadLetter',
      });
      return flow.partition('parts', second, same<number[]>, { size: 2 });
    });
    const runtime = await site.worker([p]);
    const id = await runtime.submit(p, upTo(4));
    await hasDone(runtime, id, 'p/second', 3);
    await aMoment();
    first.last.open();
    await runError(runtime.result(id));

    first.outage.end();

    expect(await runtime.deadLetters.replay({ run: id })).toMatchObject([{ status: 'succeeded', value: [1, 2, 3, 4] }]);
  });

  it('lets a reader that has failed fail the run only once its input has ended', async ({ site }) => {
    const [last, refused] = [gate(), gate()];
    const p = pipeline('p', (flow, rows: Numbers) =>
      flow.map(
        'second',
        flow.map('first', rows, lastAfter(last.opened), singly),
        (n) => (refused.open(), refusingRow(1)(n)),
      ),
    );
    const runtime = await site.worker([p]);
    const id = await runtime.submit(p, upTo(4));
    await refused.opened;
    await aMoment();

    expect((await runtime.inspect(id)).state).toBe('running');
    last.open();
    expect((await runError(runtime.result(id))).failure.message).toBe('bad 1');
    expect(await statesOf(runtime, id)).toMatchObject({ 'p/first': 'succeeded', 'p/second': 'failed' });
    expect(await site.letters()).toMatchObject([{ input: 1 }]);
  });

  it('keeps the letters of what failed inside the pipeline of a partition after it', async ({ site }) => {
    const first = failingLate();
    const inner = pipeline('inner', (flow, rows: Numbers) =>
      flow.map('m', rows, (n) => first.outage.pass(n, n === 2), { onError: 'deadLetter' }),
    );
    const p = pipeline('p', (flow, rows: Numbers) =>
      flow.partition('parts', first.add(flow, rows), inner, { size: 3 }),
    );
    const runtime = await site.worker([p]);
    const id = await runtime.submit(p, upTo(4));
    await hasDone(runtime, id, 'p/parts', 3);

    first.last.open();
    await runError(runtime.result(id));

    expect(await site.letters()).toMatchObject([{ input: 4 }, { input: 2 }]);
    first.outage.end();
    expect(await runtime.deadLetters.replay({ run: id })).toMatchObject([{ status: 'succeeded', value: [1, 2, 3, 4] }]);
  });
});

type Stream = (ctx: Context) => AsyncIterable<number>;

function reading(stream: Stream, work: (n: number) => number) {
  return pipeline('p', (flow, input) => {
    const rows = flow.source('read', input, (_, ctx) => stream(ctx), retry.fixed(1, 1));
    const mapped = flow.map('next', rows, work, { onError: 'deadLetter' });
    return { mapped, list: flow.reduce('list', mapped, (all: number[], n) => [...all, n], []) };
  });
}

/** Yields `rows`, and then does what `then` does. */
async function* yielding(rows: number[], then?: () => unknown): AsyncIterable<number> {
  yield* rows;
  await then?.();
}

/** The first attempt yields 1, 2, 2 and 3; then come what the second yields, and the rows that the reader is called for. */
const secondAttempts: [string, number[], number[]][] = [
  ['the same rows', [1, 2, 2, 3, 4], [1, 2, 2, 3, 4]],
  ['other rows', [1, 5, 2, 4], [1, 2, 2, 3, 4, 5]],
  ['fewer rows', [1], [1, 2, 2, 3]],
  ['no rows', [], [1, 2, 2, 3]],
];

onBothEngines('The readers of a source', (it) => {
  it.for(secondAttempts)(
    'go by its retry alone, which yields %s, and handle no row twice',
    async ([, rows, calls], { site }) => {
      const [broken, work] = [gate(), vi.fn(same<number>)];
      const stream: Stream = (ctx) =>
        ctx.attempt === 1 ? yielding([1, 2, 2, 3], () => broken.opened.then(throwing())) : yielding(rows);
      const runtime = await site.worker([reading(stream, work)]);
      const id = await runtime.submit('p', null);
      await hasDone(runtime, id, 'p/next', 4);

      broken.open();

      expect(await runtime.result(id)).toMatchObject({ status: 'succeeded', value: { mapped: rows, list: rows } });
      expect(ascending(given(work))).toEqual(calls);
    },
  );

  it.for(secondAttempts)(
    'go by its takeover alone, which yields %s, and handle no row twice',
    async ([, rows, calls], { site }) => {
      const work = vi.fn(same<number>);
      const old = await site.worker([reading((ctx) => yielding([1, 2, 2, 3], () => hang(null, ctx)), work)]);
      const id = await old.submit('p', null);
      await hasDone(old, id, 'p/next', 4);

      await old.close();
      const heir = await site.worker([reading(() => yielding(rows), work)]);

      expect(await heir.result(id)).toMatchObject({ status: 'succeeded', value: { mapped: rows, list: rows } });
      expect(ascending(given(work))).toEqual(calls);
    },
  );

  it.for([
    ['keep one letter for a bad row that its retry yields again', [1, 2, 3], [2]],
    ['keep no letter for a bad row that its retry does not yield', [1, 3], []],
  ] as const)('%s', async ([, rows, bad], { site }) => {
    const broken = gate();
    const stream: Stream = (ctx) =>
      ctx.attempt === 1 ? yielding([1, 2], () => broken.opened.then(throwing())) : yielding([...rows]);
    const runtime = await site.worker([reading(stream, refusingRow(2))]);
    const id = await runtime.submit('p', null);
    await hasDone(runtime, id, 'p/next', 2);

    broken.open();
    const result = await runtime.result(id);

    expect(result.value).toEqual({ mapped: [1, 3], list: [1, 3] });
    expect(lost(result)).toEqual(bad.map(() => 'p/next deadLetter 1'));
    expect((await site.letters()).map(({ input }) => input)).toEqual(bad);
  });

  it.for(['retry', 'takeover'])(
    'keep the order of its %s through a partition, and the partitions that are unbroken',
    async (how, { site }) => {
      const [broken, work] = [gate(), vi.fn((rows: number[]) => [rows])];
      const parting = (stream: Stream) =>
        pipeline('p', (flow, input) => {
          const rows = flow.source('read', input, (_, ctx) => stream(ctx), retry.fixed(1, 1));
          return flow.partition('parts', rows, work, { size: 2 });
        });
      const again: Stream = () => yielding([0, 1, 2, 3, 9, 4, 5, 6, 8, 10, 11]);
      const first: Stream = (ctx) =>
        ctx.attempt === 1 ? yielding(upTo(8), () => broken.opened.then(throwing())) : again(ctx);
      const [old, client] = await Promise.all([site.worker([parting(first)]), site.client()]);
      const id = await old.submit('p', null);
      await hasDone(old, id, 'p/parts', 8);
      work.mockClear();

      if (how === 'retry') broken.open();
      else await old.close().then(() => site.worker([parting(again)]));

      expect((await client.result(id)).value).toEqual([[0], [1, 2], [3, 9], [4], [5, 6], [8, 10], [11]]);
      expect(given(work).sort()).toEqual([[0], [11], [3, 9], [4], [8, 10]]);
    },
  );

  it('forget the rows that had failed if it ends by giving null, and try them afresh in the replay', async ({
    site,
  }) => {
    const [broken, outage] = [gate(), new Outage()];
    const p = pipeline('p', (flow, input) => {
      const stream = () => yielding([1, 2], () => broken.opened.then(() => outage.pass(null)));
      const rows = flow.source('read', input, stream, { onError: 'deadLetter' }) as Numbers;
      return flow.map('next', rows, (n) => outage.pass(n, n === 2), { onError: 'deadLetter' });
    });
    const runtime = await site.worker([p]);
    const id = await runtime.submit(p, null);
    await hasDone(runtime, id, 'p/next', 2);

    broken.open();

    expect((await runError(runtime.result(id))).failure).toMatchObject({ path: 'p/next', code: 'WRONG_TYPE' });
    expect((await site.letters()).map(({ path }) => path)).toEqual(['p/next', 'p/read']);
    outage.end();
    expect(await runtime.deadLetters.replay({ run: id })).toMatchObject([{ status: 'succeeded', value: [1, 2] }]);
  });
});
