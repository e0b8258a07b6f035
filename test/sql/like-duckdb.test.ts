import { DuckDBInstance, type DuckDBConnection } from '@duckdb/node-api';
import { loadSql, type Row, type Table } from 'spillway/sql';
import { openTestRuntime } from 'spillway/testing';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';

const declared = {
  t: { id: 'INT', name: 'VARCHAR', k: 'BIGINT', day: 'DATE', tags: 'ARRAY<VARCHAR>' },
  u: { id: 'BIGINT', name: 'VARCHAR', score: 'DOUBLE' },
  none: { id: 'INT', name: 'VARCHAR' },
  kv: { k: 'BIGINT', name: 'VARCHAR' },
};
const contents = `
  CREATE TABLE t (id INT, name VARCHAR, k BIGINT, day DATE, tags VARCHAR[]);
  INSERT INTO t VALUES (1, NULL, 10, '2024-02-29', ['é']), (1, 'Ünï', 10, NULL, []), (2, '字', NULL, '1969-12-31', NULL),
    (2, '字', NULL, '1969-12-31', NULL), (3, '', 9007199254740993, '2024-03-01', ['a', NULL]), (NULL, 'z', 30, NULL, NULL);
  CREATE TABLE u (id BIGINT, name VARCHAR, score DOUBLE);
  INSERT INTO u VALUES (1, NULL, 0.5), (2, '字', 10), (9007199254740993, 'big', -0.0), (NULL, NULL, 0), (10, 'ten', 9.5);
  CREATE TABLE "none" (id INT, name VARCHAR);
  CREATE TABLE kv (k BIGINT, name VARCHAR);
  INSERT INTO kv VALUES (10, 'ten'), (9007199254740993, 'big'), (2, NULL)`;

const queries = [
  'SELECT NAME, Id AS "Ü", id FROM T x',
  'SELECT id AS name, name AS id, day, tags FROM t',
  'SELECT * FROM t UNION SELECT * FROM t',
  'SELECT id, name FROM t UNION SELECT id, name FROM u UNION ALL SELECT id, name FROM t',
  'SELECT id, name FROM t UNION ALL SELECT id, name FROM u UNION SELECT * FROM "none"',
  'SELECT id FROM t UNION SELECT score FROM u',
  'SELECT count(*) AS n FROM (SELECT k FROM t UNION SELECT CAST(k AS DOUBLE) FROM t)',
  'SELECT count(*) AS n FROM (SELECT CAST(to_days(1) AS INTERVAL) FROM t UNION SELECT CAST(to_hours(24) AS INTERVAL) FROM u)',
  'SELECT id, NULL AS name FROM t UNION ALL SELECT id, name FROM u',
  'SELECT name, tags FROM t UNION SELECT NULL, [] FROM u',
  'SELECT id FROM u UNION ALL SELECT score FROM u ORDER BY id DESC LIMIT 3',
  'SELECT id FROM t UNION ALL SELECT id FROM u ORDER BY 1 NULLS FIRST LIMIT 4 OFFSET 1',
  'SELECT t.id FROM t UNION SELECT u.id FROM u ORDER BY t.id LIMIT 2',
  '(SELECT id FROM t ORDER BY id DESC LIMIT 1) UNION ALL (SELECT id FROM u ORDER BY id LIMIT 1)',
  'SELECT name, count(*) AS n FROM (SELECT name FROM t UNION ALL SELECT name FROM u) GROUP BY name',
  'SELECT max(n) AS n FROM (SELECT sum(k) * 100000 AS n FROM t UNION ALL SELECT id FROM u)',
  'SELECT a, b FROM (SELECT id, id FROM t UNION SELECT 7, 8 FROM u) s(a, b) WHERE a > 1',
  "SELECT CAST(d AS VARCHAR) AS d FROM (SELECT CAST(day AS DATE) AS d FROM t UNION SELECT DATE '2020-01-01' FROM u)",
  'SELECT n // 4 AS n FROM (SELECT CAST(id AS DOUBLE) AS n FROM t UNION SELECT CAST(k AS DOUBLE) FROM t WHERE k < 99)',
  'SELECT * FROM (SELECT id, k FROM t) UNION ALL SELECT * FROM (SELECT k, id FROM t)',
  'SELECT id, name FROM t UNION BY NAME SELECT name, id FROM u',
  'SELECT id FROM t INTERSECT SELECT id FROM u UNION SELECT k FROM t EXCEPT SELECT 30',
  'WITH t AS (SELECT id + 1 AS id FROM t) SELECT id FROM t UNION SELECT id FROM u',
  `SELECT id FROM (SELECT id, CAST(id + 0.000000000000000001 AS DECIMAL(38, 18)) AS n FROM u UNION SELECT 3, 3.5 FROM t)
    ORDER BY n LIMIT 3`,
  'SELECT count(*) AS n FROM (SELECT CAST(id AS DECIMAL(20)) AS n FROM u UNION SELECT 1 FROM t) WHERE n % 2 = 1',
  'SELECT t.id, kv.name FROM t JOIN kv ON t.k = kv.k',
  'SELECT t.name, KV.NAME AS other, kv.k FROM t LEFT JOIN kv ON kv.K = T.k',
  'SELECT u.score, kv.name FROM u LEFT JOIN kv ON u.score = kv.k',
  'SELECT kv.name FROM t JOIN kv ON CAST(t.k AS VARCHAR) = kv.k',
  'SELECT t.id FROM t LEFT JOIN kv ON t.k = kv.k WHERE kv.k IS NULL',
  'SELECT a.name AS a, b.name AS b FROM t JOIN kv a ON t.k = a.k LEFT JOIN kv b ON t.id * 10 = b.k',
  'SELECT count(*) AS n, count(kv.k) AS found FROM t LEFT JOIN u ON t.id = u.id LEFT JOIN kv ON u.id = kv.k',
  'SELECT u.id, kv.name FROM u LEFT JOIN (t JOIN kv ON t.k = kv.k) ON u.id = t.id',
  'SELECT count(*) AS n FROM "none" e LEFT JOIN kv ON e.id = kv.k',
  'SELECT t.id, kv.name FROM t LEFT JOIN kv ON t.k = kv.k AND kv.name > t.name',
  "SELECT t.id, kv.k FROM t LEFT JOIN kv ON t.k = kv.k AND kv.name IN (SELECT name FROM u WHERE name <> 'big')",
  "SELECT u.id, kv.name FROM u ASOF JOIN (t JOIN kv ON t.k = kv.k AND kv.name = 'ten') ON u.id >= t.id",
  'SELECT * FROM t LEFT JOIN kv USING (k)',
  'SELECT * FROM (SELECT id AS k, name FROM u) JOIN kv USING (name, k)',
  'SELECT k, count(a.k) AS n FROM t LEFT JOIN kv a USING (k) LEFT JOIN kv b USING (k) GROUP BY k HAVING k > 10',
  'SELECT *, same(id) AS n FROM t JOIN u USING (id)',
  'SELECT * EXCLUDE (name), 0 - same(id) AS n FROM u ORDER BY 3 LIMIT 1',
  'SELECT count(*) AS n FROM (SELECT same(id) FROM t USING SAMPLE 3) TABLESAMPLE 100% (bernoulli)',
  'SELECT sum(n) AS n FROM (SELECT 0.1 AS n FROM u UNION ALL SELECT 0.2 FROM t)',
  'SELECT CAST(n + 1 AS VARCHAR) AS n FROM (SELECT 12345678901234567.891 AS n FROM u UNION SELECT 1.5 FROM t)',
  'SELECT CAST(max(n) AS VARCHAR) AS n FROM (SELECT CAST(to_hours(36) AS INTERVAL) AS n FROM u UNION SELECT CAST(to_days(1) AS INTERVAL) FROM t)',
  'SELECT same(name) AS name, same(k) AS k, same(tags) AS tags FROM t WHERE same(id) > 1',
  'SELECT CASE WHEN count(*) > 1 THEN max(same(id)) END AS n FROM t',
  'SELECT count(n) AS n FROM (SELECT CASE WHEN random() < 0.5 THEN same(range) ELSE 0 END AS n FROM range(60))',
  'SELECT CASE WHEN name IS NULL THEN NULL WHEN id > 1 THEN loud(name) ELSE loud(name || name) END AS name FROM t',
  'SELECT coalesce(CASE WHEN name IS NOT NULL THEN loud(loud(name)) END, loud(CAST(id AS VARCHAR))) AS name FROM t',
];

