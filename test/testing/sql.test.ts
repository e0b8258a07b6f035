import type { Context } from 'spillway';
import { loadSql } from 'spillway/sql';
import { expect, it } from 'vitest';
import { open } from './open.ts';

const text = `CREATE SQL FUNCTION top;
DEFINE INPUT TABLE t (id INT);
RETURN SELECT max(id) AS id FROM t;

DEFINE INPUT TABLE items (id INT);
IF TIMEIN (SELECT 60000) THEN (
  RETURN CALL get('ranker')(items) LIKE items
) ELSE (
  RETURN items
);`;

it('runs SQL that calls by variable, with time that passes only while no query runs', async () => {
  const { pipelines } = await loadSql(text, { functions: { stuck: () => new Promise(() => undefined) } });
  const runtime = await open({ pipelines });
  const items = [{ id: 1 }, { id: 2 }];
  const rankedBy = (ranker: string) => runtime.run('script', items, { params: { ranker } });

  expect(await rankedBy('top')).toMatchObject({ status: 'succeeded', value: [{ id: 2 }] });
  expect(await rankedBy('stuck')).toMatchObject({ status: 'degraded', value: items });
});

it("gives each runtime its own idempotency keys, so that one test's INSERT is not taken for a repeat of another's", async () => {
  const keys = new Set<string>();
  const log = { insert: (_: unknown, ctx: Context) => keys.add(ctx.idempotencyKey) };
  const { pipelines } = await loadSql('INSERT INTO log VALUES (1)', { tables: { log } });

  for (const runtime of [await open({ pipelines }), await open({ pipelines })]) await runtime.run('script', undefined);

  expect(keys.size).toBe(2);
});
