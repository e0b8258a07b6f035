import { pipeline, type Ref } from 'spillway';
import { expect } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';

onBothEngines("A union's edited input", (it) => {
  it('D3: is merged when it has the form that the letter shows', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.union('all', [rows, flow.step('more', rows, () => 2 as unknown as number[])]),
    );
    const runtime = await site.worker([p]);
    await runError(runtime.run(p, [1, 3]));
    expect(await site.letters()).toMatchObject([{ input: { 0: [1, 3], 1: 2 } }]);

    const [outcome] = await runtime.deadLetters.replay({}, { input: { 0: [1, 3], 1: [2] } });

    expect(outcome?.value).toEqual([1, 2, 3]);
  });
});
