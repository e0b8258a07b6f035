import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createClient } from '@redis/client';
import type { Context } from 'spillway';
import { loadSql, type Connector } from 'spillway/sql';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { redis } from '../../libs/sql/src/connectors/redis.ts';
import { lost } from '../conformance/helpers.ts';
import { startRedis, type RedisServer } from '../support/redis-server.ts';
import { copyTo, embeddedSite, failure, ids, rows, run } from './script.ts';

const columns = 'id BIGINT, zip VARCHAR, seen TIMESTAMP, tags ARRAY<VARCHAR>';
const stored = [
  { id: 9007199254740993n, zip: '00501', seen: new Date('2024-01-31T10:00:00.500Z'), tags: ['é', '字'] },
  { id: 2, zip: null, seen: null, tags: null },
];

describe('a filesystem table', () => {
  const create = (path: string, key = '') =>
    `CREATE TABLE f (${columns}${key}) WITH ('connector' = 'filesystem', 'path' = '${path}');`;

  it.for(['csv', 'json', 'jsonl', 'parquet'])(
    'gives back from %s what was inserted, beside the SQL file',
    async (format) => {
      const site = embeddedSite();
      const text = `${create(`f.${format}`)} INSERT INTO f SELECT * FROM t; INSERT INTO f (id) VALUES (3); SELECT * FROM f`;

      expect(await rows(text, { site, file: join(site.dir, 'a.sql'), tables: { t: stored } })).toEqual([
        ...stored,
        { ...stored[1], id: 3 },
      ]);
    },
  );

  it('replaces the row of a key, and loses none of many INSERTs at once', async () => {
    const site = embeddedSite();
    const path = join(site.dir, 'f.jsonl');
    const program = await loadSql(
      `${create(path, ', PRIMARY KEY (id) NOT ENFORCED')} INSERT INTO f (id) SELECT get('id')`,
    );
    const runtime = await site.worker(program.pipelines);

    await Promise.all([1, 2, 3, 2, 1].map((id) => runtime.run('script', undefined, { params: { id } })));

    expect(
      readFileSync(path, 'utf8')
        .match(/"id":\d/g)
        ?.sort(),
    ).toEqual(['"id":1', '"id":2', '"id":3']);
  });

  it('fails in an ordinary way for a file that is missing or does not fit', async () => {
    const site = embeddedSite();
    const path = join(site.dir, 'f.csv');

    expect((await failure(`${create(path)} SELECT * FROM f`, { site })).kind).toBe('notFound');
    writeFileSync(path, 'id,zip,seen,tags\nseven,,,\n');
    expect(await failure(`${create(path)} SELECT * FROM f`, { site })).toMatchObject({
      kind: 'invalidData',
      message: expect.stringContaining('line 2'),
    });
  });
});

