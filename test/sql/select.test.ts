import { retry, wrap, type Context } from 'spillway';
import { loadSql, type Row } from 'spillway/sql';
import { describe, expect, it, vi } from 'vitest';
import { fault, lost, throwing, upTo } from '../conformance/helpers.ts';
import { runError } from '../support/harness.ts';
import { embeddedSite, failure, ids, refusal, rows, run } from './script.ts';

describe('values', () => {
  const odd = {
    id: 9007199254740993n,
    名前: "Ünï'code 🎬; DROP TABLE t; --",
    at: new Date('1969-07-20T20:17:40.123Z'),
    score: 0.1,
    flag: false,
    tags: ['a', null, '字'],
    grid: [[1.5], []],
    nothing: null,
  };
  const blank = Object.fromEntries(Object.keys(odd).map((name) => [name, null]));

  it.for([1, 3000])('come back as they went in, in a table of %i pairs of rows', async (count) => {
    const t = upTo(count).flatMap(() => [odd, blank]);
    const declared =
      'id BIGINT, 名前 STRING, at TIMESTAMP, score FLOAT, flag BOOLEAN, tags ARRAY<VARCHAR>, grid ARRAY<ARRAY<DOUBLE>>, nothing INT';

    expect(await rows('SELECT * FROM t WHERE true', { tables: { t } })).toEqual(t);
    expect(await rows(`DEFINE INPUT TABLE t (${declared}); SELECT * FROM t WHERE true`, { input: t })).toEqual(t);
  });

  it('may be objects, bytes, mixed, huge, or hold a NUL', async () => {
    const t = [
      { who: { name: 'a', age: 1 }, bytes: new Uint8Array([0, 255]), mixed: 1, huge: 2n ** 70n, text: 'a\0b', x: NaN },
      { who: null, bytes: null, mixed: 'one', huge: 1, text: '', x: -Infinity },
    ];

    expect(await rows('SELECT * FROM t WHERE true', { tables: { t } })).toEqual(t);
    expect(await rows('SELECT text FROM t', { tables: { t: [{ text: 'a\0b' }] } })).toEqual([{ text: 'a\0b' }]);
    expect(await rows("SELECT get('v')", { params: { v: 'a\0b' } })).toEqual([{ v: 'a\0b' }]);
  });

  it('keep their types from one SELECT to the next', async () => {
    const text = `CACHE TABLE a AS SELECT DATE '2024-02-28' AS day, 1.50 AS price, uuid() AS id, sum(2) AS total, [] AS none;
      SELECT day + 1 AS day, price * 2 AS price, length(id) AS id, total / 4 AS total, none FROM a`;

    expect(await rows(text)).toEqual([{ day: new Date('2024-02-29'), price: 3, id: 36, total: 0.5, none: [] }]);
  });

  it('keep the digits of a decimal and the types that cannot be declared, which a LIKE does not impose', async () => {
    const table = `CACHE TABLE a AS SELECT 0.1 AS price, [12345678901234567.891] AS big, TIME '10:00' AS clock, INTERVAL 1 HOUR AS span;`;
    const next = 'SELECT price * 3 AS price, big[1] + 1 AS big, clock + span AS clock FROM a';
    const like = 'CACHE TABLE a AS SELECT 0.0 AS score; CACHE TABLE b AS CALL rank(a) LIKE a; FROM b WHERE true';

    expect(await rows(table + next)).toEqual([{ price: 0.3, big: '12345678901234568.891', clock: '11:00:00' }]);
    expect(await rows(like, { functions: { rank: () => [{ score: 0.875 }] } })).toEqual([{ score: 0.875 }]);
  });

  it.for([
    ["SELECT [{ 'at': TIMESTAMP '2024-01-01 00:00:00.000001' }]", 'the time 2024-01-01 00:00:00.000001, but'],
    ["SELECT TIMESTAMPTZ_NS '2024-01-01 00:00:00.000000001+00'", 'but a table keeps whole milliseconds'],
    ["SELECT TIMESTAMP '2024-01-01 00:00:00.000001'::VARIANT", 'but a table keeps whole milliseconds'],
    ["SELECT (1, 'a')", 'a TUPLE(INTEGER, VARCHAR), which a table cannot hold'],
    ['DEFINE INPUT TABLE t (seen TIMESTAMP); RETURN t', 'TIMESTAMP, a time in whole milliseconds'],
  ] as const)('are refused where a table would lose part of them: %s', async ([text, message]) => {
    expect((await failure(text, { input: [{ seen: '2024-01-01T00:00:00.123456Z' }] })).message).toContain(message);
  });

  it('keep their places, also under a name that is a number', async () => {
    const text = 'CACHE TABLE a AS SELECT name, id AS "2024" FROM t; SELECT x FROM a z(x, y)';

    expect(await rows(text, { tables: { t: [{ id: 1, name: 'a' }] } })).toEqual([{ x: 'a' }]);
  });

  it('have no time of day in a DATE, and are exact in a BIGINT, with or without a query', async () => {
    const input = [{ day: '2024-02-28T10:00:00Z', n: 2 ** 60 }];

    for (const select of ['FROM t', 'FROM t WHERE true']) {
      expect(await rows(`DEFINE INPUT TABLE t (day DATE, n BIGINT); ${select}`, { input })).toEqual([
        { day: new Date('2024-02-28'), n: 2n ** 60n },
      ]);
    }
  });

  it('sort as numbers when some are beyond a BIGINT', async () => {
    const t = [10, 2n ** 70n, 9].map((n) => ({ n }));

    expect(await rows('FROM t ORDER BY n', { tables: { t } })).toEqual([t[2], t[0], t[1]]);
  });

  it('never become SQL, as a variable or as the name of a column', async () => {
    const text = `x'); SELECT 1; --"$1`;

    expect(
      await rows("SELECT *, get('v') AS v FROM t", { tables: { t: [{ [text]: text }] }, params: { v: text } }),
    ).toEqual([{ [text]: text, v: text }]);
  });

  it('that cannot be cast are an error, not a null', async () => {
    expect(await failure("\nSELECT CAST(get('n') AS INT)", { params: { n: 'many' } })).toMatchObject({
      kind: 'invalidData',
      message: "Could not convert string 'many' to INT32.",
      origin: 'script.sql:2',
    });
    expect((await failure('DEFINE INPUT TABLE t (id INT); RETURN t;', { input: [{ id: 1.5 }] })).message).toBe(
      "The input t has 1.5 in the column 'id' of row 1, which cannot be cast to INT. Correct it, or declare another type.",
    );
  });
});

