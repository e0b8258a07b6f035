import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { gzipSync } from 'node:zlib';
import { listFiles, readInput, readRows, writeRows, type ReadOptions } from 'spillway/connectors';
import { describe, expect, it } from 'vitest';
import { allRows, dataset, fileWith, newPath, parquetOf, refusal, typesIn } from './folder.ts';

function folderWith(files: Record<string, string | Uint8Array>): string {
  const folder = newPath('in [1] (a)');
  mkdirSync(folder);
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

function folderOf(...names: string[]): string {
  return folderWith(Object.fromEntries(names.map((name) => [name, 'n\n1\n'])));
}

async function parquetFolder(...queries: string[]): Promise<string> {
  const folder = folderWith({});
  for (const [at, query] of queries.entries()) await parquetOf(query, join(folder, `${at}.parquet`));
  return folder;
}

async function listed(folder: string, paths: string[], options?: ReadOptions): Promise<string[]> {
  const files = await listFiles(
    paths.map((path) => join(folder, path)),
    options,
  );
  return files.map((file) => relative(folder, file));
}

describe('which files are read', () => {
  it('takes those of a folder in name order, at any depth, but no hidden or unknown ones', async () => {
    const data = ['a/1.csv', 'a-b.tsv', 'part-2.csv.gz', 'part-10.CSV'];
    const folder = folderOf(...data, '_SUCCESS', '_tmp/x.csv', '.x.csv', '.git/x.json', 'a/_x.csv', 'README.md');
    symlinkSync(fileWith('far.csv', ''), join(folder, 'z.csv'));
    expect(await listed(folder, ['.'])).toEqual([...data, 'z.csv']);
  });

  it('keeps the order of a list, and reads a file once', async () => {
    const folder = folderOf('a.csv', 'b.csv', 'c.csv');
    symlinkSync('a.csv', join(folder, 'latest.csv'));
    expect(await listed(folder, ['c.csv', '*.csv', 'a.csv'])).toEqual(['c.csv', 'a.csv', 'b.csv']);
  });

  it.each([
    ['*.csv', ['[a].csv', 'a (1).csv', 'a.csv', 'b.csv']],
    ['[a].csv', ['[a].csv']],
    ['[!a].csv', ['b.csv']],
    ['{b,a}.csv', ['a.csv', 'b.csv']],
    ['* (1).csv', ['a (1).csv']],
    ['**/c.*', ['x/y/c.csv']],
    ['_*', ['_d.csv']],
  ])('takes %s for %j', async (pattern, files) => {
    const folder = folderOf('a.csv', 'b.csv', '[a].csv', 'a (1).csv', '_d.csv', 'x/y/c.csv');
    expect(await listed(folder, [pattern])).toEqual(files);
  });

  it("takes a folder's files of the stated format, or all of them if none has its extension", async () => {
    expect(await listed(folderOf('a.csv', 'about.json'), ['.'], { format: 'csv' })).toEqual(['a.csv']);
    expect(await listed(folderOf('part-0', '_SUCCESS'), ['.'], { format: 'csv' })).toEqual(['part-0']);
  });

  it.each([
    [['_SUCCESS'], '.', 'this folder has no files, apart from any whose names start with . or _'],
    [['a.txt'], '.', 'no file in this folder has a known extension'],
    [['a.csv'], '*.tsv', '*.tsv: no file has this name, or matches it as a pattern'],
    [['a.csv'], 'b', 'b cannot be read: no such file or directory'],
    [['a.csv', 'b.csv.zst'], '.', 'b.csv.zst may hold rows of its folder'],
    [['a.csv', '_delta_log/0.json'], '.', 'is a Delta table'],
  ])('with the files %j, refuses %s', async (names, path, message) => {
    await expect(readInput(join(folderOf(...names), path))).rejects.toMatchObject(refusal(message));
  });

  it('does not pass over a link that leads nowhere', async () => {
    const folder = folderOf('a.csv');
    symlinkSync('gone', join(folder, 'b.csv'));
    await expect(allRows(folder)).rejects.toMatchObject(refusal('b.csv cannot be read: no such file'));
  });

  it('refuses an empty list at once', () => {
    expect(() => readRows([])).toThrow('There is no path to read');
  });
});

describe('lining files up', () => {
  it('goes by column name, and gives null for a column that a file lacks', async () => {
    const folder = folderWith({ 'a.csv': 'id,name\n1,x\n', 'b.tsv': 'ok\tid\ntrue\t2\n', 'c.jsonl': '{"id":3}\n' });
    await parquetOf('SELECT 4::INT id', join(folder, 'd.parquet'));
    expect(await allRows(folder)).toStrictEqual([
      { id: 1, name: 'x', ok: null },
      { id: 2, name: null, ok: true },
      { id: 3, name: null, ok: null },
      { id: 4, name: null, ok: null },
    ]);
  });

  it('sees no conflict between integers, fractions, empty cells and files with no rows', async () => {
    const files = { 'a.csv': 'n,s\n,\n,x\n', 'b.csv': 'n\n1\n', 'c.csv': 'n\n1.5\n', 'd.csv': 'n\n', 'e.csv': '' };
    expect((await allRows(folderWith(files))).map(({ n }) => n)).toEqual([null, 1, 1.5]);
  });

  it('keeps the spelling of CSV cells whose column gets a wider type', async () => {
    const many = '2,2024-03-01\n'.repeat(5000);
    const folder = folderWith({ 'a.csv': `n,day\n${many}`, 'b.csv': 'day,n\n2024-03-02 10:00,1.50\n' });
    const output = newPath('out.csv');
    await writeRows(output, readRows(folder));
    expect(await typesIn(folder)).toEqual(['n float64', 'day timestamp']);
    const lines = readFileSync(output, 'utf8').trimEnd().split('\n');
    expect([...new Set(lines)]).toEqual(['n,day', '2,2024-03-01', '1.50,2024-03-02 10:00']);
  });

  const [fine, whole] = ['2024-01-31T10:00:00.000000001Z', '2024-01-31T00:00:00.000000000Z'];
  it.each([
    ['1::INT', '2::BIGINT', 'int64', [1, 2]],
    ['255::UTINYINT', '-1::TINYINT', 'int16', [255, -1]],
    ['18446744073709551615::UBIGINT', '-1', 'decimal(20,0)', [18446744073709551615n, -1]],
    ['10::BIGINT', '10.5::DOUBLE', 'float64', [10, 10.5]],
    ['9007199254740993', '0.5::DOUBLE', 'float64', [9007199254740993n, 0.5]],
    ['10.00::DECIMAL(10,2)', '0.125::DECIMAL(4,3)', 'decimal(11,3)', [10, 0.125]],
    ['NULL::VARCHAR', '1.5::FLOAT', 'float32', [null, 1.5]],
    [`TIMESTAMP '2024-01-31'`, `TIMESTAMP_NS '2024-01-31 10:00:00.000000001'`, 'timestamp', [whole, fine]],
    [`DATE '2024-01-31'`, `TIMESTAMP_NS '2024-01-31 10:00:00.000000001'`, 'timestamp', [whole, fine]],
    [
      `DATE '9999-12-31'`,
      `TIMESTAMP_NS '2024-01-31 10:00:00.000000001'`,
      'timestamp',
      ['9999-12-31T00:00:00.000Z', fine],
    ],
    [
      '[{a: 1}]',
      `[{b: 'x', a: 0.5::DOUBLE}]`,
      '{ a: float64, b: text }[]',
      [[{ a: 1, b: null }], [{ a: 0.5, b: 'x' }]],
    ],
  ])('reads %s beside %s as %s', async (one, other, type, values) => {
    const folder = await parquetFolder(`SELECT ${one} x`, `SELECT ${other} x`);
    expect(await typesIn(folder)).toEqual([`x ${type}`]);
    expect((await allRows(folder)).map(({ x }) => x)).toStrictEqual(values);
  });

  it('gives the columns of all the files when none has rows', async () => {
    const folder = await parquetFolder('SELECT 1 b WHERE false', `SELECT 'x' "1", 1::BIGINT b WHERE false`);
    expect(await typesIn(folder)).toEqual(['b int64', '1 text']);
  });

  it.each([
    ['csv', 'zip\n12345\n', 'zip\n00501\n'],
    ['jsonl', '{"zip":12345}\n', '{"zip":null}\n{"zip":"00501"}\n'],
  ])('names both files of a conflict in %s before any row, and follows a declaration', async (format, one, other) => {
    const folder = folderWith({ [`a.${format}`]: one, [`b.${format}`]: other, 'c.csv': 'city\nOslo\n' });
    await expect(readRows(folder)[Symbol.asyncIterator]().next()).rejects.toMatchObject(
      refusal(
        `Column "zip" has numbers in ${folder}/a.${format}, but text in ${folder}/b.${format}. Declare its type in columns, such as "zip:text"`,
      ),
    );
    const rows = await allRows(folder, { columns: { zip: 'text' } });
    expect([rows[0]?.zip, ...rows.slice(-2).map(({ zip }) => zip)]).toEqual(['12345', '00501', null]);
    await expect(allRows(folder, { columns: { zap: 'text' } })).rejects.toMatchObject(
      refusal('none has the declared column "zap"'),
    );
  });

  it('finds a conflict that only the last row of a file shows', async () => {
    const folder = await parquetFolder('SELECT 1 x', `SELECT if(range = 4999, 'a', NULL) x FROM range(5000)`);
    await expect(readRows(folder)[Symbol.asyncIterator]().next()).rejects.toMatchObject(refusal('but text in'));
  });

  it('does not take local times for instants unless the column is declared', async () => {
    const folder = await parquetFolder(`SELECT DATE '2024-03-01' x`, `SELECT TIMESTAMPTZ '2024-03-02 00:00:00+00' x`);
    await expect(allRows(folder)).rejects.toMatchObject(refusal('but timestamps with a time zone in'));
    expect(await allRows(folder, { columns: { x: 'timestamp' } })).toEqual([
      { x: new Date('2024-03-01') },
      { x: new Date('2024-03-02') },
    ]);
  });
});

describe('what a file holds', () => {
  const latin1 = (text: string): Buffer => Buffer.from(text, 'latin1');
  const forced = { format: 'csv', encoding: 'windows-1252' } as const;

  it.each([
    ['a.csv.gz', 'n\n1\n', {}],
    ['a.csv.gz', 'n\n1\n', forced],
    ['a.csv', 'n\n1\n', {}],
    ['a.JSONL.GZ', '{"n":1}', {}],
    ['a.json.gz', '[{"n":1}]', {}],
  ])('reads gzip named %s', async (name, text, options) => {
    expect(await allRows(fileWith(name, gzipSync(text)), options)).toEqual([{ n: 1 }]);
  });

  it.each([
    ['a.csv.gz', 5],
    ['a.csv.gz', -1],
    ['a.csv.gz', -9000],
    ['a.jsonl.gz', -1],
  ])('refuses %s when it is cut off at %i', async (name, end) => {
    const text = `"n"\n${Array.from({ length: 30_000 }, (_, n) => `${n}\n`).join('')}`;
    await expect(allRows(fileWith(name, gzipSync(text).subarray(0, end)))).rejects.toMatchObject(
      refusal(`${name}: this gzip file is cut off`),
    );
  });

  it.each(
    [
      ['a.xlsx', 'PK\x03\x04\x14\0', 'a workbook'],
      ['a.csv', 'PK\x03\x04\x14\0xl/workbook.xml', 'a workbook'],
      ['a.csv', 'PK\x03\x04mimetypeapplication/vnd.oasis.opendocument.spreadsheet', 'a workbook'],
      ['a.xls', '\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1', 'a workbook'],
      ['a.zip', 'PK\x03\x04\x14\0a.csv', 'a zip archive'],
      ['a.pdf', '%PDF-1.7\n', 'a PDF document'],
      ['a.csv', readFileSync(dataset('7zip.png'), 'latin1'), 'an image'],
      ['a.db', 'SQLite format 3\0', 'a SQLite database'],
      ['a.csv.zst', '\x28\xb5\x2f\xfd', 'compressed with zstd'],
      ['a.csv.bz2', 'BZh91AY&SY', 'compressed with bzip2'],
      ['a.tgz', gzipSync(`${'a.csv'.padEnd(257, '\0')}ustar\x0000`).toString('latin1'), 'a tar archive'],
      ['a.csv', 'PAR1\x15\0', 'a Parquet file'],
      ['a.parquet.gz', gzipSync('PAR1\x15\0').toString('latin1'), 'a Parquet file inside gzip'],
      ['a.csv', 'a\0\0\0b\x02\x03', 'binary data'],
    ].map(([name = '', content = '', kind = '']) => ({ name, content, kind })),
  )('refuses $name as $kind, whatever the options', async ({ name, content, kind }) => {
    const path = fileWith(name, latin1(content));
    for (const options of [{}, forced])
      await expect(allRows(path, options)).rejects.toMatchObject(refusal(`${name} is ${kind}`));
  });

  it('reads UTF-16, and text that starts as a binary file would', async () => {
    const text = Buffer.from('name,n\né,1\n', 'utf16le');
    for (const bytes of [text, gzipSync(text)]) {
      expect(await allRows(fileWith('a.csv', bytes), { encoding: 'utf-16le' })).toEqual([{ name: 'é', n: 1 }]);
    }
    await expect(allRows(fileWith('a.csv', text))).rejects.toMatchObject(refusal('If it is UTF-16 text, set encoding'));
    expect(await allRows(fileWith('a.csv', 'PAR1,PK\n1,2\n'))).toEqual([{ PAR1: 1, PK: 2 }]);
  });
});
