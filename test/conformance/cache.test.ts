import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline, retry, type CacheOptions, type Context, type Flow, type Ref } from 'spillway';
import { readRows, writeRows } from 'spillway/connectors';
import * as v from 'valibot';
import { describe, expect, it, vi } from 'vitest';
import { parquetOf } from '../connectors/folder.ts';
import { schemaOf } from '../support/duckdb.ts';
import { onBothEngines, runError } from '../support/harness.ts';
import { aborted, actorAt, ascending, fail, fault, gate, given, hang, lost, same, upTo } from './helpers.ts';

const cache = { version: 1 };

/** Each doubles its rows, and tells `paid` of every row that its handler gets. */
type Build = (flow: Flow, rows: Ref<number[]>, paid: (row: number) => number, options: object) => Ref<unknown>;

const joined =
  (add: (flow: Flow, keyed: Ref<{ key: number }[]>, paid: (row: number) => number, options: object) => Ref): Build =>
  (flow, rows, paid, options) => {
    const keyed = flow.map('keyed', rows, (key) => ({ key }));
    return flow.map('found', add(flow, keyed, paid, options) as Ref<{ found: number }[]>, ({ found }) => found);
  };
const onKey = { on: 'key', type: 'inner' } as const;

const kinds: Record<string, Build> = {
  map: (flow, rows, paid, options) => flow.map('call', rows, paid, options),
  mapBatches: (flow, rows, paid, options) => flow.mapBatches('call', rows, (batch) => batch.map(paid), options),
  flatMap: (flow, rows, paid, options) => flow.flatMap('call', rows, (row) => [paid(row)], options),
  filter: (flow, rows, paid, options) => {
    const kept = flow.filter('call', rows, (row) => paid(row) > 0, options);
    return flow.map('double', kept, (row) => 2 * row);
  },
  partition: (flow, rows, paid, options) =>
    flow.partition('call', rows, (part) => part.map(paid), { ...options, size: 1 }),
  join: joined((flow, keyed, paid, options) =>
    flow.join('call', keyed, (key: number) => ({ found: paid(key) }), { ...options, ...onKey }),
  ),
  'batched join': joined((flow, keyed, paid, options) => {
    const getMany = (keys: number[]) => new Map(keys.map((key) => [key, { found: paid(key) }]));
    return flow.join('call', keyed, { getMany }, { ...options, ...onKey });
  }),
  vectorJoin: joined((flow, keyed, paid, options) =>
    flow.vectorJoin('call', keyed, (key: number) => [{ found: paid(key) }], { ...options, ...onKey, k: 1 }),
  ),
};

const doubling = () => vi.fn((row: number) => 2 * row);
const doubled = (rows: number[]) => rows.map((row) => 2 * row);
const rowsOf = (handler: ReturnType<typeof doubling>) => ascending(given(handler));
const mapOf = <I, O>(handler: (row: I, ctx: Context) => O, options: object = { cache }, name = 'p') =>
  pipeline(name, (flow, rows: Ref<I[]>) => flow.map('call', rows, handler, options));

