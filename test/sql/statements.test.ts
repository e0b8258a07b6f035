import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { pipeline, retry, wrap, type Context, type Ref } from 'spillway';
import { dedup, loadSql, weightedMerge, windowDiversify, type Row } from 'spillway/sql';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { actorsOf, aMoment, eventually, fault, gate, throwing } from '../conformance/helpers.ts';
import { runError } from '../support/harness.ts';
import { embeddedSite, failure, ids, refusal, rows, run } from './script.ts';

const tables = { t: ids(1, 2, 3), u: ids(7) };
const plus = `CREATE SQL FUNCTION plus; DEFINE INPUT TABLE a (id INT); DEFINE INPUT TABLE b LIKE a;
  RETURN SELECT a.id + b.id AS id FROM a, b ORDER BY 1;`;

describe('a function', () => {
  it('takes its tables by position from SQL, and by name from TypeScript', async () => {
    const sum = (await loadSql(plus)).get('PLUS');
    const caller = pipeline('caller', (flow, given: Ref<Row[]>) => flow.call('sum', sum, { a: given, B: given }));

    expect(await rows(`CALL Plus(t, u); ${plus}`, { tables })).toEqual(ids(8, 9, 10));
    expect((await embeddedSite().run(caller, ids(4))).value).toEqual(ids(8));
  });

  it.for([
    [{ a: [], c: [] }, "There is no input 'c'."],
    [{ a: [] }, 'The input b is missing.'],
    [[], 'Give { "a": [rows], "b": [rows] }.'],
    [{ a: [{ key: 1 }], b: [] }, "The input a has no column 'id'."],
    [{ a: [1], b: [] }, 'The input a has 1 as row 1.'],
  ] as const)('refuses the input %j', async ([input, message]) => {
    const error = await runError(embeddedSite().run((await loadSql(plus)).get('plus'), input as never));

    expect([error.failure.kind, error.failure.message]).toEqual(['schema', expect.stringContaining(message)]);
  });

  it('is the last that CREATE OR REPLACE defines, and may end with an IF and a bare RETURN', async () => {
    const text = `CREATE SQL FUNCTION f; RETURN t;
      CREATE OR REPLACE SQL FUNCTION f; IF (SELECT NULL) THEN (RETURN t) ELSE (RETURN u;); RETURN;
      CALL f();`;

    expect(await rows(text, { tables })).toEqual(ids(7));
  });

  it('names its nodes after its tables, and needs none to pass a table on', async () => {
    const program = await loadSql(`CREATE SQL FUNCTION f; DEFINE INPUT TABLE t (id INT);
      CACHE TABLE same AS SELECT * FROM t; CACHE TABLE big AS SELECT id FROM same WHERE id > 1;
      CACHE TABLE big AS SELECT * FROM big UNION ALL SELECT * FROM t; RETURN big;`);
    const runtime = await embeddedSite().worker(program.pipelines);

    const { id, value } = await runtime.run(program.get('f'), ids(1, 2));

    expect(value).toEqual(ids(2, 1, 2));
    expect(actorsOf(await runtime.inspect(id)).map(({ kind, path }) => `${kind} ${path}`)).toEqual([
      'run f',
      'step f/t',
      'step f/big',
      'union f/big (2)',
    ]);
  });

  it('may be written with a byte-order mark, Windows line ends, lower case and any letters', async () => {
    const text =
      "\uFEFFcache table `推荐 表` as -- it's; a comment\r\nselect id as `数``` /* ( */ from T;\r\ncache table Été as select * from `推荐 表` limit 1;\r\nreturn ÉTÉ";

    expect(await rows(text, { tables })).toEqual([{ '数`': 1 }]);
  });
});

