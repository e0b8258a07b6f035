import { postgresLookup, postgresSink, postgresSource, type PostgresSourceOptions } from 'spillway/connectors';
import { beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { allRows, closedLater, useDatabase } from './database.ts';

const db = useDatabase();

const read = (query: string, options?: Partial<PostgresSourceOptions>) =>
  allRows(postgresSource({ url: db.url, query, ...options })(undefined));

// Neither the process nor the server is in UTC, and the server spells values in its least usual ways.
beforeEach(async () => {
  vi.stubEnv('TZ', 'America/Los_Angeles');
  onTestFinished(() => void vi.unstubAllEnvs());
  await db.sql(`
    ALTER ROLE postgres SET TimeZone = 'Asia/Kolkata'; ALTER ROLE postgres SET DateStyle = 'SQL, DMY';
    ALTER ROLE postgres SET extra_float_digits = -3; ALTER ROLE postgres SET bytea_output = escape;
    CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE DOMAIN big AS int8; CREATE DOMAIN code AS varchar(3)`);
});

const values: [type: string, literal: string, value: unknown][] = [
  ['int2', '-7', -7],
  ['int8', '42', 42],
  ['int8', '9223372036854775807', 9223372036854775807n],
  ['big', '-9007199254740993', -9007199254740993n],
  ['numeric(10,2)', '10.50', 10.5],
  ['numeric', '0.12345678901234567890123', '0.12345678901234567890123'],
  ['numeric', '123456789012345678901234567890', 123456789012345678901234567890n],
  ['numeric', '0.10000000000000001', '0.10000000000000001'],
  ['numeric(30,20)', '0.5', 0.5],
  ['numeric', 'NaN', NaN],
  ['float8', '0.30000000000000004', 0.1 + 0.2],
  ['float8', '-0', -0],
  ['float4', '-Infinity', -Infinity],
  ['bool', 'f', false],
  ['text', '', ''],
  ['text', 'NULL {"a",\\} $1 😀', 'NULL {"a",\\} $1 😀'],
  ['char(3)', 'abc', 'abc'],
  ['bit(3)', '101', '101'],
  ['mood', 'sad', 'sad'],
  ['uuid', '0e37df36-f698-11e6-8dd4-cb9ced3df976', '0e37df36-f698-11e6-8dd4-cb9ced3df976'],
  ['time', '09:30:00.000001', '09:30:00.000001'],
  ['interval', '1 mon 2 days', '1 mon 2 days'],
  ['date', '2024-03-01', new Date('2024-03-01T00:00Z')],
  ['date', '0044-03-15 BC', new Date('-000043-03-15T00:00Z')],
  ['date', '0004-02-29', new Date('0004-02-29T00:00Z')],
  ['date', '12345-01-01', new Date('+012345-01-01T00:00Z')],
  ['date', 'infinity', 'infinity'],
  ['timestamp', '2024-03-10 02:30:00.12', new Date('2024-03-10T02:30:00.120Z')],
  ['timestamp', '2024-01-31 10:00:00.123456', '2024-01-31T10:00:00.123456Z'],
  ['timestamptz', '2024-01-31 10:00:00-08', new Date('2024-01-31T18:00Z')],
  ['timestamptz', '1850-01-01 00:00:00Z', new Date('1850-01-01T00:00Z')],
  ['timestamptz', '1969-12-31 23:59:59.999999Z', '1969-12-31T23:59:59.999999Z'],
  ['json', '{"id":9007199254740993,"list":[1,null]}', { id: 9007199254740993n, list: [1, null] }],
  ['jsonb', '[1, "a"]', [1, 'a']],
  ['jsonb', '"12"', '12'],
  ['bytea', '\\x00ff5c', new Uint8Array([0, 255, 92])],
  [
    'int8[]',
    '{{1,NULL},{9007199254740993,4}}',
    [
      [1, null],
      [9007199254740993n, 4],
    ],
  ],
  ['text[]', '{"","NULL",NULL,"a,\\"b\\\\}"}', ['', 'NULL', null, 'a,"b\\}']],
  ['mood[]', '{}', []],
  ['date[]', '{2024-03-01}', [new Date('2024-03-01T00:00Z')]],
  ['jsonb[]', '{"[1]","{\\"a\\": 2}"}', [[1], { a: 2 }]],
  ['bytea[]', '{"\\\\x01"}', [new Uint8Array([1])]],
  ['vector(3)', '[0.1,-2,1e-30]', [0.1, -2, 1e-30]],
  ['halfvec(2)', '[0.5,2]', [0.5, 2]],
  ['vector[]', '{"[1,2]"}', [[1, 2]]],
];

it.for(values)('reads the %s %s exactly, and writes it back as it was', async ([type, literal, value]) => {
  await db.sql(`CREATE TABLE t (id int PRIMARY KEY, v ${type})`);
  await db.sql('INSERT INTO t VALUES (1, $1)', [literal]);
  const table = { url: db.url, table: 't' };

  await closedLater(postgresSink(table))([
    { id: 2, v: value },
    { id: 3, v: null },
  ]);

  expect(await read('SELECT v FROM t ORDER BY id')).toStrictEqual([{ v: value }, { v: value }, { v: null }]);
  expect((await closedLater(postgresLookup(table)).getMany([1])).get(1)).toStrictEqual({ id: 1, v: value });
  expect(await db.sql('SELECT DISTINCT v::text FROM t WHERE id < 3')).toHaveLength(1);
});

describe('A column of timestamps with one that is finer than a Date', () => {
  const query = "SELECT at::timestamptz FROM (VALUES ('2024-01-01 00:00Z'), ('2024-01-01 00:00:00.0015Z')) AS t (at)";

  it('is text in every row', async () => {
    expect(await read(query)).toEqual([{ at: '2024-01-01T00:00:00.000Z' }, { at: '2024-01-01T00:00:00.0015Z' }]);
  });

  it('stays text in the rows that come much later', async () => {
    const rows = await read(`${query} UNION ALL SELECT '2024-01-01 00:00Z' FROM generate_series(1, 5000)`);
    expect(new Set(rows.map(({ at }) => typeof at))).toEqual(new Set(['string']));
  });

  it('is of the type that the option timestamps asks for', async () => {
    expect((await read(query, { timestamps: 'date' }))[1]).toEqual({ at: new Date('2024-01-01T00:00:00.001Z') });
    expect(await read(`${query} LIMIT 1`, { timestamps: 'text' })).toEqual([{ at: '2024-01-01T00:00:00.000Z' }]);
  });
});

describe('The sink', () => {
  async function write(type: string, v: unknown): Promise<unknown> {
    await db.sql(`CREATE TABLE t (id int PRIMARY KEY, v ${type})`);
    await closedLater(postgresSink({ url: db.url, table: 't' }))([{ id: 1, v }]);
    return (await read('SELECT v FROM t'))[0]?.v;
  }

  it.for<[string, unknown, unknown]>([
    ['timestamptz', '2024-01-31 10:00', new Date('2024-01-31T10:00Z')],
    ['timestamp', '2024-01-31T10:00:00+02:00', new Date('2024-01-31T08:00Z')],
    ['date', '2024-03-01', new Date('2024-03-01T00:00Z')],
    ['vector', new Float32Array([0.1, 2]), [0.1, 2]],
    ['vector', '[1,2]', [1, 2]],
    ['float4[]', new Float64Array([0.5]), [0.5]],
    ['text', { a: [1n] }, '{"a":[1]}'],
    ['bytea', 'a\0\\x', new Uint8Array([97, 0, 92, 120])],
    ['json', 'a\0', 'a\0'],
  ])('writes to a %s the value %o', async ([type, given, stored]) => {
    expect(await write(type, given)).toEqual(stored);
  });

  it.for<[string, unknown, string]>([
    ['text', 'a\0b', 'the column "v" holds a NUL character'],
    ['text[]', ['a\0b'], 'the column "v" holds a NUL character'],
    ['jsonb', { a: '\0' }, '22P05'],
    ['text', '😀'.slice(0, 1), 'half a character'],
    ['varchar(3)', 'abcd', 'too long'],
    ['code', 'abcd', 'too long'],
    ['code[]', ['abcd'], 'too long'],
    ['int4', 1.5, '22P02'],
    ['int4', 2 ** 31, '22003'],
    ['date', new Date('2024-02-29T23:00Z'), 'midnight UTC'],
    ['timestamp', new Date(NaN), 'invalid Date'],
    ['vector(3)', [1, 2], 'expected 3 dimensions'],
    ['vector', [1, null], 'at index 1'],
    ['vector', [1e39], 'at index 0'],
    ['vector', {}, 'is no vector'],
    ['text', () => 1, 'is not data'],
  ])('refuses for a %s the value %o, as bad data', async ([type, given, message]) => {
    await expect(write(type, given)).rejects.toMatchObject({
      kind: 'invalidData',
      message: expect.stringContaining(message),
    });
  });
});
