import { pipeline, type Pipeline, type Ref } from 'spillway';
import { expect } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';
import { collect, eventually, hang, refusingRow, same, upTo } from './helpers.ts';
import type { Context } from 'spillway';

/** Never ends for the row 3. */
const but3 =
  <R>(give: (row: number) => R) =>
  (row: number, ctx: Context) =>
    row === 3 ? hang(row, ctx) : give(row);
const allBut3 = (rows: number[], ctx: Context) => (rows.includes(3) ? hang(rows, ctx) : rows);
const doubled = pipeline('doubled', (flow, rows: Ref<number[]>) =>
  flow.map(
    'm',
    rows,
    but3((row) => 2 * row),
  ),
);

async function* firstTwo(_: unknown, ctx: Context) {
  yield* [1, 2];
  await hang(_, ctx);
}

const cases: [string, Pipeline<number[]>, number[]][] = [
  ['a map', doubled, [2, 4, 8, 10, 12]],
  ['a call', pipeline('p', (flow, rows: Ref<number[]>) => flow.call('c', doubled, rows)), [2, 4, 8, 10, 12]],
  [
    'a filter',
    pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.filter(
        'f',
        rows,
        but3((row) => row % 2 === 0),
      ),
    ),
    [2, 4, 6],
  ],
  [
    'a flat map',
    pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.flatMap(
        'f',
        rows,
        but3((row) => (row < 5 ? [row, -row] : [])),
      ),
    ),
    [1, -1, 2, -2, 4, -4],
  ],
  [
    'a batch map',
    pipeline('p', (flow, rows: Ref<number[]>) => flow.mapBatches('b', rows, allBut3, { batchSize: 2 })),
    [1, 2, 5, 6],
  ],
  [
    'a partition',
    pipeline('p', (flow, rows: Ref<number[]>) => flow.partition('e', rows, allBut3, { size: 2 })),
    [1, 2, 5, 6],
  ],
  ['a source', pipeline('p', (flow, rows: Ref<number[]>) => flow.source('s', rows, firstTwo)), [1, 2]],
];

onBothEngines('the rows that are done so far', (it) => {
  it.for(cases)(
    'are given in order, while the run goes on and once it is cancelled: %s',
    async ([, p, done], { site }) => {
      await site.worker([p]);
      const client = await site.client();
      const id = await client.submit(p, upTo(6));
      await eventually(async () => expect(await collect(client.rows(id, { partial: true }))).toEqual(done));
      await client.cancel(id);
      expect(await collect(client.rows(id, { partial: true }))).toEqual(done);
    },
  );

  it('are none before the run has begun, and those of no node but the last', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<number[]>) => flow.step('s', flow.map('m', rows, same), allBut3));
    const client = await site.client();
    const id = await client.submit(p, upTo(6));
    expect(await collect(client.rows(id, { partial: true }))).toEqual([]);
    await site.worker([p]);
    await eventually(async () => expect((await client.inspect(id)).children[0]?.state).toBe('succeeded'));
    expect(await collect(client.rows(id, { partial: true }))).toEqual([]);
  });

  it('are those before the failure of a failed run, and all of one that has succeeded', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.map('m', rows, refusingRow(3), { concurrency: 1, chunkSize: 1 }),
    );
    const worker = await site.worker([p]);
    const { runId } = await runError(worker.run(p, upTo(6)));
    expect(await collect(worker.rows(runId, { partial: true }))).toEqual([1, 2]);
    expect(await collect(worker.rows((await worker.run(p, [4, 5])).id, { partial: true }))).toEqual([4, 5]);
  });
});
