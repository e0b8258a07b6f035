import { pipeline, retry, type Context, type JoinOptions, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines } from '../support/harness.ts';
import { ascending, fail, fault, given, lost, throwing } from './helpers.ts';

type Row = { id?: number | null };
type Lookup = (id: number, ctx: Context) => { name: string } | undefined;

const rowsOf = (...ids: (number | null)[]): Row[] => ids.map((id) => ({ id }));

/** 404 has no match, and a lookup of 500 or more fails. */
const find = (id: number): { name: string } | undefined => {
  if (id >= 500) throw fault('invalidData', `bad ${id}`);
  return id === 404 ? undefined : { name: `n${id}` };
};
const findAll = (ids: number[]) => new Map(ids.map((id) => [id, find(id)] as const).filter(([, match]) => match));

const joining = (type: 'inner' | 'left', lookup: Lookup | { getMany: typeof findAll } = find, options?: JoinOptions) =>
  pipeline('p', (flow, rows: Ref<Row[]>) => flow.join('j', rows, lookup, { ...options, on: 'id', type }));

const searching = (type: 'inner' | 'left') =>
  pipeline('p', (flow, rows: Ref<{ v: number[] }[]>) =>
    flow.vectorJoin('j', rows, ([x = 0], k) => (x < 0 ? fail(fault('network')) : [x, x + k, 99]), {
      on: 'v',
      as: 'near',
      k: 2,
      type,
    }),
  );