describe('an empty table that declares no columns', () => {
  const tables = { e: [], f: [], t: [{ id: 1, name: 'a' }] };

  it.for([
    ["SELECT upper(name), id + 1 FROM e WHERE name LIKE 'a%' AND ip(v, v) > 0 ORDER BY score", []],
    ['SELECT count(*) AS n, max(score) AS score FROM e HAVING n = 0', [{ n: 0, score: null }]],
    ['SELECT t.id, label FROM t LEFT JOIN e ON t.name = e.name', [{ id: 1, label: null }]],
    ['SELECT id FROM t WHERE name NOT IN (SELECT name FROM e) AND (SELECT max(id) FROM f) IS NULL', ids(1)],
    ['SELECT s.x, y FROM (SELECT * FROM e) s JOIN f USING (k)', []],
    ['SELECT * FROM e UNION SELECT id FROM t', ids(1)],
    ['SELECT * FROM t EXCEPT SELECT * FROM e', tables.t],
  ] as const)('fits %s', async ([text, expected]) => {
    expect(await rows(text, { tables })).toEqual(expected);
  });

  it('is like a column of nothing but nulls or empty lists', async () => {
    const t = [{ director: null, seen: [] }];

    expect(
      await rows("SELECT director = 'x' AS a, director + 1 AS b, array_contains(seen, 1) AS c FROM t", {
        tables: { t },
      }),
    ).toEqual([{ a: null, b: null, c: false }]);
  });
});

