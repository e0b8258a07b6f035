import { pipeline, retry, type Ref } from 'spillway';
import { openTestRuntime, type TestRuntimeOptions } from 'spillway/testing';
import { expect, it } from 'vitest';
import { open } from './open.ts';

class Database {
  open(): void {
    throw new Error('There is no database here.');
  }
  run(n: number): number {
    return n;
  }
}

const price = pipeline('price', (flow, rows: Ref<number[]>) =>
  flow.map('quote', rows, Database, { ...retry.fixed(2, 60_000), onError: 'deadLetter', isolate: true, pool: 'gpu' }),
);
const shop = pipeline('shop', (flow, rows: Ref<number[]>) => {
  const users = flow.step('users', rows, (ids) => ids.map((id) => ({ id })));
  return {
    near: flow.call('near', price, rows),
    far: flow.partition('far', rows, price, { size: 1 }),
    named: flow.join('named', users, { getMany: () => new Map<number, object>() }, { on: 'id', type: 'inner' }),
    both: flow.union('both', [rows, rows], { merge: (): number[] => [] }),
  };
});

it('replaces a node wherever it runs, or at one path, and leaves the pipeline untouched', async () => {
  const runtime = await open({
    pipelines: [shop],
    handlers: {
      quote: (n: number) => n * 10,
      'shop/far/1/quote': (_, ctx) => ctx.path,
      named: { getMany: (ids: number[]) => new Map(ids.map((id) => [id, { name: `user ${id}` }])) },
      both: (branches: number[][]) => branches.flat(),
    },
  });
  expect((await runtime.run(shop, [1, 2])).value).toEqual({
    near: [10, 20],
    far: [10, 'shop/far/1/quote/0'],
    named: [1, 2].map((id) => ({ id, name: `user ${id}` })),
    both: [1, 2, 1, 2],
  });
  const { losses } = await (await open({ pipelines: [price] })).run(price, [1]);
  expect(losses).toMatchObject([{ failure: { message: 'There is no database here.', attempt: 3 } }]);
});

it('keeps dead letters, which a replay heals with the handler that was put in since', async () => {
  const runtime = await open({ pipelines: [price], handlers: { quote: (n: number) => n } });
  const { id, status } = await runtime.run(price, [1, 2], { faults: [{ path: 'quote', fail: 'network' }] });
  expect([status, (await runtime.deadLetters.list()).items.length]).toEqual(['degraded', 2]);
  let closed = 0;
  class Fixed {
    run = (n: number): number => -n;
    close = (): number => closed++;
  }
  runtime.replace('price/quote', Fixed);
  expect(await runtime.deadLetters.replay({ run: id })).toMatchObject([{ status: 'succeeded', value: [-1, -2] }]);
  await runtime.close();
  expect(closed).toBe(1);
});

const twin = pipeline('twin', (flow, input: Ref<unknown>) => flow.step('users', input, () => 1));

it.each<[object, string]>([
  [
    { handlers: { qoute: () => 1 } },
    "Cannot replace: there is nothing at 'qoute'. The nearest are: price/quote, shop/",
  ],
  [{ handlers: { near: () => 1 } }, 'Cannot replace: shop/near has no handler of its own.'],
  [{ handlers: { named: () => 1 } }, 'Cannot replace: shop/named needs { getMany }'],
  [{ handlers: { users: 5 } }, 'Cannot replace: shop/users needs a function or a class, and was given 5.'],
  [{ pipelines: [shop, twin], handlers: { users: () => 1 } }, 'Write shop/users or twin/users.'],
  [{ handler: {} }, "openTestRuntime: there is no option 'handler'. Did you mean 'handlers'?"],
  [{ pipelines: [] }, 'openTestRuntime: there is nothing to run.'],
])('refuses bad options, and says why (%#)', async (options, message) => {
  await expect(openTestRuntime({ pipelines: [shop], ...(options as TestRuntimeOptions) })).rejects.toThrow(message);
});
