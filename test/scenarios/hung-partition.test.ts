import { pipeline, type Ref } from 'spillway';
import { expect } from 'vitest';
import { lost, upTo } from '../conformance/helpers.ts';
import { onBothEngines } from '../support/harness.ts';

onBothEngines('One partition of 100 that hangs, with ignoreTimeouts', (it) => {
  it('leaves 99 to merge, and the loss names the missing one', async ({ site }) => {
    // It does not even heed its signal.
    const work = (part: number[]) => (part[0] === 58 ? new Promise<never>(() => undefined) : part);
    const p = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.partition('parts', rows, work, { size: 1, timeoutMs: 500, ignoreTimeouts: true }),
    );

    const result = await site.run(p, upTo(100));

    expect(result).toMatchObject({ status: 'degraded', value: upTo(100).filter((row) => row !== 58) });
    expect(lost(result)).toEqual(['p/parts/57 partition 1']);
    expect(await site.letters()).toMatchObject([{ id: result.losses[0]?.deadLetterIds[0], input: [58] }]);
  });
});
