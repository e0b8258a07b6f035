import { param, pipeline, retry, type Context, type Params, type PartitionOptions, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';
import {
  actorAt,
  aMoment,
  eventually,
  fail,
  fault,
  gate,
  given,
  hang,
  hanging,
  lost,
  refusing,
  same,
  statesOf,
  throwing,
  upTo,
} from './helpers.ts';

type Rows = Ref<number[]>;
type Work = (rows: number[], ctx: Context) => number[] | Promise<number[]>;

const parted = (work: Work, options: PartitionOptions) =>
  pipeline('p', (flow, rows: Rows) => flow.partition('parts', rows, work, options));

const hangsOnTwo: Work = (rows, ctx) => (rows.includes(2) ? hang(rows, ctx) : rows);
const lengthOf: Work = (rows) => [rows.length];

onBothEngines('Partitions', (it) => {
  it('S1: rows are cut into consecutive partitions, and other inputs go whole to each', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.partition(
        'parts',
        { cut: rows, whole: rows },
        ({ cut, whole }) => [`${cut.join('')} of ${whole.join('')}`],
        { size: 2, by: 'cut' },
      ),
    );

    expect((await site.run(p, upTo(5))).value).toEqual(['12 of 12345', '34 of 12345', '5 of 12345']);
  });

  it('S1: each partition is an actor with its own retries', async ({ site }) => {
    const work: Work = (rows, ctx) => (ctx.attempt < (rows[0] ?? 0) ? fail(fault('network')) : rows);
    const p = parted(work, { size: 1, ...retry.fixed(2, 1) });
    const runtime = await site.worker([p]);

    const { id, value } = await runtime.run(p, [3, 1, 3]);

    expect(value).toEqual([3, 1, 3]);
    expect((await actorAt(runtime, id, 'p/parts'))?.children).toMatchObject([
      { path: 'p/parts/0', kind: 'part', attempt: 3 },
      { path: 'p/parts/1', kind: 'part', attempt: 1 },
      { path: 'p/parts/2', kind: 'part', attempt: 3 },
    ]);
  });

  it('S1: results merge in partition order, whichever ends first', async ({ site }) => {
    const lastDone = gate();
    const work: Work = async (rows) => {
      if (rows.includes(1)) await lastDone.opened.then(aMoment);
      else lastDone.open();
      return rows;
    };

    expect((await site.run(parted(work, { size: 2 }), upTo(4))).value).toEqual([1, 2, 3, 4]);
  });

  it('S1: a pipeline can be the work of each partition, also on a worker with one slot', async ({ site }) => {
    const inner = pipeline('inner', (flow, rows: Rows) => flow.partition('again', rows, lengthOf, { size: 2 }));
    const p = pipeline('p', (flow, rows: Rows) => flow.partition('parts', rows, inner, { size: 3 }));
    const runtime = await site.worker([p], { concurrency: 1 });

    expect((await runtime.run(p, upTo(7))).value).toEqual([2, 1, 2, 1, 1]);
  });

  it('S1: concurrency: 1 runs one partition at a time', async ({ site }) => {
    const events: string[] = [];
    const work: Work = async (rows) => {
      events.push('start');
      await aMoment();
      events.push('end');
      return rows;
    };

    await site.run(parted(work, { size: 1, concurrency: 1 }), [1, 2]);

    expect(events).toEqual(['start', 'end', 'start', 'end']);
  });

  it('S2: by default one failed partition fails the node with its failure, and the others finish', async ({ site }) => {
    const p = parted(refusing(1), { size: 1, concurrency: 1 });
    const runtime = await site.worker([p]);

    const { runId, failure } = await runError(runtime.run(p, [1, 2, 3]));

    expect(failure).toMatchObject({ message: 'bad 1', path: 'p/parts/0' });
    expect(await statesOf(runtime, runId)).toMatchObject({
      'p/parts': 'failed',
      'p/parts/1': 'succeeded',
      'p/parts/2': 'succeeded',
    });
  });

  it('S2: with the switch, failed partitions are dropped and the rest merge', async ({ site }) => {
    const result = await site.run(parted(refusing(3, 7), { size: 2, ignoreFailures: true }), upTo(7));

    expect(result).toMatchObject({ status: 'degraded', value: [1, 2, 5, 6] });
    expect(lost(result)).toEqual(['p/parts/1 partition 2', 'p/parts/3 partition 1']);
  });

  it('S2: if all fail, the node fails with the causes, and has no letter of its own', async ({ site }) => {
    const { failure } = await site.fail(parted(refusing(1, 2), { size: 1, ignoreFailures: true }), [1, 2]);

    expect(failure.path).toBe('p/parts');
    expect(failure.causes?.map(({ message }) => message).sort()).toEqual(['bad 1', 'bad 2']);
    expect((await site.letters()).map(({ path }) => path)).toEqual(['p/parts/0', 'p/parts/1']);
  });

  it.for([19, '95%'] as const)(
    'S2: minSuccess: %s allows one failure in twenty, and not two',
    async (minSuccess, { site }) => {
      const p = parted(refusing(0), { size: 1, ignoreFailures: true, minSuccess });
      const runtime = await site.worker([p]);

      expect((await runtime.run(p, [0, ...upTo(19)])).value).toHaveLength(19);
      expect((await runError(runtime.run(p, [0, 0, ...upTo(18)]))).failure.causes).toHaveLength(2);
    },
  );

  it('S3: a cancellation is not dropped as a partition failure', async ({ site }) => {
    const second = hanging();
    const p = parted((rows, ctx) => (rows.includes(2) ? second.handler(rows, ctx) : rows), {
      size: 1,
      ignoreFailures: true,
      ignoreTimeouts: true,
    });
    const runtime = await site.worker([p]);
    const id = await runtime.submit(p, [1, 2]);
    await second.started;

    await runtime.cancel(id);

    expect(await runError(runtime.result(id))).toMatchObject({ status: 'cancelled', losses: [] });
  });

  it('S3: a fatal failure is not dropped', async ({ site }) => {
    const p = parted((rows) => (rows.includes(2) ? fail(fault('assertion')) : rows), { size: 1, ignoreFailures: true });

    expect((await site.fail(p, [1, 2])).failure.kind).toBe('assertion');
  });

  it("S3: the runtime's own timeout is not dropped", async ({ site }) => {
    const { failure } = await site.fail(parted(hangsOnTwo, { size: 1, ignoreFailures: true, timeoutMs: 300 }), [1, 2]);

    expect(failure).toMatchObject({ kind: 'timeout', path: 'p/parts/1' });
  });

  it("S3: nor is the runtime's timeout of a node inside a partition's pipeline", async ({ site }) => {
    const inner = pipeline('inner', (flow, rows: Rows) => flow.step('a', rows, hangsOnTwo, { timeoutMs: 300 }));
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.partition('parts', rows, inner, { size: 1, ignoreFailures: true }),
    );

    expect((await site.fail(p, [1, 2])).failure).toMatchObject({ kind: 'timeout', path: 'p/parts/1/a' });
  });

  it('S3: ignoreTimeouts drops a partition that times out', async ({ site }) => {
    const result = await site.run(
      parted(hangsOnTwo, { size: 1, ignoreFailures: true, ignoreTimeouts: true, timeoutMs: 400 }),
      [1, 2, 3],
    );

    expect(result.value).toEqual([1, 3]);
    expect(lost(result)).toEqual(['p/parts/1 partition 1']);
  });

  it("S3: ignoreTimeouts drops the partitions that are not done by the node's deadlineMs", async ({ site }) => {
    const result = await site.run(
      parted(hangsOnTwo, { size: 1, ignoreFailures: true, ignoreTimeouts: true, deadlineMs: 2000 }),
      [1, 2, 3],
    );

    expect(result.value).toEqual([1, 3]);
    expect(lost(result)).toEqual(['p/parts/1 partition 1']);
  });

  it('S3: a timeout that a handler throws is dropped like any failure', async ({ site }) => {
    const p = parted((rows) => (rows.includes(2) ? fail(fault('timeout')) : rows), { size: 1, ignoreFailures: true });

    expect((await site.run(p, [1, 2])).value).toEqual([1]);
  });

  it('S4: empty input makes no partition and an empty result', async ({ site }) => {
    const work = vi.fn(lengthOf);

    expect(await site.run(parted(work, { size: 2, ignoreFailures: true }), [])).toMatchObject({
      status: 'succeeded',
      value: [],
    });
    expect(work).not.toHaveBeenCalled();
  });

  it.for([0, -1])('S4: a size of %i makes one partition', async (size, { site }) => {
    expect((await site.run(parted(lengthOf, { size }), upTo(5))).value).toEqual([5]);
  });

  it('S4: a size comes from a param, from its default, or from a ref', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => ({
      set: flow.partition('set', rows, lengthOf, { size: param('size', 4) }),
      unset: flow.partition('unset', rows, lengthOf, { size: param('other', 4) }),
      read: flow.partition('read', rows, lengthOf, { size: flow.step('size', rows, () => 3) }),
    }));

    expect((await site.run(p, upTo(5), { params: { size: '2' } })).value).toEqual({
      set: [2, 2, 1],
      unset: [4, 1],
      read: [3, 2],
    });
  });

  it.for<Params>([{}, { size: 2.5 }, { size: 'ten' }])(
    'S4: the params %j are a definition failure that names the param',
    async (params, { site }) => {
      const { failure } = await site.fail(parted(same, { size: param('size'), ignoreFailures: true }), [1], { params });

      expect(failure).toMatchObject({ kind: 'definition', path: 'p/parts' });
      expect(failure.message).toContain("'size'");
    },
  );

  it('S5: the caller of an async call does not wait, and gets the id of a child run', async ({ site }) => {
    const release = gate();
    const child = pipeline('child', (flow, n: Ref<number>) =>
      flow.step('a', n, (value) => release.opened.then(() => value * 2)),
    );
    const p = pipeline('p', (flow, n: Ref<number>) => flow.call('later', child, n, { async: true }));
    const runtime = await site.worker([p]);

    const { id, status, value: childId } = await runtime.run(p, 21);
    release.open();

    expect(status).toBe('succeeded');
    expect((await runtime.result(childId)).value).toBe(42);
    expect(await runtime.inspect(childId)).toMatchObject({ pipeline: 'child', parent: id });
  });

  it.for([true, false])(
    "S5: an async call's failure is a letter of the child, unseen by the caller (durable: %s)",
    async (durable, { site }) => {
      const work = vi.fn<Work>(throwing());
      const child = pipeline('child', (flow, rows: Rows) => flow.step('a', rows, work));
      const p = pipeline('p', (flow, rows: Rows) => flow.call('later', child, rows, { async: true }));

      const result = await site.run(p, [1], { durable });

      expect(result).toMatchObject({ status: 'succeeded', losses: [] });
      await eventually(async () =>
        expect(await site.letters()).toMatchObject([{ runId: result.value, path: 'child/a', input: [1] }]),
      );
      expect(given(work)).toEqual([[1]]);
    },
  );
});