describe('CALL', () => {
  const echo = (value: unknown) => [{ value }];

  it('gives a handler one argument as it is, and several as an array', async () => {
    const setup = { tables, functions: { echo }, params: { k: 5 } };

    expect(await rows('CALL echo(u)', setup)).toEqual([{ value: ids(7) }]);
    expect(await rows("CALL echo('it''s')", setup)).toEqual([{ value: "it's" }]);
    expect(await rows("CALL echo(u, get('k'), u, 3)", setup)).toEqual([{ value: [ids(7), '5', ids(7), '3'] }]);
    expect((await failure("CALL echo(get('unset'))", setup)).kind).toBe('definition');
  });

  it('takes the exact name where two differ only in case', async () => {
    const functions = { model: () => ids(1), Model: () => ids(2) };

    expect(await rows('CALL Model()', { functions })).toEqual(ids(2));
    expect(await refusal('CALL MODEL()', { functions })).toContain('MODEL could be model or Model');
  });

  it('keeps the policy of a wrapped class, which it opens once', async () => {
    const open = vi.fn();
    class Model {
      open = open;
      run([part, user]: Row[][], { attempt }: Context) {
        if (attempt === 1) throw fault('network');
        return part?.map(({ id }) => ({ id: Number(id) * Number(user?.[0]?.id) }));
      }
    }
    const functions = { model: wrap(Model, retry.fixed(1, 1)) };

    expect(await rows('CALL model(u, u); CALL model(t, u) PARTITION BY t SIZE 2', { tables, functions })).toEqual(
      ids(7, 14, 21),
    );
    expect(open).toHaveBeenCalledOnce();
  });

  const first = pipeline('first', (flow, both: Ref<Row[][]>) => flow.step('pick', both, ([a = []]) => a));
  const functions = { first, second: ([, b]: Row[][]) => b };

  it.for([
    ['plus', ids(8, 9, 10)],
    ['FIRST', ids(1, 2, 3)],
    ['second', ids(7, 7)],
  ] as const)('runs %s, named outright or by a variable, in partitions', async ([f, expected]) => {
    const setup = { tables, functions, params: { f } };

    expect(await rows(`${plus} CALL ${f}(t, u) PARTITION BY t SIZE 2`, setup)).toEqual(expected);
    expect(await rows(`${plus} RETURN CALL get('f')(t, u) LIKE FUNCTION 'plus' PARTITION BY t SIZE 2`, setup)).toEqual(
      expected,
    );
  });

  it.for([
    [{ f: 'secnd' }, "The variable 'f' is 'secnd'. There is no such function. Did you mean 'second'?"],
    [{ f: 'dedup' }, 'The arguments do not fit dedup.'],
    [{}, "The variable 'f' is not set."],
  ] as const)('fails for the dynamic name %j', async ([params, message]) => {
    expect((await failure("CALL get('f')(t, u)", { tables, functions, params })).message).toContain(message);
  });

  it('checks a result against LIKE when it arrives', async () => {
    const text = 'DEFINE INPUT TABLE shape (id INT); RETURN CALL f() LIKE shape';

    expect(await rows(text, { input: [], functions: { f: () => [{ ID: '4', more: 1 }] } })).toEqual(ids(4));
    expect((await failure(text, { input: [], functions: { f: () => [{ key: 4 }] } })).kind).toBe('schema');
  });

  it.for(['keep(t, u)', "get('f')(t, u)", "get('f')(t, u) PARTITION BY t SIZE 0"])(
    'does not wait for %s ASYNC',
    async (call) => {
      const held = gate();
      const kept = vi.fn();
      const keep = async (given: unknown, ctx: Context) => (await held.opened, kept(given, ctx.get('note')), []);
      const program = await loadSql(`SET 'note' = 'hi'; CALL ${call} ASYNC; RETURN u`, { tables, functions: { keep } });
      const runtime = await embeddedSite().worker(program.pipelines);

      expect((await runtime.run('script', undefined, { params: { f: 'keep' } })).value).toEqual(ids(7));
      held.open();
      await eventually(() => expect(kept.mock.calls).toEqual([[[tables.t, tables.u], 'hi']]));
    },
  );
});

