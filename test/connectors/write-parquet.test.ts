import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { readRows, writeRows } from 'spillway/connectors';
import { describe, expect, it } from 'vitest';
import { newPath, refusal } from './folder.ts';

async function sql(query: string): Promise<unknown[][]> {
  const instance = await DuckDBInstance.create();
  const connection = await instance.connect();
  const rows = (await connection.runAndReadAll(query)).getRowsJson();
  connection.closeSync();
  instance.closeSync();
  return rows;
}

async function columnsOf(path: string): Promise<string[]> {
  return (await sql(`SELECT column_name || ' ' || column_type FROM (DESCRIBE FROM '${path}')`)).flat() as string[];
}

/** DuckDB writes the query's rows, and Spillway copies that file. */
async function copied(query: string): Promise<{ input: string; output: string }> {
  const [input, output] = [newPath('in.parquet'), newPath('out.parquet')];
  await sql(`COPY (${query}) TO '${input}'`);
  await writeRows(output, readRows(input));
  return { input, output };
}

/** The number of places at which the two files have different rows. */
async function differences(one: string, other: string): Promise<unknown> {
  const both = `read_parquet('${one}') a POSITIONAL JOIN read_parquet('${other}') b`;
  return (await sql(`SELECT count(*)::INT FROM ${both} WHERE a::VARCHAR IS DISTINCT FROM b::VARCHAR`))[0]?.[0];
}

describe('a Parquet file that is read and written', () => {
  it.each([
    ['10.00::DECIMAL(10,2)', 'DECIMAL(10,2)', '10.00'],
    ['2::DOUBLE', 'DOUBLE', '2.0'],
    ['NULL::DOUBLE', 'DOUBLE', null],
    ['[0.1, 2]::FLOAT[]', 'FLOAT[]', '[0.1, 2.0]'],
    ["DATE '2024-03-01'", 'DATE', '2024-03-01'],
  ])('keeps %s', async (cell, type, text) => {
    const { output } = await copied(`SELECT ${cell} AS a`);
    expect(await sql(`SELECT typeof(a), a::VARCHAR FROM '${output}'`)).toEqual([[type, text]]);
  });

  it('keeps the order of columns that are named by numbers', async () => {
    const { output } = await copied(`SELECT 'x' AS name, 1 AS "2023", 2 AS "2024"`);
    expect(await columnsOf(output)).toEqual(['name VARCHAR', '2023 INTEGER', '2024 INTEGER']);
  });

  it('keeps its columns if it has no rows', async () => {
    const { output } = await copied(`SELECT 1.5::DECIMAL(10,2) AS price, [DATE '2024-03-01'] AS days LIMIT 0`);
    expect(await columnsOf(output)).toEqual(['price DECIMAL(10,2)', 'days DATE[]']);
    expect(await sql(`FROM '${output}'`)).toEqual([]);
  });

  it('keeps every type, with nulls at every depth', async () => {
    const text = `repeat('é', n % 15) || chr(0) || n`;
    const cells = [
      ...['BOOLEAN', 'TINYINT', 'SMALLINT', 'UTINYINT', 'USMALLINT', 'UINTEGER'].map((type) => `(n % 100)::${type}`),
      ...['FLOAT', 'DECIMAL(4,1)', 'DECIMAL(9,3)', 'DECIMAL(38,30)'].map((type) => `(-n / 7)::${type}`),
      ...['TIMESTAMP', 'TIMESTAMPTZ', 'TIMESTAMP_NS', 'TIMESTAMPTZ_NS'].map((type) => `make_timestamp(n)::${type}`),
      ...['TIME', 'TIMETZ', 'TIME_NS'].map((type) => `'10:00:00.000001'::${type}`),
      ...['18446744073709551615::UBIGINT', 'md5(n::VARCHAR)::UUID', 'to_days(n::INT)', `'{"a": 1.0}'::JSON`],
      ...[text, `encode(${text}) || '\\xFF'::BLOB`, `[${text}, NULL, '']`, `MAP {${text}: [n, NULL]}`],
      `[{a: ${text}, b: {c: nullif(n % 2, 0)}}, NULL]`,
      `{a: [[n], NULL, []], b: {c: ${text}}}`,
    ];
    const list = cells.map((cell, at) => `CASE WHEN (n + ${at}) % 5 > 0 THEN ${cell} END AS c${at}`);
    const { input, output } = await copied(`SELECT ${list.join()} FROM range(2500) t(n)`);
    expect(await columnsOf(output)).toEqual(await columnsOf(input));
    expect(await differences(input, output)).toBe(0);
  });

  it('keeps its rows in order over many row groups, whose statistics and filters find them', async () => {
    const { input, output } = await copied(`SELECT n, 'k' || n // 1000 * 2 AS k FROM range(1900000) t(n)`);
    expect(await sql(`SELECT num_rows, num_row_groups FROM parquet_file_metadata('${output}')`)).toEqual([
      ['1900000', '16'],
    ]);
    expect(await sql(`SELECT count(*) FROM '${input}' a POSITIONAL JOIN '${output}' b WHERE a = b`)).toEqual([
      ['1900000'],
    ]);
    const groupsWith = `SELECT row_group_id FROM parquet_bloom_probe('${output}', 'k', 'k3000') WHERE NOT bloom_filter_excludes`;
    expect(await sql(groupsWith)).toContainEqual(['12']);
    expect(await sql(`SELECT min(n), count(*) FROM '${output}' WHERE k = 'k3000'`)).toEqual([['1500000', '1000']]);
  });

  it('keeps nulls and texts of every length that are in some parts of its row groups only', async () => {
    const text = `CASE WHEN n // 20000 % 3 <> 1 OR n % 7 > 0 THEN left(md5(n::VARCHAR), (n + n // 9000) % 17) END`;
    const { input, output } = await copied(`SELECT ${text} AS s, {l: [s, s][:n % 3]} AS c FROM range(200000) t(n)`);
    expect(await differences(input, output)).toBe(0);
  });
});

