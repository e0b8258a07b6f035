import { pipeline, type Ref } from 'spillway';
import { postgresLookup, postgresSearch, postgresSink, postgresSource } from 'spillway/connectors';
import type { PostgresLookupOptions, PostgresSearchOptions } from 'spillway/connectors';
import { beforeEach, describe, expect, it } from 'vitest';
import { onBothEngines } from '../../support/harness.ts';
import { startProcess } from '../../support/processes.ts';
import { allRows, closedLater, useDatabase } from './database.ts';

const db = useDatabase();

const streamOf = (query: string, signal?: AbortSignal) => postgresSource({ url: db.url, query })(undefined, { signal });
const lookupIn = (options?: Partial<PostgresLookupOptions>) =>
  closedLater(postgresLookup({ url: db.url, table: 'films', ...options }));
const searchIn = (options?: Partial<PostgresSearchOptions>) =>
  closedLater(postgresSearch({ url: db.url, table: 'films', column: 'plot', ...options }));

beforeEach(async () => {
  await db.sql(`
    CREATE TABLE films (id int PRIMARY KEY, genre text, plot vector(2));
    INSERT INTO films VALUES (3, 'war', '[0,1]'), (1, 'war', '[1,0]'), (2, 'noir', '[8,6]'), (4, NULL, NULL), (5, NULL, '[0,0]')`);
});

describe('The source', () => {
  it.for([0, 31, 32, 33, 2032, 5000])('gives %i rows in order', async (count) => {
    const rows = await allRows(streamOf(`SELECT n FROM generate_series(1, ${count}) AS n;`));
    expect(rows).toEqual(Array.from({ length: count }, (_, at) => ({ n: at + 1 })));
  });

  it('binds the values that it makes from its input', async () => {
    const source = postgresSource({
      url: db.url,
      query:
        'SELECT $1::text AS text, $2::int8[] AS list, $3::timestamp AS at, $4::jsonb AS "__proto__", $5::bytea AS bytes',
      values: (text: string) => [text, [1, 2n ** 60n], new Date(0), { a: 1 }, new Uint8Array([7])],
    });
    expect((await allRows(source("'; --"))).map(Object.entries)).toEqual([
      [
        ['text', "'; --"],
        ['list', [1, 2n ** 60n]],
        ['at', new Date(0)],
        ['__proto__', { a: 1 }],
        ['bytes', new Uint8Array([7])],
      ],
    ]);
  });

  it('streams 400 MB through a heap of 64 MB', async () => {
    const script = `
      import { postgresSource } from 'spillway/connectors';
      const query = "SELECT repeat('x', 100000) AS text FROM generate_series(1, 4000)";
      let length = 0;
      for await (const { text } of postgresSource({ url: '${db.url}', query })()) length += text.length;
      console.log(length);`;
    const { ended } = startProcess(process.execPath, ['--max-old-space-size=64', '--input-type=module', '-e', script]);
    expect(await ended).toMatchObject({ status: 0, stdout: '400000000\n' });
  });

  it('reads no further than its reader, and disconnects when that stops', async () => {
    for await (const row of streamOf('SELECT generate_series(1, 1e12::int8) AS n')) if (row.n === 100) break;
    await db.untilConnections(0);
  });

  it('stops its query when it is aborted', async () => {
    const controller = new AbortController();
    const outcome = allRows(streamOf('SELECT pg_sleep(600)', controller.signal)).catch((error: unknown) => error);
    await db.untilConnections(1, "wait_event = 'PgSleep'");
    controller.abort('Stopped.');
    expect(await outcome).toBe('Stopped.');
    await db.untilConnections(0);
  });

  it('fails, and does not just end, if its connection is lost between rows', async () => {
    async function read(): Promise<void> {
      for await (const { n, pid } of streamOf('SELECT generate_series(1, 10000) AS n, pg_backend_pid() AS pid'))
        if (n === 100) await db.sql('SELECT pg_terminate_backend($1, 5000)', [pid]);
    }
    await expect(read()).rejects.toMatchObject({ kind: 'network' });
  });

  it.for([
    ['SELECT * FROM missing', '42P01'],
    ['SELECT 1; DROP TABLE films', '42601'],
    ['DELETE FROM films RETURNING id', '42601'],
    ['SELECT $1::int', '08P01'],
    ['SELECT * FROM films a, films b', '42701'],
  ])('refuses %s', async ([query = '', code]) => {
    await expect(allRows(streamOf(query))).rejects.toMatchObject({ kind: 'definition', code });
  });
});