let duckdb: DuckDBConnection;
const stored: Record<string, Row[]> = {};

function narrowed(value: unknown): unknown {
  const isExact = typeof value === 'bigint' && Number.isSafeInteger(Number(value));
  return isExact || value === 0 ? Number(value) + 0 : value;
}

async function plain(text: string): Promise<Row[]> {
  const found = (await duckdb.runAndReadAll(text)).getRowObjectsJS();
  return found.map((row) => Object.fromEntries(Object.entries(row).map(([name, value]) => [name, narrowed(value)])));
}

/** Without an order, and with names in one case and one kind of suffix. */
function comparable(rows: readonly Row[]): string[] {
  const text = (value: unknown) => (typeof value === 'bigint' ? `${value}n` : JSON.stringify(value));
  const fields = (row: Row) => Object.entries(row).filter(([, value]) => value !== null);
  return rows
    .map((row) =>
      String(
        fields(row)
          .map(([name, value]) => `${name.toLowerCase().replace(':', '_')}=${text(value)}`)
          .sort(),
      ),
    )
    .sort();
}

beforeAll(async () => {
  duckdb = await (await DuckDBInstance.create()).connect();
  await duckdb.run(`${contents}; CREATE MACRO same(x) AS x; CREATE MACRO loud(x) AS x || '!'`);
  for (const name of Object.keys(declared)) stored[name] = await plain(`FROM "${name}"`);
});
afterAll(() => duckdb.closeSync());

describe.for(['declared', 'undeclared'])('on %s tables, the rows are those of plain DuckDB', (kind) => {
  function table([name, columns]: [string, Record<string, string>]): [string, Table] {
    const rows = stored[name] ?? [];
    const getMany = (keys: unknown[]) => new Map(keys.map((key) => [key, rows.filter(({ k }) => k == key)]));
    const methods = name === 'kv' ? { primaryKey: 'k', getMany } : { read: () => rows };
    return [name, kind === 'declared' ? { ...methods, columns } : methods];
  }

  it.for(queries)('%s', async (text) => {
    const functions = { same: (value: unknown) => value, loud: (name: string) => name.concat('!') };
    const tables = Object.fromEntries(Object.entries(declared).map(table));
    const runtime = await openTestRuntime({ pipelines: (await loadSql(text, { tables, functions })).pipelines });

    const { value } = await runtime.run('script', undefined).finally(() => runtime.close());

    expect(comparable(value as Row[])).toEqual(comparable(await plain(text)));
  });
});
