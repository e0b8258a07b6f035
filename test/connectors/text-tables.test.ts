import { readdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { DuckDBInstance } from '@duckdb/node-api';
import { tableStream, textVector, vectorOf, type Column, type DataType, type Table } from '@spillway/values';
import fc from 'fast-check';
import { checkOutput, readRows, toJson, writeRows, type RowStream } from 'spillway/connectors';
import { describe, expect, it } from 'vitest';
import { allRows, fileWith, newPath, refusal } from './folder.ts';

async function written(name: string, rows: RowStream | unknown[]): Promise<string> {
  const path = newPath(name);
  await writeRows(path, rows);
  return readFileSync(path, 'utf8');
}

async function sql(query: string): Promise<unknown[][]> {
  const instance = await DuckDBInstance.create();
  try {
    return (await (await instance.connect()).runAndReadAll(query)).getRowsJson();
  } finally {
    instance.closeSync();
  }
}

async function parquetOf(query: string): Promise<RowStream> {
  const path = newPath('in.parquet');
  await sql(`COPY (${query}) TO '${path}'`);
  return readRows(path);
}

function streamOf(...columns: (Column & { count: number })[]): RowStream {
  const tables = columns.map(({ count, ...column }): Table => ({ count, columns: [column] }));
  return tableStream(async function* () {
    yield* await Promise.resolve(tables);
  });
}

function typed(type: DataType, values: unknown[], spellings?: (string | null)[]): Column & { count: number } {
  const spelling = spellings && textVector(spellings);
  return { name: 'a', count: values.length, type, vector: vectorOf(values, type, toJson), spelling };
}

describe('a typed column', () => {
  it.each([
    ['10::DECIMAL(10,2)', '10.00', '10.00'],
    ['-1234567890123456789.012::DECIMAL(30,3)', '-1234567890123456789.012', '-1234567890123456789.012'],
    ['2::DOUBLE', '2.0', '2.0'],
    [`'-0'::DOUBLE`, '-0.0', '-0.0'],
    [`'-inf'::DOUBLE`, '-Infinity', '"-Infinity"'],
    ['0.1::FLOAT', '0.1', '0.1'],
    ['NULL::DOUBLE', '""', 'null'],
    ['-9007199254740993', '-9007199254740993', '-9007199254740993'],
    [`DATE '2024-03-01'`, '2024-03-01', '"2024-03-01"'],
    [`TIMESTAMP '2024-03-01 10:00'`, '2024-03-01T10:00:00.000', '"2024-03-01T10:00:00.000"'],
    [`TIMESTAMPTZ '1969-12-31 23:59:59.999999+00'`, '1969-12-31T23:59:59.999999Z', '"1969-12-31T23:59:59.999999Z"'],
    [
      `TIMESTAMP_NS '2024-03-01 10:00:00.000000001'`,
      '2024-03-01T10:00:00.000000001',
      '"2024-03-01T10:00:00.000000001"',
    ],
    [`TIME '10:00:01.5'`, '10:00:01.5', '"10:00:01.5"'],
    [`e'{"b":1.0,\\n "1":2}'::JSON`, '"{""b"":1.0,""1"":2}"', '{"b":1.0,"1":2}'],
    ['[0.1, NULL, 2]::FLOAT[]', '"[0.1,null,2.0]"', '[0.1,null,2.0]'],
    [`{b: 1.50, '1': DATE '2024-03-01'}`, '"{""b"":1.50,""1"":""2024-03-01""}"', '{"b":1.50,"1":"2024-03-01"}'],
    [`MAP {'b': 1.0, '1': 2.0}`, '"{""b"":1.0,""1"":2.0}"', '{"b":1.0,"1":2.0}'],
    [`MAP {1: 'x'}`, '"[[1,""x""]]"', '[[1,"x"]]'],
  ])('writes %s with its digits', async (value, csv, json) => {
    const rows = await parquetOf(`SELECT ${value} a`);
    expect([await written('out.csv', rows), await written('out.jsonl', rows)]).toEqual([
      `a\n${csv}\n`,
      `{"a":${json}}\n`,
    ]);
  });

  it('writes any float32 with the fewest digits that give it back', async () => {
    const floats = fc.sample(fc.float({ noNaN: true, noDefaultInfinity: true }), { seed: 1, numRuns: 5000 });
    const lines = (await written('out.csv', streamOf(typed({ kind: 'float32' }, floats)))).split('\n').slice(1, -1);
    const digitsOf = (text: string): number => text.replace(/e.*|\D/g, '').replace(/^0+|0+$/g, '').length;
    const fits = (float: number, digits: number): boolean => Math.fround(Number(float.toPrecision(digits))) === float;
    expect(lines.map((line) => Math.fround(Number(line)))).toEqual(floats);
    expect(lines.filter((line, at) => digitsOf(line) > 1 && fits(floats[at] ?? 0, digitsOf(line) - 1))).toEqual([]);
  });

  it('keeps its place, and its name if there are no rows', async () => {
    const query = `SELECT 'x' AS name, 1 AS "2023", 2 AS "2024"`;
    expect(await written('out.tsv', await parquetOf(query))).toBe('name\t2023\t2024\nx\t1\t2\n');
    expect(await written('out.json', await parquetOf(query))).toBe('[\n{"name":"x","2023":1,"2024":2}\n]\n');
    expect(await written('out.csv', await parquetOf(`${query} LIMIT 0`))).toBe('name,2023,2024\n');
    expect(await written('out.json', await parquetOf(`${query} LIMIT 0`))).toBe('[]\n');
  });

  it('keeps its type only if every changed cell fits, wherever that cell is', async () => {
    const type: DataType = { kind: 'decimal', precision: 10, scale: 2 };
    const withChanged = (value: unknown) => streamOf(typed(type, [10]), { name: 'a', count: 1, type, values: [value] });
    expect(await written('out.csv', withChanged(0.5))).toBe('a\n10.00\n0.50\n');
    expect(await written('out.csv', withChanged(0.125))).toBe('a\n10\n0.125\n');
    expect(await written('out.jsonl', withChanged(0.125))).toBe('{"a":10}\n{"a":0.125}\n');
    expect(await written('out.jsonl', withChanged(undefined))).toBe('{"a":10.00}\n{}\n');
  });

  it('is written as it was spelled, but never with a decimal comma', async () => {
    const spellings = ['1.50', '-1E3', '1,234.50', '+2.5', null, '1.234,50', '1.234'];
    const rows = streamOf(typed({ kind: 'float64' }, [1.5, -1000, 1234.5, 2.5, 3, 1234.5, 1234], spellings));
    expect(await written('out.csv', rows)).toBe('a\n1.50\n-1E3\n"1,234.50"\n+2.5\n3.0\n1234.50\n1234\n');
    expect((await written('out.jsonl', rows)).match(/(?<=:).*(?=})/g)?.join(' ')).toBe(
      '1.50 -1E3 1234.50 2.5 3.0 1234.50 1234',
    );
  });
});