onBothEngines('the cache', (it) => {
  for (const [kind, build] of Object.entries(kinds)) {
    it(`has a ${kind} pay only for new rows, also after a restart and in another order`, async ({ site }) => {
      const paid = doubling();
      const job = pipeline('p', (flow, rows: Ref<number[]>) => build(flow, rows, paid, { cache }));
      const first = await site.worker([job]);
      await first.run(job, upTo(30));
      await first.close();
      paid.mockClear();
      const rows = upTo(40).map((row) => ((row * 7) % 40) + 1);
      const second = await site.worker([job]);

      const { id, value } = await second.run(job, rows);

      expect(value).toEqual(doubled(rows));
      expect(rowsOf(paid)).toEqual(upTo(40).slice(30));
      expect((await actorAt(second, id, 'p/call'))?.cacheHits).toBe(30);
    });

    it(`does not keep the failures of a ${kind}`, async ({ site }) => {
      const paid = doubling().mockImplementation(() => fail(fault('network')));
      const job = pipeline('p', (flow, rows: Ref<number[]>) => build(flow, rows, paid, { cache }));
      const runtime = await site.worker([job]);
      await runError(runtime.run(job, [1]));
      paid.mockImplementation((row) => 2 * row);

      expect((await runtime.run(job, [1])).value).toEqual([2]);
    });
  }

  it('pays for 1,000 documents that are added among 3,000, in batches of only those', async ({ site }) => {
    const embed = vi.fn((texts: string[]) => texts.map((text) => new Float32Array(64).fill(text.length)));
    const job = pipeline('p', (flow, rows: Ref<{ id: number; text: string }[]>) =>
      flow.mapBatches('embed', rows, embed, { on: 'text', as: 'vector', cache }),
    );
    const documents = (numbers: number[]) => numbers.map((number, id) => ({ id, text: `document ${number}` }));
    const [one] = [await site.worker([job]), await site.worker([job])];
    await one.run(job, documents(upTo(4000).filter((number) => number % 4 > 0)));
    embed.mockClear();

    const { value } = await one.run(job, documents(upTo(4000)));

    const added = upTo(1000).map((number) => `document ${4 * number}`);
    expect(given(embed).flat().sort()).toEqual(added.sort());
    const vector = (text: string) => new Float32Array(64).fill(text.length);
    expect(value).toEqual(documents(upTo(4000)).map((row) => ({ ...row, vector: vector(row.text) })));
  });

  it('gives the result of a step to runs that are durable or not, each its own copy', async ({ site }) => {
    const ask = vi.fn(({ question }: { question: string }) => ({ words: question.split(' ') }));
    const job = pipeline('p', (flow, input: Ref<{ question: string }>) => flow.step('ask', input, ask, { cache }));
    const runtime = await site.worker([job]);
    const caller = await site.onlineCaller(runtime);
    (await caller.run(job, { question: 'a b' }, { durable: false })).value.words.pop();
    (await caller.run(job, { question: 'a b' }, { durable: false })).value.words.pop();

    const { id, value } = await runtime.run(job, { question: 'a b' });

    expect(value).toEqual({ words: ['a', 'b'] });
    expect(ask).toHaveBeenCalledTimes(1);
    expect((await actorAt(runtime, id, 'p/ask'))?.cacheHits).toBe(1);
    expect((await runtime.inspect(id)).cacheHits).toBeUndefined();
  });

  it('tells apart pipelines, versions and params, but not the order of their keys', async ({ site }) => {
    const paid = doubling();
    const callsOf = async (name: string, version: CacheOptions['version'], params = {}) => {
      const job = mapOf(paid.mockClear(), { cache: { version } }, name);
      const runtime = await site.worker([job]);
      await runtime.run(job, [1], { params });
      await runtime.close();
      return paid.mock.calls.length;
    };

    expect(await callsOf('p', { model: 'a', prompt: { x: 1, y: [2] } }, { a: 1, b: 2 })).toBe(1);
    expect(await callsOf('p', { prompt: { y: [2], x: 1 }, model: 'a' }, { b: 2, a: 1 })).toBe(0);
    expect(await callsOf('q', { model: 'a', prompt: { x: 1, y: [2] } }, { a: 1, b: 2 })).toBe(1);
    expect(await callsOf('p', { model: 'b', prompt: { x: 1, y: [2] } }, { a: 1, b: 2 })).toBe(1);
    expect(await callsOf('p', { model: 'a', prompt: { x: 1, y: [2] } }, { a: 1, b: 3 })).toBe(1);
    expect(await callsOf('p', { model: 'a', prompt: { x: 1, y: [2] } }, { a: 1, b: 2 })).toBe(0);
  });

  it('tells apart the inputs that go whole, and the k of a vector join', async ({ site }) => {
    const job = pipeline('p', (flow, input: Ref<{ rows: { n: number }[]; factor: number; k: number }>) => {
      const [rows, factor] = [flow.step('rows', input, (i) => i.rows), flow.step('factor', input, (i) => i.factor)];
      const k = flow.step('k', input, (i) => i.k);
      const scaled = flow.map('scale', { rows, factor }, (i) => i.rows.n * i.factor, { by: 'rows', cache });
      const search = (_: number, most: number) => upTo(most).map((rank) => ({ rank }));
      const found = flow.vectorJoin('search', rows, search, { on: 'n', type: 'inner', k, cache });
      return { scaled, found };
    });
    const runtime = await site.worker([job]);
    await runtime.run(job, { rows: [{ n: 1 }], factor: 2, k: 1 });

    const { value } = await runtime.run(job, { rows: [{ n: 1 }], factor: 3, k: 2 });

    expect(value).toEqual({ scaled: [3], found: upTo(2).map((rank) => ({ n: 1, rank })) });
  });

  it('tells apart values of different types, and gives each back as it was', async ({ site }) => {
    const values = () => [
      ...[1, '1', 1n, true, [1], { 0: 1 }, new Date(1), new Set([1]), new Map([['0', 1]]), 0, -0, NaN, null, undefined],
      ...['', [], {}, new Map(), Buffer.from([1]), new Uint8Array([1]), new Int8Array([1]), '\ud83d', '\ude00'],
    ];
    const echo = vi.fn(({ a }: { a: unknown }) => a);
    const job = mapOf(echo);
    const runtime = await site.worker([job]);
    for (const a of values()) await runtime.run(job, [{ a }]);

    const { value } = await runtime.run(
      job,
      values().map((a) => ({ a })),
    );

    expect(value).toStrictEqual(values());
    expect(echo).toHaveBeenCalledTimes(values().length);
    const column = mapOf(same, { cache, on: 'a' }, 'column');
    const other = await site.worker([column]);
    for (const a of [...values(), ...values()]) expect((await other.run(column, [{ a }])).value).toStrictEqual([a]);
    expect(await other.cache.stats({ pipeline: 'column' })).toMatchObject([{ entries: values().length }]);
  });

  it('knows a row from any format, and keeps the types of the columns that a handler leaves', async ({ site }) => {
    type Row = { id: number; price: number };
    const label = vi.fn((row: Row) => ({ ...row, label: `#${row.id}` }));
    const job = mapOf(label);
    const runtime = await site.worker([job]);
    const file = (name: string) => join(site.dir, name);
    const select = 'SELECT range::SMALLINT AS id, (range + 0.5)::DECIMAL(9,2) AS price FROM range';
    writeFileSync(file('in.csv'), 'id,price\n1,1.50\n');
    await runtime.run(job, [{ id: 0, price: 0.5 }]);
    await runtime.run(job, readRows<Row>(file('in.csv')));

    const { id } = await runtime.run(job, readRows<Row>(await parquetOf(`${select}(3)`, file('in.parquet'))));

    expect(given(label).map(({ id }) => id)).toEqual([0, 1, 2]);
    await writeRows(file('out.parquet'), runtime.rows(id));
    expect(await schemaOf(file('out.parquet'))).toEqual(['id SMALLINT', 'price DECIMAL(9,2)', 'label VARCHAR']);
    expect((await runtime.result(id)).value).toEqual([0, 1, 2].map((n) => ({ id: n, price: n + 0.5, label: `#${n}` })));
  });

  it('keeps no result that fails output or columns, and makes again one that fails them now', async ({ site }) => {
    const answer = vi.fn((row: number): unknown => (row === 1 ? { n: 'one' } : { n: row }));
    const runWith = async (options: object) => {
      const job = mapOf(answer.mockClear(), { cache, onError: 'ignore', ...options });
      const runtime = await site.worker([job]);
      await runtime.run(job, [1, 2]);
      await runtime.close();
      return ascending(given(answer));
    };

    expect(await runWith({ output: v.object({ n: v.number() }) })).toEqual([1, 2]);
    expect(await runWith({ columns: { n: 'integer' } })).toEqual([1]);
    expect(await runWith({})).toEqual([1]);
    expect(await runWith({})).toEqual([]);
    expect(await runWith({ output: v.object({ n: v.number() }) })).toEqual([1]);
  });

  it('calls again only the row of a batch whose result no longer passes', async ({ site }) => {
    const paid = doubling();
    const batches = (options: object) =>
      pipeline('p', (flow, rows: Ref<number[]>) =>
        flow.mapBatches('call', rows, (batch) => batch.map(paid), { cache, ...options }),
      );
    const first = await site.worker([batches({})]);
    await first.run('p', [1, 2, 3]);
    await first.close();
    paid.mockClear().mockReturnValue(0);

    const { value } = await site.run(batches({ output: v.array(v.pipe(v.number(), v.notValue(4))) }), [1, 2, 3]);

    expect([value, given(paid)]).toEqual([[2, 0, 6], [2]]);
  });

  it('commits the hits of a batch whose other rows fail, and retries and replays only those', async ({ site }) => {
    let isDown = false;
    const keys: string[] = [];
    const embed = vi.fn((batch: number[], ctx: Context) => {
      keys.push(ctx.idempotencyKey);
      return isDown ? fail(fault('network')) : doubled(batch);
    });
    const job = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.mapBatches('call', rows, embed, { ...retry.fixed(1, 1), onError: 'deadLetter', cache }),
    );
    const runtime = await site.worker([job]);
    await runtime.run(job, [2, 4]);
    isDown = true;

    const degraded = await runtime.run(job, upTo(5));
    isDown = false;
    await runtime.deadLetters.replay({ run: degraded.id });

    expect([degraded.value, lost(degraded)]).toEqual([[4, 8], ['p/call deadLetter 3']]);
    expect((await runtime.result(degraded.id)).value).toEqual([2, 4, 6, 8, 10]);
    expect(given(embed).slice(1)).toEqual(upTo(3).map(() => [1, 3, 5]));
    expect(new Set(keys.slice(1)).size).toBe(1);
  });

  it('lets a rehearsal fail rows that it has, and keeps nothing of that', async ({ site }) => {
    const paid = doubling();
    const job = mapOf(paid, { cache, onError: 'ignore' });
    const runtime = await site.worker([job]);
    await runtime.run(job, [1]);

    const rehearsed = await runtime.run(job, [1, 2], { faults: [{ path: 'call', fail: 'network' }] });

    expect(rehearsed.value).toEqual([null, null]);
    expect((await runtime.run(job, [1, 2])).value).toEqual([2, 4]);
    expect(given(paid)).toEqual([1, 2]);
  });

  it('does not keep what a handler returns once it has been told to stop', async ({ site }) => {
    const [started, returned] = [gate(), gate()];
    const ask = vi.fn(async (_: number, _ctx: Context) => 'whole');
    ask.mockImplementationOnce(async (_, ctx) => {
      started.open();
      await aborted(ctx);
      setImmediate(returned.open);
      return 'part';
    });
    const job = pipeline('p', (flow, input: Ref<number>) => flow.step('ask', input, ask, { cache }));
    const first = await site.worker([job]);
    const id = await first.submit(job, 1);
    await started.opened;
    await first.cancel(id);
    await returned.opened;
    await first.close();

    expect((await site.run(job, 1)).value).toBe('whole');
  });

  it('keeps the rows that a failed run had finished', async ({ site }) => {
    const paid = doubling().mockImplementation((row) => (row === 3 ? fail(fault('invalidData')) : 2 * row));
    const job = mapOf(paid, { cache, concurrency: 1 });
    const runtime = await site.worker([job]);
    await runError(runtime.run(job, [1, 2, 3]));
    paid.mockClear();

    expect([(await runtime.run(job, [1, 2])).value, given(paid)]).toEqual([[2, 4], []]);
  });

  it('serves hits past an open breaker and a spent limit, and opens no class for them', async ({ site }) => {
    const opened = vi.fn();
    class Service {
      open = opened;
      run = (row: number) => (row > 0 ? 2 * row : fail(fault('network')));
    }
    const guarded = (perSecond: number) =>
      pipeline('p', (flow, rows: Ref<number[]>) =>
        flow.map('call', rows, Service, {
          cache,
          rateLimit: { key: 'service', perSecond },
          breaker: { key: 'service', failures: 1, resetMs: 3_600_000 },
        }),
      );
    const first = await site.worker([guarded(1000)]);
    await first.run('p', upTo(20));
    await runError((await site.onlineCaller(first)).run('p', [-1], { durable: false }));
    await first.close();
    opened.mockClear();

    expect((await site.run(guarded(0.001), upTo(20))).value).toEqual(doubled(upTo(20)));
    expect(opened).not.toHaveBeenCalled();
  });

  it('keeps the results of an isolated handler', async ({ site }) => {
    const runtime = await site.worker([], { modules: [join(import.meta.dirname, 'fixtures/cached.ts')] });
    const params = { calls: join(site.dir, 'calls') };
    await runtime.run('isolated', [1, 2], { params });

    expect((await runtime.run('isolated', [1, 2, 3], { params })).value).toEqual([2, 4, 6]);
    expect(readFileSync(params.calls, 'utf8')).toBe('1 thread\n2 thread\n3 thread\n');
  });

  for (const kind of ['map', 'mapBatches'] as const) {
    it(`keeps the result of the hedge of a ${kind}, beside its hits`, async ({ site }) => {
      const paid = vi.fn(async (row: number, _ctx: Context) => 2 * row);
      const options = { cache, hedgeAfterMs: 50 };
      const job = pipeline('p', (flow, rows: Ref<number[]>) =>
        kind === 'map'
          ? flow.map('call', rows, paid, options)
          : flow.mapBatches('call', rows, (batch, ctx) => Promise.all(batch.map((row) => paid(row, ctx))), options),
      );
      const runtime = await site.worker([job]);
      for (const row of upTo(10)) await runtime.run(job, [row]);
      paid.mockImplementationOnce(hang);

      expect((await runtime.run(job, [1, 11, 2])).value).toEqual([2, 22, 4]);
      paid.mockClear();
      expect([(await runtime.run(job, [11])).value, given(paid)]).toEqual([[22], []]);
    });
  }

  it('counts its entries, and is cleared for a worker that has them in memory', async ({ site }) => {
    const paid = doubling();
    const job = (name: string) =>
      pipeline(name, (flow, rows: Ref<number[]>) =>
        flow.map('second', flow.map('first', rows, paid, { cache }), same, { cache }),
      );
    const runtime = await site.worker([job('p'), job('q')]);
    for (const name of ['p', 'q', 'p']) await runtime.run(name, upTo(2000));
    const { cache: other } = await site.client();
    const counts = (stats: { path: string; entries: number }[]) => stats.map((each) => `${each.path} ${each.entries}`);

    expect(counts(await other.stats())).toEqual(['p/first 2000', 'p/second 2000', 'q/first 2000', 'q/second 2000']);
    expect(counts(await other.clear({ pipeline: 'p', path: 'first' }))).toEqual(['p/first 2000']);
    expect(counts(await other.stats({ path: 'first' }))).toEqual(['q/first 2000']);
    paid.mockClear();
    for (const name of ['p', 'q', 'p']) await runtime.run(name, [1]);
    expect(given(paid)).toEqual([1]);
    expect(counts(await other.clear({ pipeline: 'q' }))).toEqual(['q/first 2000', 'q/second 2000']);
    await expect(other.clear({ path: 'p/frist' })).rejects.toThrow("Did you mean 'p/first'?");
    await expect(other.clear({ pipeline: 'r' })).rejects.toThrow("there is no pipeline 'r'");
    await other.clear();
    expect(await other.stats()).toEqual([]);
  });
});

describe('the option cache', () => {
  const building = (add: (flow: Flow, rows: Ref<number[]>) => Ref) => () => pipeline('p', add);

  it.each([{}, true, { version: undefined }, { version: () => 1 }, { version: 1, ttlMs: 0 }, { version: 1, ttl: 5 }])(
    'is refused as %o',
    (bad) => expect(() => mapOf(same, { cache: bad })).toThrow(/p\/call: cache is .*Set it to \{ version \}/),
  );

  it('is refused on a sink, a source and a reduce', () => {
    expect(building((flow, rows) => flow.sink('s', rows, same, { cache }))).toThrow('would leave rows unwritten');
    expect(building((flow, rows) => flow.source('s', rows, same, { cache }))).toThrow('cannot be cached');
    expect(building((flow, rows) => flow.reduce('s', rows, same, 0, { cache }))).toThrow('cannot be cached');
  });
});
