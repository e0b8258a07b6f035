import { pipeline, retry, type Context, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines } from '../support/harness.ts';
import {
  aMoment,
  ascending,
  fail,
  fault,
  gate,
  given,
  hang,
  lost,
  refusing,
  refusingRow,
  same,
  upTo,
} from './helpers.ts';

type Rows = Ref<number[]>;

onBothEngines('Rows and batches', (it) => {
  it('P6: only the failing row is retried', async ({ site }) => {
    const handler = vi.fn((row: number, ctx: Context) =>
      row === 2 && ctx.attempt < 3 ? fail(fault('network')) : row * 10,
    );
    const p = pipeline('p', (flow, rows: Rows) => flow.map('m', rows, handler, retry.fixed(2, 1)));

    expect(await site.run(p, [1, 2, 3])).toMatchObject({ status: 'succeeded', value: [10, 20, 30] });
    expect(ascending(given(handler))).toEqual([1, 2, 2, 2, 3]);
  });

  it.for([1, 3])(
    'P6: output is in input order when the first row ends last (chunks of %i)',
    async (chunkSize, { site }) => {
      const last = gate();
      const handler = async (row: number): Promise<number> => {
        if (row === 1) await last.opened.then(aMoment);
        if (row === 3) last.open();
        return row;
      };
      const p = pipeline('p', (flow, rows: Rows) => flow.map('m', rows, handler, { chunkSize, concurrency: 3 }));

      expect((await site.run(p, [1, 2, 3])).value).toEqual([1, 2, 3]);
    },
  );

  it('P6: a null stands for an ignored row', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.map('m', rows, refusingRow(2, 4), { onError: 'ignore', chunkSize: 2 }),
    );

    const result = await site.run(p, [1, 2, 3, 4, 5]);

    expect(result.value).toEqual([1, null, 3, null, 5]);
    expect(lost(result)).toEqual(['p/m ignored 2']);
  });

  it('P6: with as, the null goes into that column and the row stays', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<{ id: number }[]>) =>
      flow.map('m', rows, refusingRow(2), { on: 'id', as: 'copy', onError: 'log' }),
    );

    expect((await site.run(p, [{ id: 1 }, { id: 2 }])).value).toEqual([
      { id: 1, copy: 1 },
      { id: 2, copy: null },
    ]);
  });

  it('P6: timeoutMs bounds each row', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.map('m', rows, (row, ctx) => (row === 2 ? hang(row, ctx) : row), { timeoutMs: 400, ignoreOn: ['timeout'] }),
    );

    expect((await site.run(p, [1, 2, 3])).value).toEqual([1, null, 3]);
  });

  it('P6: a row that is raised fails the map, with one letter for that row', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => flow.map('m', rows, refusingRow(3), { chunkSize: 2 }));

    expect((await site.fail(p, upTo(6))).failure.message).toBe('bad 3');
    expect(await site.letters()).toMatchObject([{ input: 3 }]);
  });

  it('P6: a map of no rows calls nothing', async ({ site }) => {
    const handler = vi.fn(same);
    const p = pipeline('p', (flow, rows: Rows) => flow.map('m', rows, handler));

    expect(await site.run(p, [])).toMatchObject({ status: 'succeeded', value: [] });
    expect(handler).not.toHaveBeenCalled();
  });

  it('P6: with by, each row and each batch comes with the other inputs whole', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => {
      const input = { n: rows, factor: flow.step('factor', rows, () => 10) };
      return {
        single: flow.map('single', input, ({ n, factor }) => n * factor, { by: 'n' }),
        batched: flow.mapBatches('batched', input, ({ n, factor }) => n.map((row) => row + factor), { by: 'n' }),
      };
    });

    expect((await site.run(p, [1, 2])).value).toEqual({ single: [10, 20], batched: [11, 12] });
  });

  it('P6: concurrency bounds the calls in flight over all workers', async ({ site }) => {
    let [inFlight, most] = [0, 0];
    const handler = async (row: number): Promise<number> => {
      most = Math.max(most, ++inFlight);
      await aMoment();
      inFlight--;
      return row;
    };
    const p = pipeline('p', (flow, rows: Rows) => flow.map('m', rows, handler, { concurrency: 3, chunkSize: 2 }));
    await site.worker([p]);

    expect((await site.run(p, upTo(8))).value).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
    expect(most).toBeLessThanOrEqual(3);
  });

  it('P6: every row of a failed batch becomes null', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.mapBatches('m', rows, refusing(4), { batchSize: 3, onError: 'ignore' }),
    );

    const result = await site.run(p, upTo(7));

    expect(result.value).toEqual([1, 2, 3, null, null, null, 7]);
    expect(lost(result)).toEqual(['p/m ignored 3']);
  });

  it('P6: a failed batch is retried whole, and no other', async ({ site }) => {
    const handler = vi.fn((batch: number[], ctx: Context) => (ctx.attempt === 1 ? refusing(3)(batch) : batch));
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.mapBatches('m', rows, handler, { batchSize: 2, ...retry.fixed(1, 1) }),
    );

    expect((await site.run(p, upTo(5))).value).toEqual([1, 2, 3, 4, 5]);
    expect(given(handler).map(String).sort()).toEqual(['1,2', '3,4', '3,4', '5']);
  });

  it('P6: bisect halves a failed batch until the bad row stands alone', async ({ site }) => {
    const handler = vi.fn(refusing(6));
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.mapBatches('m', rows, handler, { batchSize: 8, bisect: true, onError: 'ignore' }),
    );

    const result = await site.run(p, upTo(8));

    expect(result.value).toEqual([1, 2, 3, 4, 5, null, 7, 8]);
    expect(lost(result)).toEqual(['p/m ignored 1']);
    expect(
      given(handler)
        .map((batch) => batch.join(''))
        .sort(),
    ).toEqual(['1234', '12345678', '5', '56', '5678', '6', '78']);
  });

  it('P6: bisect leaves a letter for each bad row only', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.mapBatches('m', rows, refusing(1, 5), { batchSize: 7, bisect: true, onError: 'deadLetter' }),
    );

    expect((await site.run(p, upTo(7))).value).toEqual([2, 3, 4, 6, 7]);
    expect(await site.letters()).toMatchObject([
      { input: 1, failure: { message: 'bad 1' } },
      { input: 5, failure: { message: 'bad 5' } },
    ]);
  });

  it('P6: a batch handler that returns too few rows fails, and does not shift the rest', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => flow.mapBatches('m', rows, (batch) => batch.slice(1)));

    expect((await site.fail(p, upTo(3))).failure.message).toMatch(/2.*3|3.*2/);
  });
});