onBothEngines('Joins', (it) => {
  it('J1: each distinct key is looked up once, and rows keep their order', async ({ site }) => {
    const lookup = vi.fn(find);

    const { value } = await site.run(joining('inner', lookup), rowsOf(2, 1, 2));

    expect(value).toEqual([
      { id: 2, name: 'n2' },
      { id: 1, name: 'n1' },
      { id: 2, name: 'n2' },
    ]);
    expect(ascending(given(lookup))).toEqual([1, 2]);
  });

  it('J1: a key is looked up once however far apart its rows are', async ({ site }) => {
    const lookup = vi.fn(find);

    const { value } = await site.run(
      joining('inner', lookup),
      Array.from({ length: 20_000 }, (_, index) => ({ id: index % 3 })),
    );

    expect(value).toHaveLength(20_000);
    expect(ascending(given(lookup))).toEqual([0, 1, 2]);
  });

  it('J1: a key with no match is no loss: an inner join drops its row', async ({ site }) => {
    expect(await site.run(joining('inner'), rowsOf(404, 1))).toMatchObject({
      status: 'succeeded',
      value: [{ id: 1, name: 'n1' }],
    });
  });

  it('J1: a null key is not looked up and matches nothing', async ({ site }) => {
    const lookup = vi.fn(find);

    const { value } = await site.run(joining('left', lookup), rowsOf(null, 1));

    expect(value).toEqual([
      { id: null, name: null },
      { id: 1, name: 'n1' },
    ]);
    expect(given(lookup)).toEqual([1]);
  });

  it('J1: with many, a key gives a row for each match', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<Row[]>) =>
      flow.join('j', rows, (id) => ['a', 'b'].slice(0, id), { on: 'id', type: 'left', as: 'tag', many: true }),
    );

    expect((await site.run(p, rowsOf(2, 0))).value).toEqual([
      { id: 2, tag: 'a' },
      { id: 2, tag: 'b' },
      { id: 0, tag: null },
    ]);
  });

  it('J1: a batched lookup gets each distinct key once, in batches', async ({ site }) => {
    const getMany = vi.fn(findAll);

    const { value } = await site.run(joining('inner', { getMany }, { batchSize: 2 }), rowsOf(1, 2, 1, 404, null, 3));

    expect(value.map(({ name }) => name)).toEqual(['n1', 'n2', 'n1', 'n3']);
    expect(given(getMany).map(String).sort()).toEqual(['1,2', '404,3']);
  });

  it('J1: a batched lookup may give its matches under equal keys of its own, as a database driver does', async ({
    site,
  }) => {
    const getMany = () =>
      new Map<unknown, string>([
        [new Date(5), 'date'],
        [Buffer.from('a'), 'bytes'],
        [[1, 2], 'pair'],
      ]);
    const p = pipeline('p', (flow, rows: Ref<{ key: unknown }[]>) =>
      flow.join('j', rows, { getMany }, { on: 'key', as: 'name', type: 'left' }),
    );

    const { value } = await site.run(
      p,
      [new Date(5), new Date(6), Buffer.from('a'), [1, 2]].map((key) => ({ key })),
    );

    expect(value.map(({ name }) => name)).toEqual(['date', null, 'bytes', 'pair']);
  });

  it('J2: an inner join drops the rows of a failed key, and counts them', async ({ site }) => {
    const result = await site.run(joining('inner'), rowsOf(500, 1, 500));

    expect(result.value).toEqual([{ id: 1, name: 'n1' }]);
    expect(lost(result)).toEqual(['p/j key 2']);
    expect(await site.letters()).toMatchObject([{ input: 500, failure: { message: 'bad 500' } }]);
  });

  it('J2: a left join keeps the rows of a failed key, with nulls', async ({ site }) => {
    expect((await site.run(joining('left'), rowsOf(500, 1))).value).toEqual([
      { id: 500, name: null },
      { id: 1, name: 'n1' },
    ]);
  });

  it("J2: a key is retried by the join's policy before it is skipped", async ({ site }) => {
    const flaky: Lookup = (id, ctx) => (ctx.attempt === 1 ? fail(fault('network')) : find(id));

    expect(await site.run(joining('inner', flaky, retry.fixed(1, 1)), rowsOf(1))).toMatchObject({
      status: 'succeeded',
      value: [{ name: 'n1' }],
    });
  });

  it('J2: a failed row of an inner vector join gives nothing, and the others their first k matches', async ({
    site,
  }) => {
    const result = await site.run(searching('inner'), [{ v: [-1] }, { v: [5] }]);

    expect(result.value).toEqual([
      { v: [5], near: 5 },
      { v: [5], near: 7 },
    ]);
    expect(lost(result)).toEqual(['p/j key 1']);
  });

  it('J2: a failed row of a left vector join stays, with a null', async ({ site }) => {
    expect((await site.run(searching('left'), [{ v: [-1] }])).value).toEqual([{ v: [-1], near: null }]);
  });

  it('J2: a failed batch of keys is split to find the bad key', async ({ site }) => {
    const result = await site.run(joining('inner', { getMany: findAll }), rowsOf(1, 2, 500, 3));

    expect(result.value.map(({ id }) => id)).toEqual([1, 2, 3]);
    expect(await site.letters()).toMatchObject([{ input: 500 }]);
  });

  it('J2: a batch of keys that fails in a transient way is not split', async ({ site }) => {
    const getMany = vi.fn<typeof findAll>(() => fail(fault('network')));

    const result = await site.run(joining('left', { getMany }), rowsOf(1, 2, 3, 4));

    expect(lost(result)).toEqual(['p/j key 4']);
    expect(getMany).toHaveBeenCalledTimes(1);
  });

  it('J3: with the switch off, one failed key fails the join', async ({ site }) => {
    expect((await site.fail(joining('left', find, { ignoreFailures: false }), rowsOf(1, 500))).failure.message).toBe(
      'bad 500',
    );
  });

  it('J3: the switch does not cover a failed input', async ({ site }) => {
    const p = pipeline('p', (flow, input: Ref<null>) =>
      flow.join(
        'j',
        flow.step('load', input, (): Row[] => fail(fault('network'))),
        find,
        { on: 'id', type: 'left' },
      ),
    );

    expect((await site.fail(p, null)).failure.path).toBe('p/load');
  });

  it('J3: a row that is not an object is a schema failure, not a row of letters', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<{ id: number }[]>) =>
      flow.join('j', rows, (id) => ({ twice: id * 2 }), { on: 'id', type: 'left' }),
    );

    const { failure } = await site.fail(p, [{ id: 1 }, 'xy' as never]);

    expect(failure).toMatchObject({ kind: 'schema', message: "Row 1 is 'xy'. A join needs rows that are objects." });
  });

  it('J3: the switch does not cover a missing column', async ({ site }) => {
    const { failure } = await site.fail(joining('left'), [{}]);

    expect(failure.kind).toBe('definition');
    expect(failure.message).toContain("'id'");
  });

  it('J3: the switch does not cover a schema error', async ({ site }) => {
    expect(
      (
        await site.fail(
          joining('left', () => fail(fault('schema'))),
          rowsOf(1),
        )
      ).failure.kind,
    ).toBe('schema');
  });

  it('J3: an inner join whose lookups all fail has failed, with each sort of cause', async ({ site }) => {
    const lookup: Lookup = (id) => (id === 1 ? fail(fault('network', 'down')) : find(id));

    const { failure } = await site.fail(joining('inner', lookup), rowsOf(500, 1));

    expect(failure.path).toBe('p/j');
    expect(failure.causes?.map(({ message }) => message).sort()).toEqual(['bad 500', 'down']);
  });

  it('J3: with minSuccess: 0, such a join is empty', async ({ site }) => {
    expect(await site.run(joining('inner', find, { minSuccess: 0 }), rowsOf(500))).toMatchObject({
      status: 'degraded',
      value: [],
    });
  });

  it('J3: a left join whose lookups all fail keeps its rows', async ({ site }) => {
    expect(await site.run(joining('left'), rowsOf(500, 501))).toMatchObject({
      status: 'degraded',
      value: [{ id: 500 }, { id: 501 }],
    });
  });

  it('J3: an inner join with no keys is empty, and has succeeded', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<Row[]>) =>
      flow.join('j', rows, throwing(), { on: 'id', type: 'inner', as: 'match' }),
    );

    expect(await site.run(p, rowsOf(null))).toMatchObject({ status: 'succeeded', value: [] });
  });
});