describe('a Redis table', () => {
  let server: RedisServer;
  // The first start may have to fetch the server.
  beforeAll(async () => void (server = await startRedis()), 240_000);
  afterAll(() => server.stop());
  const create = (name: string, more = '') =>
    `CREATE TABLE ${name} (${columns}, PRIMARY KEY (id) NOT ENFORCED) WITH ('connector' = 'redis', 'url' = '${server.url}'${more});`;

  async function command(...words: string[]): Promise<unknown> {
    const client = await createClient({ url: server.url, RESP: 2 }).connect();
    return client.sendCommand(words).finally(() => client.destroy());
  }

  it('keeps a row for each key, for as long as its ttl', async () => {
    const text = `${create('one', ", 'ttl' = '600'")} INSERT INTO one SELECT * FROM t; SELECT one.* FROM t JOIN one ON t.id = one.id`;

    expect(await rows(text, { tables: { t: stored } })).toEqual(stored);
    expect(await command('TTL', 'one:2')).toBeGreaterThan(0);
  });

  it('keeps the last rows of a list for each key', async () => {
    const text = `${create('many', ", 'data-structure' = 'list', 'max-list-size' = '2'")}
      INSERT INTO many (id, zip) VALUES (1, 'a'), (1, 'b'), (2, 'x'); INSERT INTO many (id, zip) VALUES (1, 'c');
      SELECT zip FROM t LEFT JOIN many m ON t.id = m.id`;

    expect((await rows(text, { tables: { t: ids(1, 2, 3) } })).map(({ zip }) => zip)).toEqual(['b', 'x', null, 'c']);
  });

  it('appends to a list once when an INSERT is called again, and not at all when one key refuses', async () => {
    const options = { url: server.url, 'data-structure': 'list' };
    const table = redis.openTable({ name: 'once', columns: { id: 'INT' }, primaryKey: 'id', options, directory: '' });
    const insert = async (idempotencyKey: string) => table.insert?.(ids(1, 2), { idempotencyKey } as Context);
    await command('SET', 'once:2', 'text');
    await expect(insert('first')).rejects.toThrow('WRONGTYPE');
    await command('DEL', 'once:2');

    for (const key of ['first', 'second', 'first']) await insert(key);
    await table.close?.();

    expect([await command('LLEN', 'once:1'), await command('LLEN', 'once:2')]).toEqual([2, 2]);
  });

  it('skips only the keys whose values do not fit', async () => {
    await command('MSET', 'odd:1', '{"zip":"1"}', 'odd:2', '{oops', 'odd:3', '{"seen":"never"}', 'odd:4', '7');

    const result = await run(`${create('odd')} SELECT odd.id FROM t JOIN odd ON t.id = odd.id`, {
      tables: { t: ids(1, 2, 3, 4) },
    });

    expect([result.value, lost(result)]).toEqual([ids(1), ['script/select (join odd) key 3']]);
  });

  it('fails an INSERT that the server refuses', async () => {
    await command('SET', 'taken:1', 'text');

    expect(
      (await failure(`${create('taken', ", 'data-structure' = 'list'")} INSERT INTO taken (id) VALUES (1)`)).code,
    ).toBe('WRONGTYPE');
  });
});

it("gives a user's connector the definition, and closes its table with the runtime", async () => {
  const close = vi.fn();
  const openTable = vi.fn<Connector['openTable']>(() => ({ read: () => [{ ID: '1' }], close }));
  const text =
    "CREATE TABLE t (id integer) WITH ('connector' = 'Mine', 'Size' = '${SPILLWAY_TEST_UNSET:-3}'); RETURN t";

  expect(await rows(text, { connectors: { mine: { openTable } } })).toEqual(ids(1));
  expect(openTable.mock.calls).toEqual([
    [{ name: 't', columns: { id: 'INT' }, primaryKey: undefined, options: { size: '3' }, directory: process.cwd() }],
  ]);
  expect(close).toHaveBeenCalledOnce();
});

it.for(['csv', 'jsonl', 'parquet'])(
  'a time in microseconds in a %s file is whole as text, and no TIMESTAMP',
  async (format) => {
    const site = embeddedSite();
    const path = join(site.dir, `f.${format}`);
    await copyTo(path, "SELECT 1 AS id, TIMESTAMP '2024-01-01 00:00:00.123456' AS Seen");
    const select = (type: string) =>
      `CREATE TABLE f (seen ${type}) WITH ('connector' = 'filesystem', 'path' = '${path}');
    SELECT microsecond(CAST(seen AS TIMESTAMP)) AS id FROM f`;

    expect(await rows(select('VARCHAR'), { site })).toEqual(ids(123456));
    expect((await failure(select('TIMESTAMP'), { site })).message).toContain('TIMESTAMP, a time in whole milliseconds');
  },
);

it.for([{ name: 'VARCHAR' }, undefined])(
  'a key that cannot be cast to the primary key fails the run',
  async (columns) => {
    const t = { columns, read: () => [{ name: '1' }, { name: null }, { name: 'ten' }] };
    const kv = { columns: { k: 'BIGINT' }, primaryKey: 'k', getMany: () => new Map() };

    expect((await failure('SELECT kv.k FROM t LEFT JOIN kv ON t.name = kv.k', { tables: { t, kv } })).message).toBe(
      "The key 'ten' cannot be cast to BIGINT, the type of kv.k. Correct it, or use TRY_CAST in the ON.",
    );
    expect(
      await rows('SELECT kv.k FROM t JOIN kv ON TRY_CAST(t.name AS BIGINT) = kv.k', { tables: { t, kv } }),
    ).toEqual([]);
  },
);