describe('The lookup', () => {
  it('finds rows under the keys as they were given', async () => {
    expect(await lookupIn({ columns: ['genre'] }).getMany([2, '02', 3n, 9, 2 ** 40])).toEqual(
      new Map<unknown, unknown>([
        [2, { genre: 'noir' }],
        ['02', { genre: 'noir' }],
        [3n, { genre: 'war' }],
      ]),
    );
  });

  it('takes dates and bytes as keys', async () => {
    await db.sql("CREATE TABLE t (day date, hash bytea, place int); INSERT INTO t VALUES ('2024-03-01', '\\x01', 7)");
    for (const [key, value] of Object.entries({ day: new Date('2024-03-01'), hash: new Uint8Array([1]) }))
      expect((await lookupIn({ table: 't', key }).getMany([value])).get(value)).toMatchObject({ place: 7 });
  });

  it('takes more keys than a statement may have parameters', async () => {
    expect((await lookupIn().getMany(Array.from({ length: 70_000 }, (_, id) => id))).size).toBe(5);
  });

  it('gives all the rows of a key in order with many, and refuses to choose without', async () => {
    const options = { key: 'genre', columns: ['id'] };
    expect((await lookupIn({ ...options, many: true }).getMany(['war'])).get('war')).toEqual([{ id: 1 }, { id: 3 }]);
    expect((await lookupIn({ ...options, many: true, orderBy: 'plot' }).getMany(['war'])).get('war')).toEqual([
      { id: 3 },
      { id: 1 },
    ]);
    await expect(lookupIn(options).getMany(['noir', 'war'])).rejects.toMatchObject({
      code: 'SEVERAL_ROWS',
      message: expect.stringContaining('"war" has 2 rows'),
    });
  });

  it.for([{}, 'abc', 'a\0'])('refuses the key %o as bad data', async (key) => {
    await expect(lookupIn().getMany([key])).rejects.toMatchObject({ kind: 'invalidData' });
  });
});

describe('The search', () => {
  it.for([
    [
      'cosine',
      [
        [1, 0],
        [2, 0.2],
        [3, 1],
      ],
    ],
    [
      'l2',
      [
        [1, 1],
        [5, 2],
        [3, Math.sqrt(5)],
        [2, Math.sqrt(72)],
      ],
    ],
    [
      'innerProduct',
      [
        [2, -16],
        [1, -2],
        [3, 0],
        [5, 0],
      ],
    ],
  ] as const)('gives the nearest first by %s, and no row without a distance', async ([metric, expected]) => {
    const matches = await searchIn({ metric, columns: ['id'] })(new Float32Array([2, 0]), 10);
    expect(matches).toEqual(expected.map(([id, distance]) => ({ id, distance: expect.closeTo(distance) })));
  });

  it('leaves out the vector, and lets no column hide the distance', async () => {
    expect(await searchIn()([0, 1], 1)).toEqual([{ id: 3, genre: 'war', distance: 0 }]);
    await expect(searchIn({ distanceAs: 'genre' })([0, 1], 1)).rejects.toMatchObject({ kind: 'definition' });
    await expect(searchIn({ column: 'genre' })([0, 1], 1)).rejects.toMatchObject({ kind: 'definition' });
  });

  it.for([[[1, 2, 3]], [[0, 0]], [[NaN, 1]], [[]]])('refuses the vector %o as bad data', async ([vector = []]) => {
    await expect(searchIn()(vector, 1)).rejects.toMatchObject({ kind: 'invalidData' });
  });

  describe('in an HNSW index', () => {
    beforeEach(async () => {
      await db.sql(`
        INSERT INTO films SELECT n, 'drama', ARRAY[n, 0]::vector FROM generate_series(10, 2000) AS n;
        CREATE INDEX near ON films USING hnsw (plot vector_l2_ops); ANALYZE films;
        ALTER ROLE postgres SET enable_seqscan = off`);
    });

    it('gives more rows than the index does by default, without comparing all', async () => {
      const search = searchIn({ metric: 'l2' });
      const scans = async () =>
        (await db.sql("SELECT seq_scan, idx_scan FROM pg_stat_user_tables WHERE relname = 'films'"))[0];
      const before = await scans();

      expect(await search([1000, 0], 100)).toHaveLength(100);

      await search.close();
      await db.untilConnections(0);
      await expect.poll(scans).toEqual({ seq_scan: before?.seq_scan, idx_scan: '1' });
    });

    it('finds the rows of a view that are far from the candidates of the index', async () => {
      await db.sql("CREATE VIEW wars AS SELECT * FROM films WHERE genre = 'war'");
      expect(await searchIn({ table: 'wars', metric: 'l2' })([1000, 0], 2)).toMatchObject([{ id: 1 }, { id: 3 }]);
    });
  });
});

onBothEngines('A pipeline', (it) => {
  it('reads, joins, searches and writes', async ({ site }) => {
    await db.sql('CREATE TABLE similar_films (id int PRIMARY KEY, nearest int)');
    const { url } = db;
    const source = postgresSource<{ genre: string }, string>({
      url,
      query: 'SELECT $1::text AS genre',
      values: (genre) => [genre],
    });
    const ofGenre = postgresLookup<{ id: number; plot: number[] }>({ url, table: 'films', key: 'genre', many: true });
    const search = searchIn({ metric: 'innerProduct' });
    const sink = closedLater(postgresSink({ url, table: 'similar_films' }));
    const similar = pipeline('similar', (flow, genre: Ref<string>) => {
      const films = flow.join('films', flow.source('genres', genre, source), ofGenre, {
        on: 'genre',
        type: 'inner',
        many: true,
      });
      const found = flow.vectorJoin('near', films, search, { on: 'plot', type: 'inner', k: 1, as: 'match' });
      return flow.sink(
        'save',
        flow.map('pairs', found, ({ id, match }) => ({ id, nearest: match.id })),
        sink,
      );
    });

    expect((await site.run(similar, 'war')).value).toEqual({ written: 2 });
    expect(await db.sql('SELECT * FROM similar_films ORDER BY id')).toEqual([
      { id: 1, nearest: 2 },
      { id: 3, nearest: 2 },
    ]);
  });
});