describe('a SELECT', () => {
  it('has the built-in scalars', async () => {
    const text = `SELECT get('unset') AS unset, get_or_default('unset', 'x') AS fallback, get('n') AS n, ip([1, 2], ARRAY[3, 4]) AS ip,
      l2_norm(CAST([3, 4] AS ARRAY<FLOAT>)) AS unit, l2_norm([0]) AS zero, uuid() <> uuid() AS fresh, array_contains([1], 1) AS one,
      array_contains_any([1, 2], [2, 3]) AS some_of, array_contains_all([1, 2], [2, 3]) AS all_of`;

    expect(await rows(text, { params: { n: 7 } })).toEqual([
      {
        unset: null,
        fallback: 'x',
        n: '7',
        ip: 11,
        unit: [0.6, 0.8],
        zero: [0],
        fresh: true,
        one: true,
        some_of: true,
        all_of: false,
      },
    ]);
  });

  it('gives the time of each run as epoch milliseconds', async () => {
    for (let round = 0; round < 2; round++) {
      const before = Date.now();
      const [{ now } = {}] = await rows('SELECT CAST(CURRENT_TIMESTAMP AS BIGINT) AS now');

      expect([before <= Number(now), Number(now) <= Date.now()]).toEqual([true, true]);
    }
  });

  it('reads the clock in the whole milliseconds that a table keeps', async () => {
    expect(await rows('SELECT now() AS a, current_timestamp AS b, localtimestamp AS c')).toEqual([
      { a: expect.any(Date), b: expect.any(Date), c: expect.any(Date) },
    ]);
  });

  it('casts a variable in a condition as it does anywhere else', async () => {
    const test = "SELECT TRY_CAST(get('v') AS BOOLEAN) AS v";
    const text = `IF (${test}) THEN (RETURN SELECT true AS v) ELSE (RETURN ${test})`;

    expect(await rows(text, { params: { v: ' true ' } })).toEqual([{ v: null }]);
  });

  it('takes CTEs, windows and names that repeat', async () => {
    const text = `WITH RECURSIVE t(n) AS (SELECT max(id) FROM u UNION ALL SELECT n - 1 FROM t WHERE n > 1)
      SELECT n, rank() OVER (ORDER BY n) AS n FROM t ORDER BY 2`;

    expect(await rows(text, { tables: { t: [], u: ids(2) } })).toEqual([
      { n: 1, n_1: 1 },
      { n: 2, n_1: 2 },
    ]);
  });

  it('is interrupted by its timeout, and leaves DuckDB free', async () => {
    const endless = 'SELECT count(*) FROM t, range(1000000000000) r WHERE r.range % 7 = t.id';
    const stopped = [1, 1, 5000, 5000].map((count) =>
      failure(endless, { tables: { t: ids(...upTo(count)) }, params: { NODE_EXEC_TIMEOUT: 300 } }),
    );

    expect((await Promise.all(stopped)).map(({ kind }) => kind)).toEqual(['timeout', 'timeout', 'timeout', 'timeout']);
    expect(await rows('SELECT count(*) AS n FROM t', { tables: { t: ids(...upTo(5000)) } })).toEqual([{ n: 5000 }]);
  });

  it('that fails on a large table leaves nothing behind for the next', async () => {
    const tables = { t: ids(...upTo(5000)) };

    expect((await failure('SELECT 1 // (id - 4000) FROM t', { tables })).message).not.toContain('SET');
    expect(await rows('SELECT count(*) AS n FROM t', { tables })).toEqual([{ n: 5000 }]);
  });

  it('reaches no file, and no setting', async () => {
    const file = import.meta.filename;

    expect(await refusal(`SELECT * FROM read_text('${file}')`)).toContain('A SELECT cannot read from read_text().');
    expect(await refusal(`SELECT * FROM '${file}'`)).toContain('There is no table');
    expect(
      await rows(
        "SELECT current_setting('enable_external_access') AS open, current_setting('lock_configuration') AS locked",
      ),
    ).toEqual([{ open: false, locked: true }]);
  });

  it('names a column that an undeclared table turns out to lack', async () => {
    expect(await failure('SELECT 1,\n  titel FROM t', { tables: { t: [{ title: 'Up' }] } })).toMatchObject({
      kind: 'definition',
      message: "script.sql:2:3: There is no column 'titel'. Did you mean 'title'?\n    titel FROM t\n    ^",
    });
  });
});

