import { mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import fc from 'fast-check';
import { readRows, writeRows } from 'spillway/connectors';
import { expect, it } from 'vitest';
import { allRows, dataset, fileWith, newPath, refusal } from './folder.ts';

async function sql(query: string): Promise<unknown[][]> {
  const instance = await DuckDBInstance.create();
  const connection = await instance.connect();
  const rows = (await connection.runAndReadAll(query)).getRowsJS();
  connection.closeSync();
  instance.closeSync();
  return rows;
}

it('streams the flights table, and can stop early', async () => {
  const rows = readRows(dataset('flights-3m.parquet'))[Symbol.asyncIterator]();
  expect((await rows.next()).value).toStrictEqual({
    date: new Date('2001-01-01T00:01:00Z'),
    delay: 33,
    distance: 2176,
    origin: 'LAS',
    destination: 'PHL',
  });
  await rows.return?.();
});

it("gives another writer's types as plain values", async () => {
  const path = newPath('in.parquet');
  await sql(`COPY (SELECT 1::TINYINT tiny, 5::UBIGINT small, 18446744073709551615::UBIGINT huge, 1.5::FLOAT f,
    12.50::DECIMAL(9,2) price, 1234567890.12345678901::DECIMAL(38,11) fine, DATE '1969-12-31' d, TIME '10:30:00' t,
    TIMESTAMP_NS '2024-01-31 10:00:00.123456789' ns, '00000000-0000-0000-0000-000000000001'::UUID id,
    [{a: 1::BIGINT}, NULL] list, MAP {1: 'x'} m) TO '${path}'`);
  expect(await allRows(path)).toStrictEqual([
    {
      tiny: 1,
      small: 5,
      huge: 18446744073709551615n,
      f: 1.5,
      price: 12.5,
      fine: '1234567890.12345678901',
      d: new Date('1969-12-31T00:00:00Z'),
      t: '10:30:00',
      ns: '2024-01-31T10:00:00.123456789Z',
      id: '00000000-0000-0000-0000-000000000001',
      list: [{ a: 1 }, null],
      m: new Map([[1, 'x']]),
    },
  ]);
  expect(await allRows(path, { columns: { ns: 'text', tiny: 'text' } })).toMatchObject([
    { ns: '2024-01-31 10:00:00.123456789', tiny: '1' },
  ]);
});

it('gives a column with a time finer than a millisecond as ISO 8601 text, unless it is declared', async () => {
  const path = newPath('in.parquet');
  await sql(`COPY (SELECT t, (t || '+00')::TIMESTAMPTZ tz, (t || '+00')::TIMESTAMPTZ_NS ns, [{'a b': t, n: 1}] list, MAP {t: [t]} m, {t: t}::VARIANT v,
    {t: date_trunc('second', t)} whole FROM (SELECT TIMESTAMP '1969-12-31 23:59:59' + to_microseconds(range // 2999) t FROM range(3000))) TO '${path}'`);
  const t = '1969-12-31T23:59:59.000001Z';
  const second = new Date(-1000);
  const rows = await allRows(path);
  expect(rows[0]?.t).toBe('1969-12-31T23:59:59.000000Z');
  expect(rows.at(-1)).toStrictEqual({
    t,
    tz: t,
    ns: '1969-12-31T23:59:59.000001000Z',
    list: [{ 'a b': t, n: 1 }],
    m: new Map([[t, [t]]]),
    v: { t },
    whole: { t: second },
  });
  expect((await allRows(path, { columns: { t: 'timestamp' } })).at(-1)).toMatchObject({ t: second, tz: t });
});

it('writes types that other readers understand, and reads them back', async () => {
  const path = newPath('out.parquet');
  const rows = [
    {
      n: 2n ** 60n,
      x: NaN,
      at: new Date(8.64e15),
      bytes: Uint8Array.of(0, 255),
      map: new Map([[1, [true]]]),
      o: { a: 'x' },
      mixed: 1,
    },
    { n: -5, x: 2, at: new Date(-1), bytes: null, map: new Map(), o: null, mixed: 'a' },
  ];
  await writeRows(path, rows);
  expect((await sql(`DESCRIBE FROM '${path}'`)).map((row) => row[1])).toEqual([
    'BIGINT',
    'DOUBLE',
    'TIMESTAMP WITH TIME ZONE',
    'BLOB',
    'MAP(BIGINT, BOOLEAN[])',
    'STRUCT(a VARCHAR)',
    'JSON',
  ]);
  expect(await allRows(path)).toStrictEqual(rows);
});

it('gives back any JSON values', async () => {
  const path = newPath('out.parquet');
  const text = fc.string({ unit: 'binary' });
  const regular = fc.array(fc.option(fc.record({ a: fc.option(text), b: fc.array(fc.option(fc.maxSafeInteger())) })));
  const row = fc.record({ any: fc.jsonValue(), regular, text });
  await fc.assert(
    fc.asyncProperty(fc.array(row, { maxLength: 4 }), async (given) => {
      const rows = JSON.parse(JSON.stringify(given)) as unknown[];
      await writeRows(path, rows);
      expect(await allRows(path)).toEqual(rows);
    }),
    { seed: 1, numRuns: 15 },
  );
});

it('keeps lists whose items outnumber a chunk', async () => {
  const path = newPath('out.parquet');
  const rows = Array.from({ length: 2100 }, (_, n) => ({
    items: [{ s: `a text of some length ${n}` }, null, { s: null }],
  }));
  await writeRows(path, rows);
  expect(await allRows(path)).toEqual(rows);
});

it('keeps in JSON what no Parquet type holds', async () => {
  const path = newPath('out.parquet');
  await writeRows(path, [{ n: 2n ** 70n, at: new Date(NaN), o: { ['__proto__']: 1, a: 1, A: 2 } }]);
  expect(await allRows(path)).toEqual([{ n: 2n ** 70n, at: 'Invalid Date', o: { ['__proto__']: 1, a: 1, A: 2 } }]);
});

it('has room for long lists of null structs', async () => {
  const rows = new Array<unknown>(8200).fill({ items: new Array<null>(300).fill(null) });
  rows[0] = { items: [{ a: 'x', b: 1, c: [1] }] };
  expect(await writeRows(newPath('out.parquet'), rows)).toBe(8200);
});

it('takes a path literally', async () => {
  const folder = join(dirname(newPath('x')), "year=2024 it's [a]");
  mkdirSync(folder);
  const names = ['a.parquet', '*.parquet', '?.parquet', '[a].parquet', '{a,b}.parquet', "'); --.parquet"];
  for (const name of names) await writeRows(join(folder, name), [{ name }]);
  for (const name of names) expect(await allRows(join(folder, name))).toEqual([{ name }]);
  await writeRows(join(folder, 'a\\b.parquet'), []);
  await expect(allRows(join(folder, 'a\\b.parquet'))).rejects.toMatchObject(refusal('cannot mix a backslash'));
});

it('refuses names that DuckDB would change', async () => {
  await expect(writeRows(newPath('out.parquet'), [{ a: 1, A: 2 }])).rejects.toMatchObject(refusal('letter case'));
});

it('refuses a file that is not Parquet, or is damaged part of the way through', async () => {
  await expect(allRows(fileWith('in.parquet', 'a,b\n1,2\n'))).rejects.toMatchObject(
    refusal('cannot be read as Parquet'),
  );
  const bytes = readFileSync(dataset('flights-3m.parquet')).fill(0xff, 1_500_000, 3_000_000);
  const drain = async (): Promise<void> => {
    for await (const batch of readRows(fileWith('in.parquet', bytes)).batches())
      expect(batch.length).toBeGreaterThan(0);
  };
  await expect(drain()).rejects.toMatchObject(refusal('cannot be read as Parquet'));
});

it.each(['DATE', 'TIMESTAMP', 'TIMESTAMP_NS'])('says how to read an infinite %s', async (type) => {
  const path = newPath('in.parquet');
  await sql(`COPY (SELECT ${type} 'infinity' AS until) TO '${path}'`);
  await expect(allRows(path)).rejects.toMatchObject(refusal('Declare its column text'));
  expect(await allRows(path, { columns: { until: 'text' } })).toEqual([{ until: 'infinity' }]);
});
