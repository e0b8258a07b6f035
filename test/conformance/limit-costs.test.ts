import { explain, pipeline, retry, type Flow, type Ref } from 'spillway';
import { expect, test, vi } from 'vitest';
import { onBothEngines } from '../support/harness.ts';
import { actorAt, anHour, eventually, fail, fault, same } from './helpers.ts';

type Doc = { id: number; text: string };

const docs = [
  { id: 1, text: 'a' },
  { id: 2, text: 'bb' },
];
const tokens = { key: 'tokens', perMinute: 100 };
const sum = (costs: number[]) => costs.reduce((total, cost) => total + cost, 0);

function weighing(cost: (row: number) => unknown, handler = same<number>, options = {}) {
  const rateLimit = [
    { key: 'requests', perSecond: 1000 },
    { ...tokens, cost: cost as (row: number) => number },
  ];
  return pipeline('p', (flow, rows: Ref<number[]>) => flow.map('call', rows, handler, { rateLimit, ...options }));
}

onBothEngines('the cost of a call', (it) => {
  it('is worked out from a copy of what the handler gets', async ({ site }) => {
    const seen: Record<string, unknown[]> = {};
    const limited = (name: string) => {
      const cost = (input: unknown) => {
        (seen[name] ??= []).push(structuredClone(input));
        if (Array.isArray(input)) input.length = 0;
        return 1;
      };
      return { rateLimit: { ...tokens, cost } };
    };
    const getMany = (ids: number[]) => new Map(ids.map((id) => [id, { found: true }]));
    const p = pipeline('p', (flow, rows: Ref<Doc[]>) => {
      const first = flow.step('first', rows, (all) => all.slice(0, 1));
      flow.step('step', rows, same, limited('step'));
      flow.source('source', rows, same, limited('source'));
      flow.map('row', first, ({ id }) => id, limited('row'));
      flow.map('cell', first, same, { on: 'text', ...limited('cell') });
      flow.filter('filter', first, () => true, limited('filter'));
      flow.flatMap('flatMap', first, () => [], limited('flatMap'));
      flow.sink('sink', rows, () => undefined, limited('sink'));
      flow.partition('part', rows, same, { size: 2, ...limited('part') });
      flow.join('keys', rows, { getMany }, { on: 'id', type: 'left', ...limited('keys') });
      flow.union('merge', [rows, first], { merge: (branches) => branches.flat(), ...limited('merge') });
      return flow.mapBatches('batch', rows, same, { on: 'text', ...limited('batch') });
    });

    expect((await site.run(p, docs)).value).toEqual(['a', 'bb']);
    expect(seen).toEqual({
      step: [docs],
      source: [docs],
      row: [docs[0]],
      cell: ['a'],
      filter: [docs[0]],
      flatMap: [docs[0]],
      sink: [docs],
      part: [docs],
      keys: [[1, 2]],
      merge: [[docs, [docs[0]]]],
      batch: [['a', 'bb']],
    });
  });

  it('makes it wait, and inspect and the overview say for which limit', async ({ site }) => {
    const handler = vi.fn(same<number>);
    const p = weighing(same, handler, { concurrency: 1 });
    const worker = await site.worker([p], { drainMs: anHour });
    const id = await worker.submit(p, [60, 30, 20]);

    await eventually(async () =>
      expect((await actorAt(worker, id, 'p/call'))?.children.map(({ waitingFor }) => waitingFor)).toContain(
        "its turn under the rate limit 'tokens'",
      ),
    );
    await eventually(async () =>
      expect((await worker.overview()).limits).toMatchObject([
        { key: 'requests', perSecond: 1000, state: 'flowing', waiting: 0, calls: 2 },
        { key: 'tokens', perMinute: 100, hasCost: true, state: 'throttling', waiting: 1, calls: 2, cost: 90 },
      ]),
    );
    expect(await worker.metrics()).toContain('spillway_limit_cost_total{pipeline="p",key="tokens"} 90');
    await worker.close();
    expect(handler).toHaveBeenCalledTimes(2);
  });

  it('fails it at once, with no retry, if it is more than the whole limit', async ({ site }) => {
    const handler = vi.fn(same<number>);

    const { failure } = await site.fail(weighing(same, handler, retry.fixed(3, anHour)), [101]);

    expect(failure).toMatchObject({
      kind: 'invalidData',
      code: 'COST_OVER_LIMIT',
      message:
        "The call costs 101, and the rate limit 'tokens' allows 100 a minute in all, so it could never be made. " +
        'Make its input or its batch smaller, or raise the limit.',
    });
    expect(handler).not.toHaveBeenCalled();
  });

  it('has bisect split a batch that is over the limit, down to the row that is', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.mapBatches('call', rows, same, { rateLimit: { ...tokens, cost: sum }, bisect: true, onError: 'deadLetter' }),
    );

    expect(await site.run(p, [10, 20, 500, 30])).toMatchObject({
      value: [10, 20, 30],
      losses: [{ count: 1, failure: { code: 'COST_OVER_LIMIT' } }],
    });
  });

  it.for([
    ['threw "No text."', () => fail(new TypeError('No text.'))],
    ['returned NaN', () => NaN],
    ['returned -1', () => -1],
    ["returned '5'", () => '5'],
    ['returned undefined', () => undefined],
    ['returned a promise', () => Promise.reject(new Error('Late.'))],
  ] as const)('fails it, with no retry, if the function %s', async ([what, cost], { site }) => {
    const { failure } = await site.fail(weighing(cost, same, retry.fixed(3, anHour)), [1]);

    expect(failure).toMatchObject({
      kind: 'logic',
      code: 'BAD_COST',
      message: `The cost of the rate limit 'tokens' ${what}, so the call was not made. Have it return a number, 0 or more.`,
    });
  });

  it('is handed back at once, after a refusal, by a worker that drains', async ({ site }) => {
    const handler = vi.fn((): number => fail(fault('network', 'busy', { retryAfterMs: anHour / 2 })));
    const p = weighing(same, handler);
    const worker = await site.worker([p], { drainMs: anHour });
    const id = await worker.submit(p, [1]);
    await eventually(() => expect(handler).toHaveBeenCalled());
    await worker.close();

    const next = await site.worker([p]);
    await eventually(async () =>
      expect(await actorAt(next, id, 'p/call/0')).toMatchObject({
        attempt: 1,
        waitingFor: "the rate limits 'requests' and 'tokens', which a retryAfterMs has paused",
      }),
    );
    expect(handler).toHaveBeenCalledOnce();
  });

  it('leaves out the rows that come from the cache', async ({ site }) => {
    const cost = vi.fn(sum);
    const p = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.mapBatches('call', rows, same, { rateLimit: { ...tokens, cost }, cache: { version: 1 } }),
    );
    const worker = await site.worker([p]);
    await worker.run(p, [90]);
    await eventually(async () => expect(await worker.cache.stats()).toMatchObject([{ entries: 1 }]));

    expect((await worker.run(p, [90, 5])).value).toEqual([90, 5]);
    expect(cost.mock.calls).toEqual([[[90]], [[5]]]);
  });

  it('needs a key of its own in a list', async ({ site }) => {
    const rateLimit = [tokens, { ...tokens, cost: () => 1 }];
    const p = pipeline('p', (flow, n: Ref<number>) => flow.step('call', n, same, { rateLimit }));

    await expect(site.worker([p])).rejects.toThrow("p/call: two of its rate limits have the key 'tokens'.");
  });

  it("is each node's own, though they share a key", async ({ site }) => {
    const p = pipeline('p', (flow, n: Ref<number>) => {
      const weighed = flow.step('weighed', n, same, { rateLimit: { ...tokens, cost: (value) => value } });
      return flow.step('plain', weighed, same, { rateLimit: [tokens, { key: 'requests', perSecond: 5 }] });
    });

    expect((await site.run(p, 7)).value).toBe(7);
    expect((await explain(p)).nodes.map(({ rateLimit }) => rateLimit)).toEqual([
      { key: 'tokens', perMinute: 100, hasCost: true },
      [tokens, { key: 'requests', perSecond: 5 }],
    ]);
  });
});

test.for<[string, unknown]>([
  ['no number', { key: 'a' }],
  ['two windows', { key: 'a', perSecond: 1, perMinute: 60 }],
  ['a number as its cost', { ...tokens, cost: 5 }],
  ['a cost and a fraction', { key: 'a', perSecond: 0.5, cost: same }],
])('a limit with %s is refused', ([, rateLimit]) => {
  const build = (flow: Flow, n: Ref<number>) => flow.step('call', n, same, { rateLimit: rateLimit as never });

  expect(() => pipeline('p', build)).toThrow(/p\/call: rateLimit is .* Set it to \{ key, perSecond \} or/);
});

test('a cost on a reduce is refused', () => {
  const build = (flow: Flow, rows: Ref<number[]>) =>
    flow.reduce('sum', rows, (total, n) => total + n, 0, { rateLimit: { ...tokens, cost: () => 1 } });

  expect(() => pipeline('p', build)).toThrow('It can have no cost, since all the rows of a reduce count as one call.');
});