describe('UNION', () => {
  const functions = { bad: throwing(), good: () => ids(3, 1, 1) };
  const sources = 'CACHE TABLE a AS CALL bad(); CACHE TABLE b AS CALL good();';

  it.for([
    ['SELECT * FROM a UNION SELECT * FROM b', ids(3, 1)],
    ['SELECT id FROM a WHERE id > 0 UNION ALL SELECT id FROM b ORDER BY id LIMIT 2', ids(1, 1)],
    ['SELECT sum(id) AS id FROM (SELECT * FROM a UNION ALL SELECT * FROM b) WHERE id < 3', ids(2)],
    [
      'WITH c AS (SELECT id FROM a), d(id) AS (SELECT * FROM c UNION SELECT * FROM b) SELECT max(id) AS id FROM d',
      ids(3),
    ],
    ["CALL weighted_merge('id', '2,1', '5', a, b)", ids(3, 1)],
    ["ASSERT SELECT true; SET 'k' = 'v'; RETURN SELECT * FROM a UNION SELECT * FROM b", ids(3, 1)],
    ['IF (SELECT false) THEN (RETURN); RETURN SELECT * FROM a UNION SELECT * FROM b', ids(3, 1)],
  ] as const)('goes on without a failed branch in: %s', async ([text, expected]) => {
    const result = await run(sources + text, { functions });

    expect([result.value, lost(result)]).toEqual([expected, ['script/a branch 1']]);
  });

  it.for([
    'FROM range(3) WHERE range NOT IN (SELECT id FROM a UNION SELECT id FROM b)',
    'FROM range(3) WHERE range NOT IN (SELECT id FROM a UNION SELECT same(id) FROM b)',
    'WITH seen AS (FROM a UNION FROM b), again AS (FROM seen) FROM range(3) WHERE range NOT IN (FROM again)',
  ])('does not lose a branch of what is tested against in: %s', async (text) => {
    const same = (id: number) => id;

    expect((await failure(sources + text, { functions: { ...functions, same } })).path).toBe('script/a');
  });

  it('tells rows apart by all their values, however a handler spells them', async () => {
    const t = [{ id: 1 }, { id: 1, tags: [0] }, { id: 1n, tags: [-0] }, { id: 1, tags: null }];

    expect(await rows('FROM t UNION FROM t', { tables: { t } })).toEqual(t.slice(0, 2));
  });

  it('lines columns up by position, under the names of the first branch', async () => {
    const text = 'SELECT a, b FROM t UNION ALL SELECT b, a FROM t UNION ALL SELECT * FROM u';

    expect(await rows(text, { tables: { t: [{ a: 1, b: 2 }], u: [{ b: 0.5, a: 9 }] } })).toEqual([
      { a: 1, b: 2 },
      { a: 2, b: 1 },
      { a: 9, b: 0.5 },
    ]);
  });

  it.for([[{ id: 'one' }], [{ id: 1, more: 2 }]])('fails when an undeclared branch arrives as %j', async (row) => {
    const found = await failure('SELECT * FROM t UNION ALL SELECT * FROM u', {
      tables: { t: ids(1), u: [row].flat() },
    });

    expect([found.kind, found.message]).toEqual(['schema', expect.stringContaining('but must match (id number)')]);
  });
});