describe('a JSON file', () => {
  const lines = (...rows: string[]): string => rows.map((row) => `${row}\n`).join('');
  const read = (text: string): RowStream => readRows(fileWith('in.jsonl', text));

  it.each([
    ['alike', lines('{"name":"a","2023":2.0,"x":{"b":1.10,"1":[1e400]}}', '{"name":"b\\n","2023":1E3,"x":"c"}')],
    ['unlike', lines('{"name":"a","2023":2.0}', 'null', '{"b":-0,"name":null}', '{}', '[1]')],
    ['many', lines(...Array<string>(5000).fill('{"a":1,"b":null}'), '{"a":0.12345678901234567890123,"b":2.0}')],
  ])('with %s rows is written as it was read', async (_, text) => {
    expect(await written('out.jsonl', read(text))).toBe(text);
  });

  it.each([1, 2048])('keeps keys like 2023 in the order of the columns, after %i rows', async (count) => {
    const text = lines(...Array<string>(count).fill('{"a":1,"b":2}'), '{"a":1,"2023":3,"b":2}');
    expect((await written('out.jsonl', read(text))).split('\n').at(-2)).toBe('{"a":1,"b":2,"2023":3}');
  });

  it('gives Parquet the types of its values, wherever a 2.0 is', async () => {
    const [usual, last] = ['{"s":"x","1":1,"f":1,"l":[1],"d":1}', '{"s":null,"1":2,"f":2.0,"l":[2.0],"d":1e400}'];
    const path = newPath('out.parquet');
    await writeRows(path, read(lines(...Array<string>(5000).fill(usual), last)));
    expect((await sql(`DESCRIBE FROM '${path}'`)).map((column) => column.slice(0, 2).join(' '))).toEqual([
      's VARCHAR',
      '1 BIGINT',
      'f DOUBLE',
      'l DOUBLE[]',
      'd JSON',
    ]);
    expect(await sql(`SELECT d FROM '${path}' OFFSET 5000`)).toEqual([['1e400']]);
  });

  it('writes a column by its values once a handler has changed it in any table', async () => {
    const type: DataType = { kind: 'json', isUntyped: true };
    const kept = { name: 'a', count: 1, type, vector: textVector(['1.10']) };
    expect(await written('out.csv', streamOf(kept, typed({ kind: 'text' }, ['x'])))).toBe('a\n1.10\nx\n');
    expect(await written('out.csv', streamOf(kept, { name: 'a', count: 1, type, values: [7] }))).toBe('a\n1.1\n7\n');
  });

  it('loses its white space, and the first of a repeated key', async () => {
    const path = fileWith('in.json', '[\n {\n  "a" : [ 1.0,\n "x y" ],\n  "b": 1, "\\u0062": 2.0\n }\n]');
    expect(await written('out.jsonl', readRows(path))).toBe('{"a":[1.0,"x y"],"b":2.0}\n');
  });

  it('keeps its order and its digits in CSV', async () => {
    const text = lines('{"name":"=a","2023":2.0,"x":[1.0,2]}', '{"name":"b","2023":-1e400,"x":"=c"}');
    expect(await written('out.csv', read(text))).toBe(`name,2023,x\n'=a,2.0,"[1.0,2]"\nb,-1e400,'=c\n`);
  });

  it('gives text for a numeral that a number cannot hold, and no key that a row lacks', async () => {
    const text = lines('{"a":0.12345678901234567890123,"b":[1e-400]}', '{"a":0.10000000000000001}');
    expect(await allRows(fileWith('in.jsonl', text))).toStrictEqual([
      { a: '0.12345678901234567890123', b: ['1e-400'] },
      { a: 0.1 },
    ]);
  });

  it('gives any rows as JSON.parse does, and writes them back', async () => {
    const value = fc.jsonValue({ maxDepth: 2, stringUnit: 'binary' });
    const row = fc.oneof(value, fc.record({ a: value, 1: fc.string() }), fc.dictionary(fc.string(), value));
    const rows = fc.oneof(fc.array(row), fc.array(fc.record({ a: value, b: fc.option(fc.string()) })));
    await fc.assert(
      fc.asyncProperty(rows, fc.nat(2), async (given, indent) => {
        const text = toJson(given, indent);
        const path = fileWith('in.json', text);
        expect(await allRows(path)).toEqual(JSON.parse(text));
        expect(JSON.parse(await written('out.json', readRows(path)))).toEqual(JSON.parse(text));
      }),
      { seed: 1, numRuns: 100 },
    );
  });

  it.each(['{"a":01}', '{"a":1,}', '{"a":"\t"}', '{"a":1.}', '{"a":1}{"a":2}', '{"a":tru}'])(
    'is refused at a late %j',
    async (bad) => {
      const path = fileWith('in.jsonl', lines(...Array<string>(20_000).fill('{"a":1}'), bad));
      await expect(allRows(path)).rejects.toMatchObject(refusal('line 20001:'));
    },
  );
});