describe('IF', () => {
  it.for([
    ["get('a') = 'x'", { a: 'x' }, true],
    ["get('a') <> 'x'", {}, false],
    ["get_or_default('a', 'y') <> 'x'", {}, true],
    ["get('a') IS NULL", {}, true],
    ["CAST(get('a') AS BOOLEAN)", { a: 'TRUE' }, true],
    ["CAST(get('a') AS BOOLEAN)", { a: 0 }, false],
    ["CAST(get('a') AS INT) > 2", { a: 10 }, true],
    ['count(*) > 3 FROM t', {}, false],
  ] as const)('judges %s with %j', async ([condition, params, holds]) => {
    const text = `IF (SELECT ${condition}) THEN (CACHE TABLE r AS SELECT * FROM u); RETURN r`;

    expect(await rows(text, { tables, params })).toEqual(holds ? ids(7) : []);
  });

  it('keeps a table when it is false and has no ELSE', async () => {
    expect(
      await rows('CACHE TABLE r AS SELECT 1 AS id; IF (SELECT false) THEN (CACHE TABLE r AS SELECT 2 AS id)'),
    ).toEqual(ids(1));
  });

  it('spells the columns of both sides as THEN does', async () => {
    const text =
      'IF (SELECT false) THEN (CACHE TABLE r AS SELECT 1 AS id) ELSE (CACHE TABLE r AS SELECT 2 AS ID); SELECT id + 1 AS id FROM r';

    expect(await rows(text)).toEqual(ids(3));
  });

  it('may return early, and then runs nothing after it', async () => {
    const after = vi.fn(() => ids(0));
    const text = "IF (SELECT true) THEN (IF (SELECT get('early') = 'yes') THEN (RETURN u)); RETURN CALL after();";

    expect(await rows(text, { tables, functions: { after }, params: { early: 'yes' } })).toEqual(ids(7));
    expect(after).not.toHaveBeenCalled();
    expect(await rows(text, { tables, functions: { after } })).toEqual(ids(0));
  });

  it('may SET a variable for what follows', async () => {
    expect(await rows("IF (SELECT false) THEN (SET 'k' = 'a') ELSE (SET 'k' = 'b'); SELECT get('k')")).toEqual([
      { k: 'b' },
    ]);
  });

  it.for([
    'IF (SELECT id > 0 FROM t) THEN (SELECT 1)',
    'IF TIMEIN (SELECT NULL) THEN (SELECT 1) ELSE (SELECT 2)',
    'IF TIMEIN (SELECT 0) THEN (RETURN t) ELSE (RETURN SELECT 1 AS other)',
  ])('fails, with no fallback, for %s', async (text) => {
    expect((await failure(text, { tables })).kind).toBe('schema');
  });
});

