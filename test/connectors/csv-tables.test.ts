import { mkdirSync, readdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { DuckDBInstance } from '@duckdb/node-api';
import { readRows, writeRows, type ReadOptions } from 'spillway/connectors';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { allRows, allTables, fileWith, newPath, refusal } from './folder.ts';

const day = new Date('2024-01-31T00:00:00Z');
const ten = new Date('2024-01-31T10:00:00Z');
const wallClock = { kind: 'timestamp', unit: 'micros', isInstant: false };
const instant = { ...wallClock, isInstant: true };
const decimal = (scale: number) => ({ kind: 'decimal', precision: 38, scale });

// In a long file, a regex passes over the cells that are like those before them. JavaScript alone reads one of hundreds of columns.
describe.each([
  ['short', 1, 1],
  ['long', 3000, 1],
  ['long and wide', 3000, 9],
  ['very wide', 2, 300],
])('a column of a %s CSV file', (_, repeats, width) => {
  const names = Array.from({ length: width }, (_, at) => `,b${at}`).join('');
  const lineOf = (cell: string) => `${cell}${',some words'.repeat(width)}\n`;
  /** All but the first cell come last, far below the sample. */
  const textOf = ([first = '', ...rest]: string[]) =>
    `a${names}\n${lineOf(first).repeat(repeats)}${rest.map(lineOf).join('')}`;

  it.each<[string[], string | object, unknown[], ReadOptions?]>([
    [['7', '', '-9223372036854775808'], 'int64', [7, null, -9223372036854775808n]],
    [['7', '18446744073709551616'], decimal(0), [7, 18446744073709551616n]],
    [['7', `1${'0'.repeat(40)}`], 'json', [7, 10n ** 40n]],
    [['2', '10.50', '1.5e-07', '0.30000000000000004'], 'float64', [2, 10.5, 1.5e-7, 0.30000000000000004]],
    [['2.0', '1e3', '"1,234.5"', 'NaN'], 'float64', [2, 1000, 1234.5, NaN]],
    [['0.10000000000000001', '2.9802322387695312e-08', '1.000000000000000056e-01'], 'float64', [0.1, 2 ** -25, 0.1]],
    [['0.5', '9007199254740993'], decimal(1), [0.5, 9007199254740993n]],
    [['0.5', '12345678901234567.89'], decimal(2), [0.5, '12345678901234567.89']],
    [['0.5', '1e-400'], 'text', ['0.5', '1e-400']],
    [['1234567', '52E1904'], 'text', ['1234567', '52E1904']],
    [['12345', '12E3'], 'text', ['12345', '12E3']],
    [['1234', '5E12'], 'text', ['1234', '5E12']],
    [['200', '1e3'], 'float64', [200, 1000]],
    [['10001', '00501'], 'text', ['10001', '00501']],
    [['x', 'y', '7', '"a,b"'], 'text', ['x', 'y', '7', 'a,b']],
    [['', '7'], 'int64', [null, 7]],
    [[''], 'text', [null]],
    [['true', 'FALSE'], 'boolean', [true, false]],
    [['2024-01-31'], 'date', [day]],
    [['31/01/2024'], 'date', [day]],
    [['2024-01-31', '2024-01-31 10:00:00'], wallClock, [day, ten]],
    [['31/01/2024 0:00'], wallClock, [day]],
    [['2024-01-31T10:00:00', '2024-01-31T12:00:00+02:00'], instant, [ten, ten]],
    [
      ['2024-01-31', '2024-01-31 10:00:00.000001'],
      wallClock,
      ['2024-01-31T00:00:00.000000Z', '2024-01-31T10:00:00.000001Z'],
    ],
    [['1500-01-31 10:00:00.000000001'], 'text', ['1500-01-31T10:00:00.000000001Z']],
    [['7', 'n/a'], 'int64', [7, null], { nullValues: ['n/a'] }],
    [['1.234'], 'int64', [1234], { decimal: ',' }],
    [['2024-01-02'], 'date', [new Date('2024-02-01')], { dateFormat: 'yyyy-d-M' }],
    [['7', '1234567890123456'], 'float64', [7, 1234567890123456], { columns: { a: 'number' } }],
    [['0.1234567890123456789'], 'float64', [0.12345678901234568], { columns: { a: 'number' } }],
    [['2024-01-31'], wallClock, [day], { columns: { a: 'timestamp' } }],
    [['[1]'], 'json', [[1]], { columns: { a: 'json' } }],
  ])('of %j has the type %j', async (cells, type, values, options) => {
    const path = fileWith('in.csv', textOf(cells));
    const [table] = await allTables(path, options);
    expect(table?.columns[0]?.type).toEqual(typeof type === 'string' ? { kind: type } : type);
    expect((await allRows(path, options)).slice(repeats - 1).map(({ a }) => a)).toStrictEqual(values);
  });

  it.each<[string[], string, ReadOptions?]>([
    [['1', '2', 'n/a'], '"n/a" in column "a" is not a number'],
    [['2024-01-31', '2024-01-31', '2023-02-29'], '"2023-02-29" in column "a" is not a date'],
    [
      ['1', '1.0000000000000000001'],
      '"1.0000000000000000001" in column "a" is not an integer',
      { columns: { a: 'integer' } },
    ],
    [['1', '1e400'], '"1e400" in column "a" is not a number', { columns: { a: 'number' } }],
    [['x', '5" nail'], 'a cell has a stray quote'],
    [['x', '"a" "b"'], 'a cell has a stray quote'],
  ])('of %j is refused before its first row', async (cells, message, options) => {
    const rows = readRows(fileWith('in.csv', textOf(cells)), options)[Symbol.asyncIterator]();
    await expect(rows.next()).rejects.toMatchObject(refusal(`line ${repeats + cells.length}: ${message}`));
  });

  it.each<[string[], ReadOptions?]>([
    [['10.50', '2', '1e3']],
    [['0.5', '-0.0', '2.0', '0.000001', '0.30000000000000004']],
    [['0.5', '0.0000001']],
    [['0.5', '0.10000000000000001']],
    [['2024-01-31 10:00:00', '', '1969-12-31 23:59:59', '2024-02-29 00:00:00']],
    [['2024-01-31 10:00:00', '2024-01-31T10:00:00']],
    [['2024-01-31T10:00:00.120000Z']],
    [['2024-01-31 10:00:00.123456000+00:00']],
    [['2024-01-31 10:00:00+00', '2024-01-31 10:00:00+00:30']],
    [['7', 'NA', '', '-999'], { nullValues: ['NA', '-999'] }],
    [['x', '#N/A', '', '-'], { nullValues: ['#N/A'] }],
    [['2024-01-31 10:00:00', '#'], { nullValues: ['#'] }],
    [['31/01/2024', 'NA'], { nullValues: ['NA'] }],
    [['7', '-0', '"1,234"']],
    [['TRUE', 'false']],
    [['31/01/2024', '1/2/2024']],
    [['2024-01-31 10:00:00', '2024-01-31T12:00:00.5+02:00']],
  ])('of %j is written to CSV as it was spelled', async (cells, options) => {
    const out = newPath('out.csv');
    await writeRows(out, readRows(fileWith('in.csv', textOf(cells)), options));
    expect(readFileSync(out, 'utf8')).toBe(textOf(cells));
  });
});

it('keeps the order, the types and the digits of columns in Parquet', async () => {
  const text = 'code,2023,2024,day,long\n52E1904,1,2.0,2024-03-01,12345678901234567.89\n1234567,2,3.0,2024-03-02,1\n';
  const out = newPath('out.parquet');
  await writeRows(out, readRows(fileWith('in.csv', text), { header: true }));
  const instance = await DuckDBInstance.create();
  onTestFinished(() => instance.closeSync());
  const result = await (await instance.connect()).runAndReadAll(`FROM '${out}'`);
  expect(result.columnNames()).toEqual(['code', '2023', '2024', 'day', 'long']);
  expect(result.columnTypes().map(String)).toEqual(['VARCHAR', 'BIGINT', 'DOUBLE', 'DATE', 'DECIMAL(38,2)']);
  expect(result.getRows()[0]?.map(String)).toEqual(['52E1904', '1', '2', '2024-03-01', '12345678901234567.89']);
});

it('keeps no spelling for each cell of a column that one rule spells', async () => {
  const [table] = await allTables(fileWith('in.csv', 'a,b,c,d\n7,0.5,2024-01-31 10:00:00,x\n'));
  expect(table?.columns.map(({ spelling }) => spelling)).toEqual(['#', '#', '####-##-## ##:##:##', undefined]);
});

describe('a cell in the midst of many rows', () => {
  const amidst = (usual: string, odd: string, width = 1): string => {
    const row = (last: string): string => `${`${usual},`.repeat(width - 1)}${last}\n`;
    const names = Array.from({ length: width }, (_, at) => `c${at}`).join();
    return fileWith('in.csv', `${names}\n${row(usual).repeat(1111)}${row(odd)}${row(usual).repeat(99)}`);
  };

  // A pattern that could match the usual cell in two ways would never get to the end of these.
  it.each<[string, string, unknown, ReadOptions?]>([
    ['7', '007', '007'],
    ['"7"', '"7.5"', 7.5],
    ['0.50', '0.12345678901234567890123', '0.12345678901234567890123'],
    ['1234567890123456789', '9223372036854775808', 9223372036854775808n],
    ['2024-01-31 10:00:00.000000', '2024-01-31 10:00:00.000001', '2024-01-31T10:00:00.000001Z'],
    ['2024-01-31 10:00:00+02', '2024-01-31 10:00:00+00', ten],
    ['"a ""b"" c"', '1984', '1984'],
    ['""', 'true', true],
    ['0', '1.5', 1.5, { nullValues: ['0', '0', ''] }],
  ])('of %s decides their type if it is %s', async (usual, odd, value, options) => {
    expect((await allRows(amidst(usual, odd, 64), options)).map(({ c63 }) => c63)).toContainEqual(value);
  });

  it.each(['2023-02-29', '2024-04-31', '2024-13-01', 'soon'])('of dates is refused if it is %s', async (odd) => {
    await expect(allRows(amidst('2024-01-31', odd))).rejects.toMatchObject(refusal(`line 1113: "${odd}"`));
  });
});

it('takes a column for text only if most of its cells are words, wherever those are', async () => {
  const read = (numbers: number, words: number) =>
    allRows(fileWith('in.csv', `a\n${'7\n'.repeat(numbers)}${'x\n'.repeat(words)}`));
  expect((await read(5000, 5000))[0]).toEqual({ a: '7' });
  await expect(read(5001, 5000)).rejects.toMatchObject(refusal('line 5003: "x" in column "a" is not a number'));
});

it.each([
  ['a,"b\r\nc"\n1,2\n', 'b\r\nc'],
  ['a,"b\nc"\r\n1,2\r\n', 'b\nc'],
])('reads %j, whose first line break is not its line end', async (text, name) => {
  expect(await allRows(fileWith('in.csv', text))).toEqual([{ a: 1, [name]: 2 }]);
});

it('reads megabytes of rows between empty lines that end in CRLF', async () => {
  const rows = await allRows(fileWith('in.csv', `a,b\r\n${`x,y${'\r\n'.repeat(500)}`.repeat(8000)}`));
  expect(rows).toEqual(Array.from({ length: 8000 }, () => ({ a: 'x', b: 'y' })));
});

it('gives the columns of a header that has no rows', async () => {
  expect(await allTables(fileWith('in.csv', 'id,name\n'), { columns: { id: 'integer' } })).toMatchObject([
    {
      count: 0,
      columns: [
        { name: 'id', type: { kind: 'int64' } },
        { name: 'name', type: { kind: 'text' } },
      ],
    },
  ]);
});

describe('a file of 1,536 columns', () => {
  const header = `${Array.from({ length: 1536 }, (_, at) => `c${at}`).join()}\n`;
  const row = `${'0.25,'.repeat(1535)}0.50\n`;

  it('is read a few rows at a time', async () => {
    const tables = await allTables(fileWith('in.csv', header + row.repeat(200)));
    expect(tables.map(({ count }) => count)).toEqual([86, 86, 28]);
  });

  it('has its columns if it has no rows', async () => {
    const out = newPath('out.csv');
    await writeRows(out, readRows(fileWith('in.csv', header), { columns: { c0: 'integer' } }));
    expect(readFileSync(out, 'utf8')).toBe(header);
  });

  it('is refused if it ends in totals', async () => {
    const path = fileWith('in.csv', `${header}${row}Total${row.slice(4)}`);
    await expect(allRows(path)).rejects.toMatchObject(refusal('line 3: the last row looks like totals'));
  });
});

it.each(['name,2023,2024\n', 'name,2023,2024\nAda,1.50,2\n', 'name,2020,2015,2010,note\nAda,1999,2,,x\nBo,3,4,5,y\n'])(
  'takes a series of years for names in %j',
  async (text) => {
    const out = newPath('out.csv');
    await writeRows(out, readRows(fileWith('in.csv', text)));
    expect(readFileSync(out, 'utf8')).toBe(text);
  },
);

it('refuses a stray quote in the first row', async () => {
  await expect(allRows(fileWith('in.csv', 'a"b\n1\n'))).rejects.toMatchObject(refusal('line 1: a cell has a stray'));
});

it.each(['a,b\n1,x\n', 'a, b\n1, x\n'])('reads %j from gzip', async (text) => {
  expect(await allRows(fileWith('in.csv.gz', gzipSync(text)))).toEqual([{ a: 1, b: 'x' }]);
});

it('reads just the file that is named, whatever its path looks like to DuckDB', async () => {
  const folder = newPath("a=it's");
  mkdirSync(folder);
  for (const [at, name] of ['b1.csv', 'b[1].csv'].entries()) writeFileSync(join(folder, name), `a\n${at}\n`);
  expect([await allRows(join(folder, 'b1.csv')), await allRows(join(folder, 'b[1].csv'))]).toEqual([
    [{ a: 0 }],
    [{ a: 1 }],
  ]);
});

it('reads megabytes of cells whose own lines look like rows', async () => {
  const b = `${'1,x\n'.repeat(999)}\r`;
  const rows = await allRows(fileWith('in.csv', `a,b\n${`7,"${b}"\n`.repeat(1000)}`));
  expect(rows).toEqual(Array.from({ length: 1000 }, () => ({ a: 7, b })));
});

it('fails if the file loses rows after it was checked', async () => {
  const path = fileWith('in.csv', `a,b\n${`1,${'x'.repeat(100)}\n`.repeat(200_000)}`);
  const read = async (): Promise<void> => {
    for await (const _ of readRows(path).batches()) truncateSync(path, 4 + 103 * 199_000);
  };
  await expect(read()).rejects.toMatchObject(refusal('Read it again'));
});

describe('the tidied copy of a file', () => {
  function untidyFile(temporary: (folder: string) => string): string {
    const path = fileWith('in.csv', 'a, b\n1, x\n');
    vi.stubEnv('TMPDIR', temporary(dirname(path)));
    onTestFinished(() => void vi.unstubAllEnvs());
    return path;
  }

  it('is removed when the reader stops early', async () => {
    const path = untidyFile((folder) => folder);
    for await (const _ of readRows(path)) {
      expect(readdirSync(dirname(path))).toHaveLength(2);
      break;
    }
    expect(readdirSync(dirname(path))).toEqual(['in.csv']);
  });

  it('names the fix if it cannot be written', async () => {
    const path = untidyFile((folder) => join(folder, 'missing'));
    await expect(allRows(path)).rejects.toMatchObject(refusal('Set TMPDIR'));
  });
});
