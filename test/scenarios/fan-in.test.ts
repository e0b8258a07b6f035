import { pipeline, RunError, type Context, type Ref } from 'spillway';
import { expect } from 'vitest';
import { fail, fault, hang, same, statesOf, upTo } from '../conformance/helpers.ts';
import { onBothEngines } from '../support/harness.ts';

const fates = ['succeeds', 'fails', 'is fatal', 'times out'] as const;
type Fate = (typeof fates)[number];

function meet(fate: Fate | undefined, ctx: Context): Fate[] | Promise<never> {
  if (fate === 'times out') return hang(null, ctx);
  return fate === 'succeeds' ? [fate] : fail(fault(fate === 'fails' ? 'network' : 'assertion'));
}

const limit = { timeoutMs: 20 };
const first = ([fate]: Fate[], ctx: Context) => meet(fate, ctx);
const child = pipeline('child', (flow, given: Ref<Fate[]>) => flow.step('a', given, first, limit));
const parents = [
  pipeline('partition', (flow, given: Ref<Fate[]>) => flow.partition('p', given, first, { size: 1, ...limit })),
  pipeline('pipelines', (flow, given: Ref<Fate[]>) => flow.partition('p', given, child, { size: 1 })),
  pipeline('map', (flow, given: Ref<Fate[]>) => flow.map('m', given, meet, limit)),
  pipeline('union', (flow, given: Ref<Fate[]>) =>
    flow.union(
      'all',
      [0, 1, 2].map((at) => flow.step(`b${at}`, given, (all, ctx) => meet(all[at], ctx), limit)),
    ),
  ),
];
/** Every choice of three fates, whatever their order. */
const mixes = fates.flatMap((a, i) => fates.slice(i).flatMap((b, j) => fates.slice(i + j).map((c) => [a, b, c])));

onBothEngines('Fan-in', (it) => {
  it.for(parents)('a parent reaches a final state with any mix of failed children: $name', async (parent, { site }) => {
    const runtime = await site.worker([parent]);

    const check = async (given: Fate[]): Promise<void> => {
      const id = await runtime.submit(parent, given);
      const { status } = await runtime.result(id).catch((error) => (error instanceof RunError ? error : fail(error)));

      const survivable = parent.name === 'union' && given.includes('succeeds') && !given.includes('is fatal');
      if (given.some((fate) => fate !== 'succeeds'))
        expect(survivable ? ['degraded', 'failed'] : ['failed'], String(given)).toContain(status);
      const unfinished = Object.values(await statesOf(runtime, id)).filter(
        (state) => !['succeeded', 'degraded', 'failed', 'cancelled', 'abandoned'].includes(state),
      );
      expect(unfinished, String(given)).toEqual([]);
    };

    await Promise.all(mixes.map(check));
  });

  it('the fan-in happens though every fan-out is empty and a branch is not chosen', async ({ site }) => {
    const never = () => fail(new Error('There is nothing to call this for.'));
    const p = pipeline('p', (flow, rows: Ref<{ id: number }[]>) => {
      const hasRows = flow.step('has rows', rows, (all) => all.length > 0);
      const branches = [
        flow.partition('partition', rows, never, { size: 1 }),
        flow.map('map', rows, never),
        flow.mapBatches('batches', rows, never),
        flow.join('join', rows, never, { on: 'id', type: 'inner' }),
        flow.when('when', hasRows, { ifTrue: (f) => f.step('chosen', rows, never), ifFalse: () => rows }),
      ];
      const all = flow.union('all', [...branches, flow.step('other', rows, () => upTo(2))]);
      return flow.step('report', { all, count: flow.reduce('count', rows, never, 0) }, same);
    });

    expect(await site.run(p, [])).toMatchObject({ status: 'succeeded', value: { all: [1, 2], count: 0 } });
  });
});