describe('order', () => {
  it.for([
    ['SELECT true WHERE false', 'no rows'],
    ['SELECT NULL', 'null'],
    ['SELECT id < 3 FROM t', 'false'],
  ])('stops at ASSERT %s, before what follows it', async ([select, found]) => {
    const after = vi.fn();

    expect(await failure(`\nASSERT ${select}; CALL after();`, { tables, functions: { after } })).toMatchObject({
      kind: 'assertion',
      message: `The assertion gave ${found}: ${select}`,
      origin: 'script.sql:2',
    });
    expect(after).not.toHaveBeenCalled();
  });

  it('runs statements side by side', async () => {
    const met = gate();

    expect(
      (await run('CALL waits(); CALL opens();', { functions: { waits: () => met.opened, opens: () => met.open() } }))
        .status,
    ).toBe('succeeded');
  });

  it.for(["SET 'a' = 'b'", 'ASSERT SELECT true', "CALL get_or_default('f', 'nothing')()"])(
    'waits at %s',
    async (barrier) => {
      const calls: string[] = [];
      const functions = {
        slow: async () => void (await aMoment(), calls.push('slow')),
        quick: () => void calls.push('quick'),
        nothing: () => [],
      };

      await run(`CALL slow(); ${barrier}; CALL quick();`, { functions });

      expect(calls).toEqual(['slow', 'quick']);
    },
  );

  it('reads a table after the INSERT above, also one in a function, and before the INSERT below', async () => {
    const stored: Row[] = [];
    const log = {
      read: async () => (await aMoment(), [...stored]),
      insert: async (given: Row[]) => (await aMoment(), await aMoment(), stored.push(...given)),
    };
    const text = `CREATE SQL FUNCTION add; INSERT INTO log SELECT 1 AS id; RETURN;
      CALL add(); CACHE TABLE seen AS SELECT * FROM log; INSERT INTO log (id) VALUES (2); RETURN seen;`;

    expect([await rows(text, { tables: { log } }), stored]).toEqual([ids(1), ids(1, 2)]);
  });

  it('does not let a union take the failure of what its branch only waits for', async () => {
    const text = "CALL bad(); SET 'a' = 'b'; SELECT * FROM t UNION ALL SELECT * FROM u;";

    expect((await failure(text, { tables, functions: { bad: throwing() } })).path).toBe('script/bad');
  });

  it('keeps a SET from earlier statements and from the caller', async () => {
    const text = `CREATE SQL FUNCTION f; CACHE TABLE got AS SELECT get('k'); SET 'k' = 'inner'; RETURN got;
      CACHE TABLE a AS SELECT get('k'); SET 'k' = 'outer'; CACHE TABLE b AS CALL f();
      RETURN SELECT a.k AS a, b.k AS b, get('k') AS c FROM a, b;`;

    expect(await rows(text, { params: { k: 'param' } })).toEqual([{ a: 'param', b: 'outer', c: 'outer' }]);
  });
});

describe('the table functions', () => {
  it('dedup removes what was seen, however its id is spelled', () => {
    expect(dedup([...ids(1, 2, 3), { id: null }], [{ film: '2' }, { film: 3n }, { film: null }], 'ID', 'film')).toEqual(
      [{ id: 1 }, { id: null }],
    );
    expect(() => dedup(ids(1), ids(1), 'id', 'key')).toThrow("dedup: the second table has no column 'key'.");
  });

  it('weightedMerge takes rows by weight, once each, up to the limit', () => {
    expect(weightedMerge('id', [2, 1], 6, [ids(1, 2, 3), ids(2, 4, 5, 6, 7)])).toEqual(ids(1, 2, 4, 3, 5, 6));
    expect(() => weightedMerge('id', [1], 6, [[], []])).toThrow('there are 1 weights for 2 tables');
    expect(() => weightedMerge('id', [0], 6, [ids(1)])).toThrow('a weight is 0');
  });

  it('windowDiversify spreads values out while it can', () => {
    const films = ['a', 'a', ['a', 'b'], 'b', 'c', 'a'].map((genre, id) => ({ id, genre }));

    expect(windowDiversify(films, 'genre', 2, 1, 9).map(({ id }) => id)).toEqual([0, 3, 1, 4, 2, 5]);
    expect(windowDiversify(films, 'genre', 3, 2, 3).map(({ id }) => id)).toEqual([0, 1, 3]);
  });

  it('call_service posts rows, and gives those of the answer', async () => {
    const server = createServer((request, response) => {
      void json(request).then((given) =>
        response.end(JSON.stringify(request.url === '/rows' ? { data: (given as Row[]).toReversed() } : 'no')),
      );
    });
    await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
    onTestFinished(() => void server.close().closeAllConnections());
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const posting = (to: string) => `CALL call_service('${to}', t) PARTITION BY t SIZE 2`;

    expect(await rows(posting(`${url}/rows`), { tables })).toEqual(ids(2, 1, 3));
    expect((await failure(posting(url), { tables })).code).toBe('NOT_ROWS');
  });
});
