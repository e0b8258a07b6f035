import { pipeline, retry, type Context, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines } from '../support/harness.ts';
import { ascending, fail, fault, given, lost, Outage, refusing, upTo } from './helpers.ts';

type Rows = Ref<number[]>;

onBothEngines('sink', (it) => {
  it('writes batches, and gives how many rows were written, whatever the handler returns', async ({ site }) => {
    const write = vi.fn((_: number[]) => new AbortController());
    const p = pipeline('p', (flow, rows: Rows) => flow.sink('s', rows, write, { batchSize: 2, concurrency: 1 }));

    expect((await site.run(p, upTo(5))).value).toEqual({ written: 5 });
    expect(given(write)).toEqual([[1, 2], [3, 4], [5]]);
  });

  it('is not called for no rows', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => flow.sink('s', rows, () => fail(fault('logic'))));

    expect((await site.run(p, [])).value).toEqual({ written: 0 });
  });

  it('retries a batch under the same idempotency key', async ({ site }) => {
    const keys: string[] = [];
    const write = (_: number[], ctx: Context) => keys.push(ctx.idempotencyKey) === 1 && fail(fault('network'));
    const p = pipeline('p', (flow, rows: Rows) => flow.sink('s', rows, write, retry.fixed(1, 1)));

    expect((await site.run(p, upTo(3))).value).toEqual({ written: 3 });
    expect(keys).toEqual([keys[0], keys[0]]);
  });

  it.for(['ignore', 'deadLetter'] as const)('does not count a row that is lost under %s', async (onError, { site }) => {
    const p = pipeline('p', (flow, rows: Rows) => flow.sink('s', rows, refusing(3), { bisect: true, onError }));

    const result = await site.run(p, upTo(8));

    expect(result.value).toEqual({ written: 7 });
    expect(result.losses).toMatchObject([{ count: 1 }]);
  });

  it('is sent only the new rows in a replay, and whatever reads its count gets the new one', async ({ site }) => {
    const outage = new Outage();
    const write = vi.fn((_: number[]) => undefined);
    const p = pipeline('p', (flow, rows: Rows) => {
      const made = flow.map('m', rows, (row) => outage.pass(row, row % 100 === 0), { onError: 'deadLetter' });
      return flow.step('count', flow.sink('s', made, write), ({ written }) => written, { onReplay: 'rerun' });
    });
    const worker = await site.worker([p]);
    const first = await worker.run(p, upTo(250));
    outage.end();
    write.mockClear();

    expect([first.value, lost(first)]).toEqual([248, ['p/m deadLetter 2']]);
    expect(await worker.deadLetters.replay({ run: first.id })).toMatchObject([{ status: 'succeeded', value: 250 }]);
    expect(ascending(given(write).flat())).toEqual([100, 200]);
  });
});
