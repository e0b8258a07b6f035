import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import { allRows, allTables, parquetOf, refusal, typesIn } from './folder.ts';

const fixture = (name: string): string => fileURLToPath(new URL(`fixtures/${name}.parquet`, import.meta.url));

it('gives the columns of a file with no rows', async () => {
  const path = await parquetOf(`SELECT 'a' AS name, 1.5::DECIMAL(10,2) AS "2023", 1::VARIANT v WHERE false`);
  expect(await allRows(path)).toEqual([]);
  expect(await typesIn(path)).toEqual(['name text', '2023 decimal(10,2)', 'v']);
  expect(await typesIn(path, { columns: { 2023: 'number' } })).toEqual(['name text', '2023 float64', 'v']);
});

it('gives a declared column its type, and leaves the others as they are', async () => {
  const path = await parquetOf(
    `SELECT 10.00::DECIMAL(10,2) price, '7' n, NULL::INT zip, [1.5::FLOAT] e, '2024-03-01' AS day`,
  );
  const options = { columns: { day: 'date', zip: 'text', n: 'integer' } } as const;
  expect(await typesIn(path, options)).toEqual([
    'price decimal(10,2)',
    'n int64',
    'zip text',
    'e float32[]',
    'day date',
  ]);
  expect((await allTables(path, options))[0]?.columns[0]?.vector).toBeDefined();
  expect(await allRows(path, options)).toEqual([{ price: 10, n: 7, zip: null, e: [1.5], day: new Date('2024-03-01') }]);
});

it('names the row of a value that is not of the declared type', async () => {
  const path = await parquetOf(`SELECT if(range = 4999, 'x', '1') n FROM range(5000)`);
  await expect(allRows(path, { columns: { n: 'integer' } })).rejects.toMatchObject(
    refusal('row 5000: "x" in column "n" is not an integer'),
  );
});

it('refuses a decimal of over 38 digits, at any depth, unless it is declared a number', async () => {
  const path = fixture('wide-decimal');
  const refused = refusal('wide-decimal.parquet: column "amount" has decimals of over 38 digits');
  await expect(allRows(path)).rejects.toMatchObject(refused);
  await expect(allRows(path, { columns: { amount: 'text' } })).rejects.toMatchObject(refused);
  await expect(allRows(fixture('wide-nested'))).rejects.toMatchObject(refusal('column "s" has decimals of over 38'));
  expect((await allRows(path, { columns: { amount: 'number' } }))[1]).toMatchObject({ amount: -1.5, id: 2 });
});

it('keeps the nanoseconds of INT96 times, beside a column with the year 9999', async () => {
  const [first, second] = ['2024-01-31T10:00:00.123456789Z', '1969-12-31T23:59:59.999999999Z'];
  expect(await allRows(fixture('int96'))).toEqual([
    { at: first, until: '9999-12-31T01:02:03.123456Z', log: [first, second] },
    { at: second, until: '0001-01-01T00:00:00.000000Z', log: [] },
    { at: null, until: null, log: [null] },
  ]);
  expect((await allRows(fixture('int96'), { columns: { at: 'text' } }))[0]?.at).toBe('2024-01-31 10:00:00.123456789');
});

it('refuses an INT96 column that has both nanoseconds and the year 9999, unless it is declared a timestamp', async () => {
  const path = fixture('int96-both');
  await expect(allRows(path, { columns: { until: 'text' } })).rejects.toMatchObject(refusal('no type holds both'));
  expect((await allRows(path, { columns: { until: 'timestamp' } }))[0]).toEqual({
    until: new Date('9999-12-31T01:02:03.123Z'),
  });
});

it.each([
  [`DATE '300000-01-01'`, '300000-01-01'],
  [`DATE '-infinity'`, '-infinity'],
  [`TIMESTAMP '290000-01-01'`, '290000-01-01 00:00:00'],
  [`[{t: TIMESTAMPTZ 'infinity'}]`, `[{'t': infinity}]`],
])('refuses %s before the first table, and reads it as text', async (value, text) => {
  const path = await parquetOf(`SELECT if(range = 2999, ${value}, NULL) until FROM range(3000)`);
  await expect(allTables(path)).rejects.toMatchObject(
    refusal('in.parquet: column "until" has a date that is infinite'),
  );
  expect((await allRows(path, { columns: { until: 'text' } })).at(-1)).toEqual({ until: text });
});

it('keeps the values of VARIANT, GEOMETRY and null columns', async () => {
  const path = await parquetOf(`SELECT 'POINT(0 0)'::GEOMETRY g,
    {long: 12345678901234567890.123456789::DECIMAL(38,9), n: [2::BIGINT, NULL], t: TIME '10:30:00'}::VARIANT v`);
  expect(await allRows(path)).toStrictEqual([
    {
      g: Uint8Array.of(1, 1, ...new Uint8Array(19)),
      v: { long: '12345678901234567890.123456789', n: [2, null], t: '10:30:00' },
    },
  ]);
  expect(await allRows(fixture('null-type'))).toEqual([
    { n: null, l: [] },
    { n: null, l: null },
  ]);
});

it('cuts wide rows into tables of about 1 MB', async () => {
  const path = await parquetOf(`SELECT range id, list_resize([range::FLOAT], 1536, 0.5::FLOAT) e FROM range(1000)`);
  expect((await allTables(path)).map(({ count }) => count)).toEqual([167, 167, 167, 167, 167, 165]);
  expect((await allRows(path))[999]).toEqual({ id: 999, e: [999, ...new Array<number>(1535).fill(0.5)] });
});

it('reads a file afresh after it has been replaced, and beside another', async () => {
  const [path, other] = [await parquetOf('SELECT 1 a'), await parquetOf('SELECT range c FROM range(5000)')];
  expect(await allRows(path)).toEqual([{ a: 1 }]);
  await parquetOf('SELECT 2 b', path);
  const [rows, others] = await Promise.all([allRows(path), allRows(other)]);
  expect([rows, others.length]).toEqual([[{ b: 2 }], 5000]);
});
