import { pipeline, type Ref } from 'spillway';
import { expect } from 'vitest';
import { onBothEngines } from '../support/harness.ts';

onBothEngines('A step that a replay must skip', (it) => {
  it('D5: is not repeated unasked when its partition is cut again', async ({ site }) => {
    let isFixed = false;
    const mailed: number[][] = [];
    const mail = pipeline('mail', (flow, input: Ref<{ rows: number[]; prices: number[] }>) =>
      flow.step('send', input, ({ rows }) => (mailed.push(rows), rows), { onReplay: 'skip' }),
    );
    const price = (n: number) => {
      if (n === 2 && !isFixed) throw new Error('No price.');
      return n;
    };
    const p = pipeline('p', (flow, rows: Ref<number[]>) => {
      const prices = flow.map('prices', rows, price, { onError: 'deadLetter' });
      return flow.partition('parts', { rows, prices }, mail, { by: 'rows', size: 2 });
    });
    const runtime = await site.worker([p, mail]);
    await runtime.run(p, [1, 2]);
    isFixed = true;

    await expect(runtime.deadLetters.replay({})).rejects.toThrow(/p\/parts\/\*\/send again.*'skip' has no result/);
    expect(mailed).toEqual([[1, 2]]);

    expect(await runtime.deadLetters.replay({}, { rerunSteps: true })).toMatchObject([{ status: 'succeeded' }]);
    expect(mailed).toHaveLength(2);
  });
});
