import { PipelineError, type Context } from 'spillway';
import { loadSql, type Row } from 'spillway/sql';
import { expect, onTestFinished, vi } from 'vitest';
import { anHour, eventually, fault, hang, hanging, lost, throwing, upTo } from '../conformance/helpers.ts';
import { onBothEngines, runError } from '../support/harness.ts';
import { failure, ids, rows, run } from './script.ts';

// The examples of SQLRec's page on recovery, as it prints them.
const timeFromTable = `IF TIMEIN (SELECT 100 FROM config_table) THEN (
    CACHE TABLE result AS CALL remote_rank_service(candidate_items)
) ELSE (
    CACHE TABLE result AS SELECT * FROM local_rank_fallback
);`;
const timeFromVariable = `IF TIMEIN (
    SELECT CAST(get_or_default('rank_timeout_ms', '80') AS BIGINT)
) THEN (
    CACHE TABLE result AS CALL rank_service(items)
) ELSE (
    CACHE TABLE result AS SELECT * FROM items
);`;
const noTimeLimit = `IF TIMEIN (SELECT 0) THEN (
    CACHE TABLE result AS CALL rank_service(items)
) ELSE (
    CACHE TABLE result AS SELECT * FROM items
);`;
const bothReturn = `IF TIMEIN (SELECT 50) THEN (
    RETURN SELECT * FROM service_result
) ELSE (
    RETURN SELECT * FROM cached_result
);`;
const recall = `SET 'IGNORE_UNION_EXCEPTION' = 'true';

CACHE TABLE recall_a AS CALL itemcf_recall(user_profile);
CACHE TABLE recall_b AS CALL hot_recall(user_profile);
CACHE TABLE all_recall AS
    SELECT * FROM recall_a
    UNION ALL
    SELECT * FROM recall_b;`;
const strictUnion = `SET 'IGNORE_UNION_EXCEPTION' = 'false';`;
const enrich = `SET 'IGNORE_JOIN_QUERY_EXCEPTION' = 'true';

CACHE TABLE enriched AS
SELECT u.user_id, i.item_id, i.category
FROM users u
LEFT JOIN item_features i
  ON u.item_id = i.item_id;`;
const strictJoin = `SET 'IGNORE_JOIN_QUERY_EXCEPTION' = 'false';`;
const inParts = `CACHE TABLE ranked AS
CALL rank_partition(items)
PARTITION BY items SIZE 100;`;
const inLenientParts = `SET 'IGNORE_PARTITION_EXCEPTION' = 'true';

CACHE TABLE ranked AS
CALL rank_partition(items)
PARTITION BY items SIZE get_or_default('partition_size', '100');`;
const strictParts = `SET 'IGNORE_PARTITION_EXCEPTION' = 'false';`;
const lenientParts = `SET 'IGNORE_PARTITION_EXCEPTION' = 'true';`;
const sizes = {
  fixed: `-- 固定大小，旧语法继续支持
PARTITION BY items SIZE 100`,
  withDefault: `-- 变量不存在时使用 100
PARTITION BY items SIZE get_or_default('partition_size', '100')`,
  required: `-- 变量不存在时抛异常
PARTITION BY items SIZE get('partition_size')`,
};

const withoutSet = (example: string) => example.replace(/^SET.*/, '');
const reversed = (items: Row[]) => items.toReversed();
const broken = throwing();
const items = ids(1, 2);

/** A box of 50 or 100 ms can pass on a busy machine, so a success is asked of one of a few tries. */
const inTime = (attempt: () => Promise<Row[]>) => expect.poll(attempt, { timeout: 20_000 });

