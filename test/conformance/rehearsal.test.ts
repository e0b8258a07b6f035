import { pipeline, retry, type Fault, type Ref } from 'spillway';
import { expect } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';

const double = pipeline('double', (flow, rows: Ref<number[]>) => flow.map('twice', rows, (n) => n * 2));
const mail = pipeline('mail', (flow, input: Ref<unknown>) => flow.step('send', input, () => 'sent'));

const shop = pipeline('shop', (flow, rows: Ref<number[]>) => {
  const hot = flow.step('db:hot', rows, () => [100], retry.fixed(2, 1));
  const called = flow.call('called', double, rows);
  const parts = flow.partition('parts', rows, double, { size: 1, ignoreFailures: true });
  const { state } = flow.loop('grow', rows, (f, last) => ({ next: f.step('again', last, (same) => same) }), {
    times: 3,
  });
  const boxed = flow.timein('box', 200, {
    primary: (f) => f.step('fresh', rows, () => [7]),
    fallback: (f) => f.step('stale', rows, () => [0]),
  });
  flow.call('notify', mail, rows, { async: true });
  return flow.union('all', [hot, called, parts, state, boxed], { order: 'concat' });
});

const failing = (path: string): { faults: Fault[] } => ({ faults: [{ path, fail: 'network' }] });

onBothEngines('a rehearsal', (it) => {
  it.for([
    ['db:hot', [2, 4, 2, 4, 1, 2, 7], 'shop/db:hot'],
    ['shop/called/twice', [100, 2, 4, 1, 2, 7], 'shop/called/twice/0'],
    ['parts/1', [100, 2, 4, 2, 1, 2, 7], 'shop/parts/1/twice/0'],
    ['parts/*/twice', [100, 2, 4, 1, 2, 7], 'shop/parts'],
    ['grow/2/again', [100, 2, 4, 2, 4, 7], 'shop/grow/2/again'],
    ['box/fresh', [100, 2, 4, 2, 4, 1, 2, 0], 'shop/box/fresh'],
  ] as const)('fails the handlers at %s, durable or not', async ([path, value, failedAt], { site }) => {
    const worker = await site.worker([shop, mail]);
    const caller = await site.onlineCaller(worker);
    for (const durable of [true, false]) {
      const result = await caller.run('shop', [1, 2], { ...failing(path), durable });
      expect(result).toMatchObject({ status: 'degraded', value, losses: [{ failure: { path: failedAt } }] });
    }
  });

  it('slows a handler down, which counts against its time, and spares the attempts past times', async ({ site }) => {
    const worker = await site.worker([shop, mail]);
    const faults: Fault[] = [
      { path: 'box/fresh', slowMs: 60_000 },
      { path: 'db:hot', fail: 'network', times: 2 },
    ];
    const { value, losses } = await worker.run(shop, [], { faults });
    expect(value).toEqual([100, 0]);
    expect(losses).toMatchObject([{ kind: 'fallback', failure: { code: 'TIME_BOX' } }]);
  });

  it('shows in inspect, and reaches neither other runs, child runs nor its replay', async ({ site }) => {
    const worker = await site.worker([shop, mail]);
    const [rehearsed, other] = await Promise.all([
      runError(worker.run(shop, [1], { faults: [{ path: 'shop', fail: 'logic' }] })),
      worker.run(shop, [1]),
    ]);
    expect(other.status).toBe('succeeded');
    expect((await worker.inspect(rehearsed.runId)).faults).toEqual([{ path: 'shop', fail: 'logic' }]);
    expect(await worker.inspect(other.id)).not.toHaveProperty('faults');
    const children = (await worker.runs({ pipeline: 'mail' })).items;
    expect(await Promise.all(children.map(async ({ id }) => (await worker.result(id)).value))).toEqual([
      'sent',
      'sent',
    ]);
    const healed = await worker.deadLetters.replay({ run: rehearsed.runId });
    // A fallback that worked leaves no letter, so it stands.
    expect(healed).toMatchObject([{ value: [100, 2, 2, 1, 0], losses: [{ kind: 'fallback' }] }]);
  });

  it('refuses what could never happen, also from a client without the code', async ({ site }) => {
    const refusals: [unknown, string][] = [
      [failing('db:hto'), "Cannot rehearse: 'shop' has nothing at 'db:hto'. The nearest is: shop/db:hot."],
      [failing('twice'), 'The nearest are: shop/parts/twice, shop/called/twice.'],
      [failing('grow/0/again'), "has nothing at 'grow/0/again'. The nearest is: shop/grow/again."],
      [failing('box/1'), "has nothing at 'box/1'"],
      [failing('all'), 'shop/all has no handler at or under it to fail or slow down. The nearest are: '],
      [failing('notify'), "shop/notify starts a child run, which a rehearsal does not reach. Rehearse a run of 'mail'"],
      [{ ...failing('box'), key: 'k' }, 'submit: a rehearsal cannot have a key'],
      [{ faults: [{ path: 'box' }] }, 'faults[0]: it does nothing.'],
      [{ faults: [{ path: 'box', fail: 'netwrok' }] }, "faults[0]: fail is 'netwrok'. Set it to 'network' or"],
      [{ faults: [{ path: 'box', slowMs: Infinity }] }, 'faults[0]: slowMs is Infinity.'],
      [{ faults: [{ fail: 'logic' }] }, 'faults[0]: path is null.'],
      [{ faults: ['box'] }, "faults[0]: it is 'box'. Give an object"],
      [{ faults: { path: 'box' } }, 'submit: faults is'],
    ];
    for (const runtime of [await site.worker([shop, mail]), await site.client()]) {
      for (const [options, message] of refusals)
        await expect(runtime.submit('shop', [], options as object)).rejects.toThrow(message);
      expect((await runtime.runs()).items).toEqual([]);
    }
  });

  it('can be submitted with the code before any worker has had it', async ({ site }) => {
    const id = await (await site.client()).submit(shop, [1], failing('called/twice'));
    const worker = await site.worker([shop, mail]);
    expect((await worker.result(id)).losses).toMatchObject([{ path: 'shop/called', kind: 'branch' }]);
  });
});