it('keeps the spelling of a CSV file in CSV, and its digits in JSON', async () => {
  const text = 'name,2023,price,ok,day,at\na,-1,1.50,TRUE,31/01/2024,2024-01-31 10:00\nb,,-2,false,01/02/2024,\n';
  const rows = readRows(fileWith('in.csv', text), { header: true });
  expect(await written('out.csv', rows)).toBe(text);
  expect((await written('out.jsonl', rows)).split('\n')).toEqual([
    '{"name":"a","2023":-1,"price":1.50,"ok":true,"day":"2024-01-31","at":"2024-01-31T10:00:00.000"}',
    '{"name":"b","2023":null,"price":-2,"ok":false,"day":"2024-02-01","at":null}',
    '',
  ]);
  expect(await written('out.csv', readRows(fileWith('in.csv', 'a;b\n1.234,50;x\n')))).toBe('a,b\n1234.50,x\n');
});

it('keeps the layouts of times from several files, also in a wider type', async () => {
  const lines = ['2024-01-31 10:00:00,1\n', '2024-01-31T10:00:00.500000,2.5\n', '2024-01-31,3\n'];
  const paths = lines.map((line) => fileWith('in.csv', `at,n\n${line}`));
  expect(await written('out.csv', readRows(paths))).toBe(`at,n\n${lines.join('')}`);
});

it('takes a sign and digits alone for no formula, and still removes their apostrophe', async () => {
  const rows = ['+4712345678', '-12', '-1.5', '+1e3', "'+47", '-1+2', '+47 12', '-', '--', "'-", '-a'].map((a) => ({
    a,
  }));
  const text = await written('out.csv', rows);
  expect(text).toBe("a\n+4712345678\n-12\n-1.5\n+1e3\n''+47\n'-1+2\n'+47 12\n-\n--\n''-\n'-a\n");
  expect(await allRows(fileWith('in.csv', text))).toEqual(rows);
  expect(await allRows(fileWith('in.csv', "a\n'+47\n'-12\n"))).toEqual([{ a: '+47' }, { a: '-12' }]);
});

describe('gzip output', () => {
  it.each(['csv', 'tsv', 'json', 'jsonl'])('holds the same %s', async (format) => {
    const rows = [...Array.from({ length: 3000 }, (_, n) => ({ n })), { n: 1, late: 'é' }];
    const path = newPath(`out.${format}.GZ`);
    await checkOutput(path);
    await writeRows(path, rows);
    expect(gunzipSync(readFileSync(path)).toString()).toBe(await written(`out.${format}`, rows));
    expect(await allRows(path)).toHaveLength(3001);
  });

  it('leaves an existing file untouched on failure', async () => {
    const path = fileWith('out.jsonl.gz', 'before');
    const rows = [...Array<unknown>(3000).fill(1), () => 1];
    await expect(writeRows(path, rows)).rejects.toMatchObject(refusal('row 3001'));
    expect([readFileSync(path, 'utf8'), readdirSync(dirname(path))]).toEqual(['before', ['out.jsonl.gz']]);
  });

  it('is refused for Parquet', async () => {
    const path = newPath('out.parquet.gz');
    await expect(checkOutput(path)).rejects.toMatchObject(refusal('Parquet is compressed already'));
    await expect(writeRows(path, [])).rejects.toMatchObject(refusal('Parquet is compressed already'));
  });
});
