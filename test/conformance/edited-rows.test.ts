import { pipeline, type Ref } from 'spillway';
import { expect } from 'vitest';
import { onBothEngines } from '../support/harness.ts';

onBothEngines("A row's edited input", (it) => {
  it('D3: is used after an earlier edit of the same letter has failed the run', async ({ site }) => {
    const double = (n: number) => {
      if (n < 0) throw new Error('Negative.');
      return n * 2;
    };
    const p = pipeline('p', (flow, rows: Ref<{ n: number }[]>) =>
      flow.map('a', rows, double, { on: 'n', as: 'twice', onError: 'deadLetter' }),
    );
    const runtime = await site.worker([p]);
    const { losses } = await runtime.run(p, [{ n: -1 }]);
    const id = losses[0]?.deadLetterIds[0] ?? '';
    expect(await runtime.deadLetters.replay(id, { input: 3 })).toMatchObject([{ status: 'failed' }]);

    const outcomes = await runtime.deadLetters.replay(id, { input: { n: 3 } });

    expect(outcomes).toMatchObject([{ status: 'succeeded', value: [{ n: 3, twice: 6 }] }]);
    expect(await site.letters()).toEqual([]);
  });
});
