import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { describe, expect, it, onTestFinished } from 'vitest';
import { fixture, Shell } from './shell.ts';

const module = fixture('columns.mjs');

describe.each(['as', 'spread'])('the columns that a map with %s leaves alone', (name) => {
  const run = `spillway run '${module}' ${name}`;

  it('keep their place and their spelling, from CSV in gzip', async () => {
    const shell = new Shell();
    shell.write('a.csv', 'code,2023,2024,phone\n1234567,1.50,2,+4712345678\n52E1904,3,4,+4787654321\n');
    await shell.paste(`gzip a.csv && ${run} -i a.csv.gz -o out.csv`);
    expect(shell.read('out.csv')).toBe(
      'code,2023,2024,phone,more\n1234567,1.50,2,+4712345678,x\n52E1904,3,4,+4787654321,x\n',
    );
  });

  it('keep their place when they are printed', async () => {
    const shell = new Shell();
    shell.write('a.csv', 'name,2023,2024\nAda,1,2\n');
    const row = '{"name":"Ada","2023":1,"2024":2,"more":"x"}';
    expect((await shell.paste(`${run} -i a.csv`)).stdout).toBe(`[\n  ${row}\n]\n`);
    expect((await shell.paste(`${run} -i a.csv --json`)).stdout).toContain(`"value":[${row}]`);
  });

  it('keep their names if there are no rows', async () => {
    const shell = new Shell();
    await shell.paste(`${run} -i ${shell.write('a.csv', 'id,name\n')} -o out.csv`);
    expect(shell.read('out.csv')).toBe(name === 'as' ? 'id,name,more\n' : 'id,name\n');
  });

  it('keep their types in Parquet', async () => {
    const shell = new Shell();
    const instance = await DuckDBInstance.create();
    onTestFinished(() => instance.closeSync());
    const connection = await instance.connect();
    const cells = `10.00::DECIMAL(10,2) a, 2::DOUBLE b, NULL::DOUBLE c, [0.5]::FLOAT[] d, DATE '2024-03-01' e`;
    await connection.run(`COPY (SELECT ${cells}) TO '${join(shell.dir, 'a.parquet')}'`);
    await shell.paste(`${run} -i a.parquet -o out.parquet`);
    const result = await connection.runAndReadAll(`FROM '${join(shell.dir, 'out.parquet')}'`);
    expect(result.columnTypes().map(String)).toEqual([
      'DECIMAL(10,2)',
      'DOUBLE',
      'DOUBLE',
      'FLOAT[]',
      'DATE',
      'VARCHAR',
    ]);
    expect(result.getRows()[0]?.map(String)).toEqual(['10.00', '2', 'null', '[0.5]', '2024-03-01', 'x']);
  });
});
