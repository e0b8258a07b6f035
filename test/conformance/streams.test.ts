import { pipeline, retry, type Context, type Ref } from 'spillway';
import { expect } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';
import { aMoment, collect, fault, refusingRow, same, throwing, upTo } from './helpers.ts';

type Rows = Ref<number[]>;

async function* counting(count: number, error?: Error): AsyncIterable<number> {
  await aMoment();
  yield* upTo(count);
  if (error) throw error;
}

const total = pipeline('total', (flow, rows: Rows) => flow.reduce('sum', rows, (sum, n) => sum + n, 0));

onBothEngines('Streams', (it) => {
  it('streams rows from a source through a map into a reduce', async ({ site }) => {
    const p = pipeline('p', (flow, count: Ref<number>) =>
      flow.call(
        'sub',
        total,
        flow.map(
          'double',
          flow.source('read', count, (n) => counting(n)),
          (n) => n * 2,
        ),
      ),
    );

    expect((await site.run(p, 20_000)).value).toBe(400_020_000);
  });

  it('begins a source again on a retry, and keeps none of the rows of the attempt that failed', async ({ site }) => {
    const read = (count: number, ctx: Context) =>
      ctx.attempt === 1 ? counting(5000, fault('network')) : counting(count);

    expect(
      (
        await site.run(
          pipeline('p', (flow, count: Ref<number>) => flow.source('read', count, read, retry.fixed(1, 1))),
          3,
        )
      ).value,
    ).toEqual([1, 2, 3]);
  });

  it('reduces in order, and starts each attempt and each run from a fresh initial value', async ({ site }) => {
    const add = (seen: number[], n: number, ctx: Context): number[] => {
      seen.push(ctx.attempt === 1 ? refusingRow(3)(n) : n);
      return seen;
    };
    const p = pipeline('p', (flow, rows: Rows) => flow.reduce('list', rows, add, [], retry.fixed(1, 1)));
    const runtime = await site.worker([p]);

    expect((await runtime.run(p, [2, 1, 3])).value).toEqual([2, 1, 3]);
    expect((await runtime.run(p, [])).value).toEqual([]);
  });

  it.for([true, false])(
    'takes a stream of rows as the input, from a client (durable: %s)',
    async (durable, { site }) => {
      const worker = await site.worker([total]);
      const caller = await (durable ? site.client() : site.onlineCaller(worker));

      expect((await caller.run(total, counting(20_000), { durable })).value).toBe(200_010_000);
    },
  );

  it('takes a stream with no rows', async ({ site }) => {
    expect((await site.run(total, counting(0))).value).toBe(0);
  });

  it('stores no run when the stream of its input breaks', async ({ site }) => {
    const runtime = await site.worker([total]);

    await expect(runtime.submit(total, counting(5000, new Error('disk unplugged')))).rejects.toThrow('disk unplugged');
    expect((await runtime.runs()).items).toEqual([]);
  });

  it('streams a result in order, in another runtime, without loading it', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => flow.map('m', rows, same));
    const { id, value } = await site.run(p, counting(20_000), { value: false });
    const rows = (await site.client()).rows<number>(id);

    expect(value).toBeUndefined();
    expect(await collect(rows)).toEqual(upTo(20_000));
    expect((await collect(rows.batches())).flat()).toHaveLength(20_000);
  });

  it('streams a result that is not an array as one row, after waiting for it', async ({ site }) => {
    const runtime = await site.worker([total]);

    expect(await collect(runtime.rows(await runtime.submit(total, [1, 2])))).toEqual([3]);
  });

  it('fails the stream of a failed run as result does', async ({ site }) => {
    const runtime = await site.worker([pipeline('p', (flow, rows: Rows) => flow.step('a', rows, throwing()))]);
    const { runId } = await runError(runtime.run('p', [1]));

    await expect(collect(runtime.rows(runId))).rejects.toMatchObject({
      name: 'RunError',
      failure: { message: 'down' },
    });
  });

  it('gives a node the losses on the way to a ref, and no others', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => {
      const aside = flow.step('aside', rows, throwing(), { onError: 'ignore' });
      const kept = flow.map('next', flow.map('m', rows, refusingRow(1, 2), { onError: 'deadLetter' }), same);
      return flow.step('report', { losses: flow.losses(kept), none: flow.losses(rows) }, same, { after: aside });
    });

    const { value } = await site.run(p, [1, 2, 3]);

    const deadLetterIds = (await site.letters()).map(({ id }) => id);
    expect(value).toMatchObject({ losses: [{ path: 'p/m', kind: 'deadLetter', count: 2, deadLetterIds }], none: [] });
  });

  it('lets a branch degrade although its losses are read', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => {
      const bad = flow.step('bad', rows, throwing());
      const all = flow.union('all', [bad, rows]);
      return { all, ofBranch: flow.losses(bad), ofUnion: flow.losses(all) };
    });

    const loss = { path: 'p/bad', kind: 'branch' };
    expect((await site.run(p, [1])).value).toMatchObject({ all: [1], ofBranch: [loss], ofUnion: [loss] });
  });
});
