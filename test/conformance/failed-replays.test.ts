import { pipeline, type Context, type Flow, type Ref } from 'spillway';
import { expect } from 'vitest';
import { onBothEngines } from '../support/harness.ts';
import { fail, fault } from './helpers.ts';

const held = { onError: 'deadLetter' } as const;

/** Row 2 is held out, fails the second and third revisions, is held out again, and heals in the fifth. */
function fetchRow(row: number, { revision }: Context): number {
  const kind = (['timeout', 'schema', 'schema', 'timeout'] as const)[revision - 1];
  return row === 2 && kind ? fail(fault(kind)) : row;
}

const nodes = {
  map: (flow: Flow, rows: Ref<number[]>) => flow.map('a', rows, fetchRow, held),
  mapBatches: (flow: Flow, rows: Ref<number[]>) =>
    flow.mapBatches('a', rows, (batch, ctx) => batch.map((row) => fetchRow(row, ctx)), { ...held, bisect: true }),
};

onBothEngines('A held-out row that fails its replay fatally', (it) => {
  for (const [kind, node] of Object.entries(nodes)) {
    it(`D1, D6: keeps its one letter, with a longer history, in ${kind}`, async ({ site }) => {
      const p = pipeline('p', node);
      const runtime = await site.worker([p]);
      const { losses } = await runtime.run(p, [1, 2, 3]);
      const id = losses[0]?.deadLetterIds[0] ?? '';

      for (const status of ['failed', 'failed', 'degraded']) {
        expect(await runtime.deadLetters.replay(id)).toMatchObject([{ status }]);
        expect(await site.letters()).toMatchObject([{ id, input: 2 }]);
      }

      const { failures } = await runtime.deadLetters.get(id);
      expect(failures.map((failure) => failure.kind)).toEqual(['timeout', 'schema', 'schema', 'timeout']);
      expect(await runtime.deadLetters.replay(id)).toMatchObject([{ status: 'succeeded', value: [1, 2, 3] }]);
      expect(await site.letters()).toEqual([]);
    });
  }
});