onBothEngines('IF TIMEIN', (it) => {
  const tables = { config_table: [{ name: 'rank' }], candidate_items: items, local_rank_fallback: ids(9), items };

  it('uses the result of a THEN that succeeds within 100 ms', async ({ site }) => {
    await inTime(() => rows(timeFromTable, { site, tables, functions: { remote_rank_service: reversed } })).toEqual(
      ids(2, 1),
    );
  });

  it.for([
    ['timeout', hang],
    ['network', broken],
  ] as const)('runs ELSE after a failure of the kind %s', async ([, service], { site }) => {
    const result = await run(timeFromTable, { site, tables, functions: { remote_rank_service: service } });

    expect([result.value, lost(result)]).toEqual([ids(9), ['script/result fallback 1']]);
  });

  it('cancels THEN, and does not run ELSE, when the request is cancelled', async ({ site }) => {
    const service = hanging();
    const read = vi.fn(() => ids(9));
    const stop = new AbortController();
    const setup = {
      site,
      tables: { ...tables, local_rank_fallback: { read } },
      functions: { remote_rank_service: service.handler },
    };
    const ended = runError(run(timeFromTable.replace('100', String(anHour)), { ...setup, signal: stop.signal }));
    await service.started;
    stop.abort();

    expect((await ended).status).toBe('cancelled');
    await service.aborted;
    expect(read).not.toHaveBeenCalled();
  });

  it('takes its time from a variable, or from the default of 80 ms', async ({ site }) => {
    const params = { rank_timeout_ms: String(anHour) };
    const late = await run(timeFromVariable, { site, tables, functions: { rank_service: hang } });

    expect([late.value, late.losses[0]?.failure.message]).toEqual([items, 'The primary did not finish within 80 ms.']);
    expect(await rows(timeFromVariable, { site, tables, params, functions: { rank_service: reversed } })).toEqual(
      ids(2, 1),
    );
  });

  it('sets no limit for a time of 0, and still falls back on a failure', async ({ site }) => {
    const unlimited = (given: Row[], ctx: Context) => (ctx.remainingMs === Infinity ? reversed(given) : []);

    expect(await rows(noTimeLimit, { site, tables, functions: { rank_service: unlimited } })).toEqual(ids(2, 1));
    expect(await rows(noTimeLimit, { site, tables, functions: { rank_service: broken } })).toEqual(items);
  });

  it('returns from either side, and never half of what THEN had', async ({ site }) => {
    async function* half(ctx: Context) {
      yield { id: 1 };
      await hang(null, ctx);
    }

    await inTime(() => rows(bothReturn, { site, tables: { service_result: items, cached_result: ids(9) } })).toEqual(
      items,
    );
    expect(await rows(bothReturn, { site, tables: { service_result: { read: half }, cached_result: ids(9) } })).toEqual(
      ids(9),
    );
  });

  it('needs the two returned schemas to be compatible', async () => {
    const typed = (type: string) => ({ columns: { id: type }, read: () => [] });

    await expect(
      loadSql(bothReturn, { tables: { service_result: typed('INT'), cached_result: typed('VARCHAR') } }),
    ).rejects.toThrow('script.sql:4:5: This side gives (id VARCHAR), but the other way gives (id INT).');
  });

  it('is the only IF that falls back', async ({ site }) => {
    const plain = noTimeLimit.replace('TIMEIN (SELECT 0)', '(SELECT true)');

    expect(await failure(plain, { site, tables, functions: { rank_service: broken } })).toMatchObject({
      kind: 'network',
      origin: 'script.sql:2',
    });
  });
});

onBothEngines('IGNORE_UNION_EXCEPTION', (it) => {
  const tables = { user_profile: [{ user_id: 1 }] };
  const functions = { itemcf_recall: broken, hot_recall: () => ids(7, 8) };

  it('merges both sources, and goes on without one that fails', async ({ site }) => {
    const result = await run(recall, { site, tables, functions });

    expect([result.value, lost(result)]).toEqual([ids(7, 8), ['script/recall_a branch 1']]);
    expect((await (await site.client()).deadLetters.list()).items).toMatchObject([
      { path: 'script/recall_a', input: [{ user_id: 1 }] },
    ]);
    expect(await rows(recall, { site, tables, functions: { ...functions, itemcf_recall: () => items } })).toEqual(
      ids(1, 7, 2, 8),
    );
  });

  it('goes on without a source that runs past NODE_EXEC_TIMEOUT', async ({ site }) => {
    const setup = {
      site,
      tables,
      functions: { ...functions, itemcf_recall: hang },
      params: { NODE_EXEC_TIMEOUT: 400 },
    };

    expect(await run(recall, setup)).toMatchObject({ value: ids(7, 8), losses: [{ failure: { kind: 'timeout' } }] });
  });

  it.for([
    ['the switch is off', strictUnion + withoutSet(recall)],
    ['the failed result is returned', `${recall} RETURN recall_a;`],
    ['another path reads it too', `${recall} CACHE TABLE n AS SELECT count(*) FROM recall_a; RETURN all_recall;`],
    ['it goes to no union', 'CACHE TABLE recall_a AS CALL itemcf_recall(user_profile); SELECT 1;'],
    [
      'GET() chooses the function that merges',
      recall.replace(
        /all_recall AS[^]*/,
        "all_recall AS CALL GET('merge')('id', '1,1', '9', recall_a, recall_b) LIKE recall_b;",
      ),
    ],
  ] as const)('does not degrade when %s', async ([, text], { site }) => {
    const params = { merge: 'weighted_merge' };

    expect(await failure(text, { site, tables, functions, params })).toMatchObject({
      kind: 'network',
      path: 'script/recall_a',
    });
  });

  it('does not degrade when the request is cancelled', async ({ site }) => {
    const source = hanging();
    const stop = new AbortController();
    const ended = runError(
      run(recall, { site, tables, functions: { ...functions, itemcf_recall: source.handler }, signal: stop.signal }),
    );
    await source.started;
    stop.abort();

    expect((await ended).status).toBe('cancelled');
  });

  it('does not degrade when the run is interrupted by its deadline, or on a fatal error', async ({ site }) => {
    const fatal = throwing(fault('assertion'));

    expect(
      (await failure(recall, { site, tables, functions: { ...functions, itemcf_recall: hang }, deadlineMs: 200 })).kind,
    ).toBe('deadline');
    expect((await failure(recall, { site, tables, functions: { ...functions, itemcf_recall: fatal } })).kind).toBe(
      'assertion',
    );
  });
});