describe('objects written to Parquet', () => {
  it('let the process exit while DuckDB waits for them', () => {
    const program = `
      import { createHook } from 'node:async_hooks';
      import { writeRows } from 'spillway/connectors';
      // The first timer is the one that looks whether the statement has ended. The pause lets DuckDB get as far as its call.
      const init = (id, type) => {
        if (type !== 'Timeout') return;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
        process.exit(7);
      };
      await writeRows(process.argv[1], (function* () { yield { n: 1 }; createHook({ init }).enable(); })());`;
    const args = ['--input-type=module', '--eval', program, newPath('out.parquet')];
    expect(spawnSync(process.execPath, args, { timeout: 20_000 }).status).toBe(7);
  });

  it('keep the width of an array of floats', async () => {
    const path = newPath('out.parquet');
    await writeRows(path, [{ narrow: Float32Array.of(0.1), wide: Float64Array.of(2) }]);
    expect(await columnsOf(path)).toEqual(['narrow FLOAT[]', 'wide DOUBLE[]']);
  });

  it('get short row groups if they are wide', async () => {
    const path = newPath('out.parquet');
    await writeRows(path, new Array<unknown>(300).fill({ text: 'x'.repeat(100_000) }));
    const groups = `SELECT max(row_group_num_rows) < 120, sum(row_group_num_rows) FROM parquet_metadata('${path}')`;
    expect(await sql(groups)).toEqual([[true, '300']]);
  });

  function* numbers(last: () => unknown): Generator<unknown> {
    for (let n = 0; n < 260_000; n++) yield { n };
    yield last();
  }

  it('are all written again if the last changes a type', async () => {
    const path = newPath('out.parquet');
    expect(
      await writeRows(
        path,
        numbers(() => ({ n: 0.5, late: true })),
      ),
    ).toBe(260_001);
    expect(await sql(`SELECT typeof(min(n)), count(*), sum(n), count(late) FROM '${path}'`)).toEqual([
      ['DOUBLE', '260001', 33_799_870_000.5, '1'],
    ]);
  });

  it('leave nothing behind if a late one is refused', async () => {
    const path = newPath('out.parquet');
    await expect(
      writeRows(
        path,
        numbers(() => ({ n: 1, text: '\ud83d' })),
      ),
    ).rejects.toMatchObject(refusal('row 260001, column "text"'));
    expect(readdirSync(dirname(path))).toEqual([]);
  });
});

describe('declared columns', () => {
  const columns = { price: 'decimal(10,2)', place: '{ lat: float, tags: text[] }', day: 'date' } as const;
  const types = ['price DECIMAL(10,2)', 'place STRUCT(lat FLOAT, tags VARCHAR[])', 'day DATE'];

  it('have their types, with or without rows, and round their numbers', async () => {
    const [some, none] = [newPath('some.parquet'), newPath('none.parquet')];
    await writeRows(some, [{ id: 1, price: 1.005, day: '2024-03-01' }], { columns });
    await writeRows(none, [], { columns });

    expect(await columnsOf(some)).toEqual(['id BIGINT', ...types]);
    expect(await sql(`FROM '${some}'`)).toEqual([['1', '1.01', null, '2024-03-01']]);
    expect(await columnsOf(none)).toEqual(types);
  });

  it('refuse a value that does not fit', async () => {
    await expect(writeRows(newPath('out.parquet'), [{ price: 'ten' }], { columns })).rejects.toMatchObject(
      refusal(`row 1, column "price": 'ten' does not fit decimal(10,2)`),
    );
  });
});
