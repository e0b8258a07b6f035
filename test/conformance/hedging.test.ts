import { param, pipeline, type Context, type Flow, type Ref } from 'spillway';
import { expect } from 'vitest';
import { onBothEngines } from '../support/harness.ts';
import { aMoment, anHour, eventually, hang, hanging, upTo } from './helpers.ts';

const hedged = { hedgeAfterMs: param('after', anHour) };
const warmUp = upTo(10).map((row) => -row);

type Call = <T>(row: number, ctx: Context, result: T) => Promise<T> | T;
type Build = (flow: Flow, rows: Ref<number[]>, call: Call) => Ref<unknown>;

const kinds: Record<string, Build> = {
  partition: (flow, rows, call) =>
    flow.partition('call', rows, (part, ctx) => call(Number(part[0]), ctx, part), {
      ...hedged,
      size: 1,
      concurrency: 4,
    }),
  map: (flow, rows, call) => flow.map('call', rows, (row, ctx) => call(row, ctx, row), hedged),
  filter: (flow, rows, call) => flow.filter('call', rows, (row, ctx) => call(row, ctx, true), hedged),
  flatMap: (flow, rows, call) => flow.flatMap('call', rows, (row, ctx) => call(row, ctx, [row]), hedged),
  mapBatches: (flow, rows, call) =>
    flow.mapBatches('call', rows, (batch, ctx) => call(Number(batch[0]), ctx, batch), {
      ...hedged,
      batchSize: 1,
      concurrency: 4,
    }),
  join: (flow, rows, call) => {
    const keyed = flow.map('keyed', rows, (key) => ({ key }));
    const lookUp = (key: number, ctx: Context) => call(key, ctx, { found: key });
    const joined = flow.join('call', keyed, lookUp, { ...hedged, on: 'key', type: 'inner' });
    return flow.map('found', joined, ({ found }) => found);
  },
};

onBothEngines('hedging', (it) => {
  for (const [kind, build] of Object.entries(kinds)) {
    it(`X3: in a ${kind}, the hedge of a call that hangs gives the one result, and the call is aborted`, async ({
      site,
    }) => {
      const contexts: Context[] = [];
      const call: Call = (row, ctx, result) => (row === 2 && contexts.push(ctx) === 1 ? hang(row, ctx) : result);
      const rows = pipeline('rows', (flow, input: Ref<number[]>) => build(flow, input, call));
      const worker = await site.worker([rows]);
      await worker.run(rows, warmUp);
      expect(await worker.run(rows, [2], { params: { after: 5 } })).toMatchObject({ status: 'succeeded', value: [2] });
      await eventually(() => expect(contexts[0]?.signal.aborted).toBe(true));
      expect(contexts.map(({ attempt }) => attempt)).toEqual([1, 1]);
      expect(contexts[1]?.idempotencyKey).toBe(contexts[0]?.idempotencyKey);
      expect((await worker.overview()).hedges).toMatchObject([{ path: 'rows/call', calls: 11, hedged: 1, won: 1 }]);
      expect(await worker.metrics()).toMatch(/spillway_hedges_won_total\{.*path="rows\/call".*\} 1/);
    });
  }

  it('X3: a step keeps its own result if that comes first, and its hedge is aborted', async ({ site }) => {
    const hedge = hanging();
    let calls = 0;
    const handler = (row: number, ctx: Context) =>
      row < 0 ? 'warm' : ++calls === 1 ? hedge.started.then(() => 'own') : hedge.handler(row, ctx);
    const step = pipeline('step', (flow, row: Ref<number>) =>
      flow.step('call', row, handler, { hedgeAfterMs: param('after', anHour) }),
    );
    const worker = await site.worker([step]);
    await Promise.all(upTo(9).map((row) => worker.run(step, -row)));
    expect((await worker.run(step, 1, { params: { after: 1 } })).value).toBe('own');
    await hedge.aborted;
  });

  it('X3: hedges at most a tenth of the calls, when all are slow', async ({ site }) => {
    let calls = 0;
    const slow = (row: number) => (calls++, aMoment().then(() => row));
    const rows = pipeline('rows', (flow, input: Ref<number[]>) => flow.map('call', input, slow, { hedgeAfterMs: 1 }));
    expect((await site.run(rows, upTo(200))).value).toEqual(upTo(200));
    expect(calls).toBeLessThanOrEqual(220);
  });
});