describe('a handler in a SELECT', () => {
  const tables = { t: ids(1, 2, 3), names: [{ id: 2, name: 'two' }] };
  const double = (n: number) => n * 2;
  const add = ([a, b]: [number, number]) => a + b;

  it.for([
    ['SELECT *, double(id) FROM t LIMIT 1', [{ id: 1, double: 2 }]],
    ['SELECT add(double(id) + 1, id) AS id FROM t ORDER BY double(id) DESC', ids(10, 7, 4)],
    ['SELECT sum(double(id)) AS id FROM t GROUP BY add(1, 1)', ids(12)],
    ['SELECT double(t.id) AS id, name FROM t JOIN names n ON n.id = t.id', [{ id: 4, name: 'two' }]],
    ['SELECT id FROM t WHERE id IN (SELECT double(id) FROM t)', ids(2)],
    ['SELECT *, 0 - double(id) AS n FROM t ORDER BY 2 LIMIT 1', [{ id: 3, n: -6 }]],
    ['SELECT double(21) + 1', [{ double: 43 }]],
    ['SELECT double(id) + 1 AS id FROM t WHERE false', []],
  ] as const)('is called for each row of: %s', async ([text, expected]) => {
    expect(await rows(text, { tables, functions: { double, add } })).toEqual(expected);
  });

  it('sees only the rows that pass the WHERE', async () => {
    const [check, paid] = [vi.fn(double), vi.fn(double)];

    expect(
      await rows('SELECT paid(id) AS id FROM t WHERE id > 1 AND checked(id) < 6', {
        tables,
        functions: { checked: check, paid },
      }),
    ).toEqual(ids(4));
    expect([check.mock.calls.length, paid.mock.calls.length]).toEqual([2, 1]);
  });

  it('is not called for the rows that a CASE keeps from it, and holds out only those that fail', async () => {
    const paid = vi.fn((id: number) => (id === 2 ? throwing()() : id * 10));
    const text = 'SELECT CASE WHEN id > 1 THEN paid(id) ELSE 0 END AS id FROM t';

    expect(await rows(text, { tables, functions: { paid: wrap(paid, { onError: 'deadLetter' }) } })).toEqual(
      ids(0, 30),
    );
    expect(paid).toHaveBeenCalledTimes(2);
  });

  it('is refused beside a * that USING would merge, and works around a subquery of it', async () => {
    const join = 'FROM t FULL JOIN names USING (id)';

    expect(await refusal(`SELECT *, double(t.id) ${join}`, { tables, functions: { double } })).toContain(
      'Put this join in a subquery',
    );
    expect(await rows(`SELECT *, double(id) FROM (${join}) WHERE id = 2`, { tables, functions: { double } })).toEqual([
      { id: 2, name: 'two', double: 4 },
    ]);
  });

  it('keeps its policy, for each row', async () => {
    const flaky = (id: number, { attempt }: Context) => {
      if (id === 3 || (id === 2 && attempt === 1)) throw fault('network');
      return attempt;
    };
    const tries = wrap(flaky, { ...retry.fixed(1, 1), onError: 'ignore', onReplay: 'rerun' });

    const result = await run('SELECT tries(id) FROM t', { tables, functions: { tries } });

    expect([result.value, lost(result)]).toEqual([
      [{ tries: 1 }, { tries: 2 }, { tries: null }],
      ['script/select (tries) ignored 1'],
    ]);
  });

  it('heals a held-out row for the price of that row, and runs the SELECTs after it again', async () => {
    const site = embeddedSite();
    let isDown = true;
    const paid = vi.fn((id: number) => (id === 2 && isDown ? throwing()() : id * 10));
    const text = 'CACHE TABLE a AS SELECT paid(id) AS id FROM t; RETURN SELECT * FROM a ORDER BY id DESC';
    const runtime = await site.worker(
      (await loadSql(text, { tables, functions: { paid: wrap(paid, { onError: 'deadLetter' }) } })).pipelines,
    );
    const { value, losses } = await runtime.run('script', undefined);
    isDown = false;

    const [healed] = await runtime.deadLetters.replay(losses[0]?.deadLetterIds ?? []);

    expect([value, healed?.value, paid.mock.calls.length]).toEqual([ids(30, 10), ids(30, 20, 10), 4]);
  });
});

