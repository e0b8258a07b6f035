import { pipeline, type Ref } from 'spillway';
import { expect } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';

function positive(n: number) {
  if (n < 0) throw new Error('Negative.');
  return n;
}

onBothEngines("A batch's edited input", (it) => {
  it('D3: is refused unless it has as many rows as the batch', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.mapBatches('a', rows, (batch) => batch.map(positive), { batchSize: 2 }),
    );
    const runtime = await site.worker([p]);
    await runError(runtime.run(p, [1, 2, -3, 4]));

    for (const input of [[3], [3, 4, 5], 'ab', null])
      await expect(runtime.deadLetters.replay({}, { input })).rejects.toThrow('must be an array of 2');

    expect(await runtime.deadLetters.replay({}, { input: [3, 4] })).toMatchObject([
      { revision: 2, value: [1, 2, 3, 4] },
    ]);
  });

  it('D3: is a list even for one key of a batched lookup in a called pipeline', async ({ site }) => {
    const lookup = { getMany: (keys: readonly number[]) => new Map(keys.map((key) => [key, { v: positive(key) }])) };
    const inner = pipeline('inner', (flow, rows: Ref<{ k: number }[]>) =>
      flow.join('a', rows, lookup, { on: 'k', type: 'inner', ignoreFailures: false }),
    );
    const p = pipeline('p', (flow, rows: Ref<{ k: number }[]>) => flow.call('c', inner, rows));
    const runtime = await site.worker([p, inner]);
    await runError(runtime.run(p, [{ k: -1 }]));

    await expect(runtime.deadLetters.replay({}, { input: 1 })).rejects.toThrow('must be an array of 1');
    expect(await runtime.deadLetters.replay({}, { input: [1] })).toMatchObject([{ value: [{ k: -1, v: 1 }] }]);
  });
});