onBothEngines('IGNORE_JOIN_QUERY_EXCEPTION', (it) => {
  const users = [1, 2].map((id) => ({ user_id: id * 10, item_id: id }));
  const item_features = {
    columns: { item_id: 'BIGINT', category: 'VARCHAR' },
    primaryKey: 'item_id',
    getMany(keys: unknown[]) {
      if (keys.includes(2)) throw fault('invalidData');
      return new Map(keys.map((key) => [key, { category: 'drama' }]));
    },
  };
  const tables = { users, item_features };

  it('keeps the left row of a key that fails, with nulls', async ({ site }) => {
    const result = await run(enrich, { site, tables });

    expect(result.value).toEqual([
      { user_id: 10, item_id: 1, category: 'drama' },
      { user_id: 20, item_id: null, category: null },
    ]);
    expect(lost(result)).toEqual(['script/enriched (join item_features) key 1']);
  });

  it('gives no matches to the left row of a vector search that fails', async ({ site }) => {
    const search = ([x]: number[]) => (x === 2 ? broken() : [{ id: 5, e: [1] }]) as object[];
    const text = `${enrich.split('\n')[0]} SELECT q.name, v.id FROM q JOIN v ON 1=1 ORDER BY ip(q.e, v.e) LIMIT 3;`;
    const q = [1, 2].map((x) => ({ name: `q${x}`, e: [x] }));

    expect(await run(text, { site, tables: { q, v: { search } } })).toMatchObject({
      status: 'degraded',
      value: [{ name: 'q1', id: 5 }],
    });
  });

  it('fails with the switch off', async ({ site }) => {
    expect((await failure(strictJoin + withoutSet(enrich), { site, tables })).kind).toBe('invalidData');
  });

  it('does not turn a failed input, a missing column or a failed query into no rows', async ({ site }) => {
    const badCast = enrich.replace('i.category', 'CAST(i.category AS INT)');

    expect((await failure(enrich, { site, tables: { ...tables, users: { read: broken as () => never } } })).kind).toBe(
      'network',
    );
    expect((await failure(enrich, { site, tables: { ...tables, users: [{ user_id: 1 }] } })).kind).toBe('definition');
    expect((await failure(badCast, { site, tables })).code).toBe('SQL_CONVERSION');
  });
});