describe('joins on an outside table', () => {
  const lists: Record<number, Row[]> = { 1: ids(11, 12, 13), 2: ids(21) };
  const similar = {
    primaryKey: 'key',
    columns: { key: 'INT', id: 'INT' },
    getMany: vi.fn((keys: unknown[]) => new Map(keys.map((key) => [key, lists[key as number] ?? []]))),
  };
  const labels = {
    primaryKey: 'id',
    getMany: (keys: unknown[]) =>
      new Map(keys.filter((key) => key !== 12).map((key) => [key, { label: `#${String(key)}` }])),
  };
  const tables = { t: [...ids(1, 2, 3), { id: null }], similar_to: similar, labels };

  it('interleave the matches that pass the rest of an ON, and keep a left row that has none', async () => {
    const text = 'SELECT s.id FROM t LEFT JOIN similar_to s ON s.key = t.id AND s.id IN (12, 13) WHERE t.id < 3';

    expect(await rows(text, { tables })).toEqual([{ id: 12 }, { id: null }, { id: 13 }]);
  });

  it('do not take a time for the day that it is on', async () => {
    const getMany = (keys: unknown[]) => new Map(keys.map((key) => [key, Number(key) === 0 ? [{}] : []]));
    const days = { primaryKey: 'day', columns: { day: 'DATE' }, getMany };
    const t = [0, 1000].map((id) => ({ id, seen: new Date(id) }));

    expect(await rows('SELECT id FROM t JOIN days ON seen = day', { tables: { t, days } })).toEqual(ids(0));
  });

  it('interleave the matches of the left rows, and look each key up once', async () => {
    expect(await rows('SELECT s.id FROM t JOIN similar_to s ON s.KEY = t.ID', { tables })).toEqual(ids(11, 21, 12, 13));
    expect(similar.getMany.mock.lastCall?.[0]).toEqual([1, 2, 3]);
  });

  it('read a declared table as it is, and cast its keys', async () => {
    const text =
      'DEFINE INPUT TABLE given (k VARCHAR); SELECT * FROM given LEFT JOIN similar_to s ON K = key WHERE true';

    expect(await rows(text, { tables, input: [{ k: '2' }, { k: '77' }] })).toEqual([
      { k: '2', key: 2, id: 21 },
      { k: '77', key: null, id: null },
    ]);
  });

  it('can be chained, on any expression, with more conditions', async () => {
    const text = `SELECT t.id, l.label FROM t JOIN similar_to s ON t.id - 1 = s.key AND s.id < 13
      LEFT JOIN labels l ON l.id = s.id WHERE t.id = 2`;

    expect(await rows(text, { tables })).toEqual([
      { id: 2, label: '#11' },
      { id: 2, label: null },
    ]);
  });

  it('give nulls where nothing matches and nothing is declared', async () => {
    expect(
      await rows('SELECT t.id, l.label FROM t LEFT JOIN labels l ON l.id = t.id', { tables: { labels, t: ids(12) } }),
    ).toEqual([{ id: 12, label: null }]);
  });

  const q = [
    { name: 'east', e: [1, 0] },
    { name: 'north', e: [0, 1] },
  ];
  const points = [
    { id: 1, e: [1, 0] },
    { id: 2, e: [0.6, 0.8] },
    { id: 3, e: [0, 1] },
  ];
  const search = ([x = 0]: number[], k: number) => (x > 0 ? points : points.toReversed()).slice(0, k);

  it.for([
    ['its own search', { search }],
    ['only rows', points],
  ] as const)('find the nearest for each left row, in a table that has %s', async ([, vec]) => {
    const text = "SELECT name, vec.id FROM q JOIN vec ON 1=1 ORDER BY ip(q.e, vec.e) LIMIT CAST(get('k') AS INT)";
    const found = await rows(text, { tables: { q, vec }, params: { k: 2 } });

    expect(found.map(({ name, id }) => `${String(name)} ${String(id)}`)).toEqual([
      'east 1',
      'north 3',
      'east 2',
      'north 2',
    ]);
  });

  it('are healed by a replay, which an INSERT after them refuses unless asked', async () => {
    const site = embeddedSite();
    let isDown = true;
    const flaky = {
      ...labels,
      getMany: (keys: unknown[]) =>
        isDown && keys.includes(2) ? (throwing(fault('notFound'))() as never) : labels.getMany(keys),
    };
    const insert = vi.fn();
    const text =
      'CACHE TABLE a AS SELECT l.label FROM t JOIN labels l ON t.id = l.id; INSERT INTO log SELECT * FROM a;';
    const runtime = await site.worker(
      (await loadSql(text, { tables: { t: ids(1, 2), labels: flaky, log: { insert } } })).pipelines,
    );
    const letters = (await runtime.run('script', undefined)).losses[0]?.deadLetterIds ?? [];
    isDown = false;

    await expect(runtime.deadLetters.replay(letters)).rejects.toThrow('script/insert log');
    expect(await runtime.deadLetters.replay(letters, { rerunSteps: true })).toMatchObject([
      { value: [{ label: '#1' }, { label: '#2' }] },
    ]);
    expect(insert).toHaveBeenCalledTimes(2);
  });

  it('are healed by a replay that does not repeat an INSERT of other rows', async () => {
    let isDown = true;
    const getMany = (keys: unknown[]) => (isDown ? (throwing()() as never) : labels.getMany(keys));
    const insert = vi.fn();
    const text = 'INSERT INTO log FROM t; RETURN SELECT l.label FROM t LEFT JOIN labels l ON t.id = l.id;';
    const program = await loadSql(text, { tables: { t: ids(1), labels: { ...labels, getMany }, log: { insert } } });
    const runtime = await embeddedSite().worker(program.pipelines);
    const letters = (await runtime.run('script', undefined)).losses[0]?.deadLetterIds ?? [];
    isDown = false;

    expect(await runtime.deadLetters.replay(letters)).toMatchObject([{ value: [{ label: '#1' }] }]);
    expect(insert).toHaveBeenCalledOnce();
  });

  it('fail on a lookup that gives no Map', async () => {
    const program = await loadSql('SELECT * FROM t JOIN kv ON t.id = kv.id', {
      tables: { t: ids(1), kv: { primaryKey: 'id', getMany: () => [] as never } },
    });

    expect((await runError(embeddedSite().run(program.get('script'), undefined))).failure.kind).toBe('schema');
  });
});