onBothEngines('IGNORE_PARTITION_EXCEPTION', (it) => {
  const tables = { items: ids(...upTo(250)) };
  const functions = { rank_partition: (part: Row[]) => (part.some(({ id }) => id === 150) ? broken() : part) };
  const counting = { rank_partition: (part: Row[]) => [{ size: part.length }] };
  const sizesOf = (found: Row[]) => found.map(({ size }) => size);

  it.for([inParts, strictParts + withoutSet(inLenientParts)])(
    'fails the call for one failed partition (%#)',
    async (text, { site }) => {
      expect((await failure(text, { site, tables, functions })).path).toBe('script/ranked/1');
    },
  );

  it('drops failed partitions when it is on, and fails if all do', async ({ site }) => {
    const result = await run(inLenientParts, { site, tables, functions });

    expect([result.value.length, lost(result)]).toEqual([150, ['script/ranked/1 partition 100']]);
    expect(
      (await failure(inLenientParts, { site, tables, functions: { rank_partition: broken } })).causes,
    ).toHaveLength(3);
  });

  it('does not take a timeout, a fatal error or a cancellation for a failed partition', async ({ site }) => {
    const second = (handler: (part: Row[], ctx: Context) => unknown) => ({
      site,
      tables,
      functions: { rank_partition: (part: Row[], ctx: Context) => (part.length < 100 ? handler(part, ctx) : part) },
    });
    const stop = new AbortController();
    const cancelling = (part: Row[], ctx: Context) => (stop.abort(), hang(part, ctx));

    expect((await failure(inLenientParts, { ...second(hang), params: { NODE_EXEC_TIMEOUT: 200 } })).kind).toBe(
      'timeout',
    );
    expect((await failure(inLenientParts, second(throwing(fault('schema'))))).kind).toBe('schema');
    expect((await failure(inLenientParts, { ...second(cancelling), signal: stop.signal })).kind).toBe('cancelled');
  });

  it('takes a SIZE that is fixed, has a default, or must be set', async ({ site }) => {
    const call = (size: string) => `CALL rank_partition(items)\n${size};`;
    const setup = { site, tables, functions: counting };
    const params = { partition_size: '200' };

    expect(sizesOf(await rows(call(sizes.fixed), setup))).toEqual([100, 100, 50]);
    expect(sizesOf(await rows(call(sizes.withDefault), setup))).toEqual([100, 100, 50]);
    expect(sizesOf(await rows(call(sizes.withDefault), { ...setup, params }))).toEqual([200, 50]);
    expect(sizesOf(await rows(call(sizes.required), { ...setup, params }))).toEqual([200, 50]);
    expect((await failure(call(sizes.required), setup)).message).toContain("'partition_size', which is not set");
  });

  it('makes no partition of an empty table', async ({ site }) => {
    expect(await rows(inParts, { site, tables: { items: [] }, functions: counting })).toEqual([]);
  });

  it('does not tell the caller of an ASYNC call that a partition failed', async ({ site }) => {
    const program = await loadSql('CALL rank_partition(items) PARTITION BY items SIZE 100 ASYNC;', {
      tables,
      functions,
    });
    const runtime = await site.worker(program.pipelines);

    expect((await runtime.run('script', undefined)).status).toBe('succeeded');
    await eventually(async () =>
      expect(await site.letters()).toMatchObject([{ path: 'script: rank_partition/rank_partition/1' }]),
    );
  });

  it('is read from the run, then from the environment, and a SET stays in its own run', async ({ site }) => {
    expect((await run(lenientParts + inParts, { site, tables, functions })).status).toBe('degraded');
    expect((await failure(inParts, { site, tables, functions })).kind).toBe('network');

    vi.stubEnv('IGNORE_PARTITION_EXCEPTION', 'true');
    onTestFinished(() => void vi.unstubAllEnvs());
    expect((await run(inParts, { site, tables, functions })).status).toBe('degraded');
    expect((await failure(strictParts + inParts, { site, tables, functions })).kind).toBe('network');
  });
});

onBothEngines('errors that are never degraded', (it) => {
  const guards = {
    'a fallback': 'IF TIMEIN (SELECT 0) THEN (RETURN CALL inner(items)) ELSE (RETURN items);',
    'a union': 'CACHE TABLE a AS CALL inner(items); SELECT * FROM a UNION ALL SELECT * FROM items;',
    'a dropped partition': `${lenientParts} CALL inner(items) PARTITION BY items SIZE 1;`,
  };
  const inner = (body: string, columns = 'id INT') =>
    `CREATE SQL FUNCTION inner; DEFINE INPUT TABLE t (${columns}); ${body}`;
  const fatal = [
    ['assertion', inner('ASSERT SELECT id > 1 FROM t; RETURN t;')],
    ['definition', inner('CACHE TABLE u AS CALL same(t); RETURN SELECT missing AS id FROM u;')],
    ['definition', inner("RETURN CALL get_or_default('f', 'missing')(t) LIKE t;")],
    ['schema', inner('RETURN SELECT 1 AS id FROM t;', 'other INT')],
  ] as const;

  it.for(Object.entries(guards))(
    'a failed ASSERT, a missing column or function and a wrong input pass %s',
    async ([, guard], { site }) => {
      for (const [kind, text] of fatal) {
        expect((await failure(text + guard, { site, tables: { items }, functions: { same: reversed } })).kind).toBe(
          kind,
        );
      }
    },
  );

  it('a missing table or RETURN is refused before anything runs', async () => {
    const load = (text: string) => loadSql(text, { tables: { items } });

    await expect(load(inner('RETURN missing;') + guards['a fallback'])).rejects.toThrow("There is no table 'missing'.");
    await expect(load(guards['a fallback'] + inner('SELECT 1;'))).rejects.toThrow('inner does not always RETURN');
    await expect(load(inner('SELECT 1;'))).rejects.toBeInstanceOf(PipelineError);
  });
});
