import type { ReadOptions } from 'spillway/connectors';
import { describe, expect, it } from 'vitest';
import { allRows, dataset, fileWith, refusal } from './folder.ts';

const read = (text: string | Uint8Array, options?: ReadOptions) => allRows(fileWith('in.csv', text), options);

const clean = 'zip,amount,day\n00501,1234.5,2024-01-31\n10001,-2,2024-02-03\n';
const rows = [
  { zip: '00501', amount: 1234.5, day: new Date('2024-01-31T00:00:00Z') },
  { zip: '10001', amount: -2, day: new Date('2024-02-03T00:00:00Z') },
];
const withDays = (first: string, second: string) => clean.replace('2024-01-31', first).replace('2024-02-03', second);

describe('a CSV file as people save it reads like a clean one', () => {
  it.each<[string, string | Uint8Array, ReadOptions?]>([
    ['clean', clean],
    ['a byte-order mark and CRLF', `\uFEFF${clean.replaceAll('\n', '\r\n')}`],
    ['CR line ends', clean.replaceAll('\n', '\r')],
    ['mixed line ends, and none at the end', clean.replace('\n', '\r\n').trimEnd()],
    ['empty rows', `\n${clean.replace('\n1', '\n\n  \n,,\n1')}\n,,\n`],
    ['semicolons', clean.replaceAll(',', ';')],
    ['tabs', clean.replaceAll(',', '\t')],
    ['a sep= line', `sep=|\n${clean.replaceAll(',', '|')}`],
    ['spaces after separators', clean.replaceAll(',', ', ')],
    ['a separator after each row', clean.replaceAll('\n', ',\n')],
    ['every cell quoted', clean.replace(/[^,\n]+/g, '"$&"')],
    ['a decimal comma', clean.replaceAll(',', ';').replace('1234.5', '1.234,5')],
    ['thousands commas', clean.replace('1234.5', '"1,234.5"')],
    ['days first', withDays('31/01/2024', '03/02/2024')],
    ['months first', withDays('1/31/2024', '2/3/2024')],
    ['month names', withDays('31 Jan 2024', '3 Feb 2024')],
    ['zone offsets', withDays('2024-01-31 02:00:00+02', '2024-02-02T19:00-05:00')],
    ['a stated date format', withDays('1/31/24', '2/3/24'), { dateFormat: 'M/d/yy' }],
    ['a title', `Report\n${clean}`],
    ['a title padded with separators', `Report,,\nAll regions,,\n,,\n${clean}`],
    ['a title with a comma, set apart', `Sales, by zip\n\n${clean}`],
    ['a title above semicolons', `Sales, by zip\n${clean.replaceAll(',', ';')}`],
    ['comments and labelled lines', `# Sales, by zip\nExported:,2024-03-01\n${clean}`],
    ['a skipped title', `The "2024 report\n\n${clean}`, { skipLines: 2 }],
    ['a title above declared columns', `Report\n\n${clean}`, { columns: { zip: 'text' } }],
    ['declared names in another case', clean.replace('zip', 'ZIP '), { columns: { zip: 'text' } }],
    ['no header', clean.slice(15), { header: false, columns: { zip: 'text', amount: 'number', day: 'date' } }],
    ['a stated encoding', Buffer.from(`\uFEFF${clean}`, 'utf16le'), { encoding: 'utf-16le' }],
  ])('%s', async (_, text, options) => {
    expect(await read(text, options)).toStrictEqual(rows);
  });
});

describe('an ambiguous or malformed CSV file is refused with its line and cause', () => {
  it.each<[string | Uint8Array, string, ReadOptions?]>([
    ['name\nLee, Bo\nRoy, Ann\n', 'line 1: "name" looks like a title, with the header on line 2. Set skipLines to 1'],
    ['name,age\nAnn,n/a,new\nBo,5,old\n', 'line 1: "name age" looks like a title'],
    [`name,city\nAnn,Oslo\n\n${clean}`, 'line 1: "name city" looks like a title'],
    [`id\n1\n2\n\n${clean}`, 'line 1: "id" looks like a title'],
    [`Report\n\n${clean}`, 'line 1: "Report" looks like a title', { skipLines: 0 }],
    ['orderDate\n45322\n45325.5\n', `line 2: "45322" in column "orderDate" may be a spreadsheet's number for a date`],
    ['By,Ann\n\nname,city\nBo,Oslo\n', 'line 1: "By Ann" looks like a title'],
    ['1,Ann\n2,Bo\n', 'line 1: "1" looks like data'],
    ['Ann,2023,2024\nBo,1999,2005\n', 'line 1: "2023" looks like data'],
    ['Ann,2023\nBo,1500\n', 'line 1: "2023" looks like data'],
    ['Ann,1950,2040\nBo,800,3100\n', 'line 1: "1950" looks like data'],
    ['Ann,2023,2024,5\nBo,1,2,3\n', 'line 1: "2023" looks like data'],
    ['ann@example.com\nbo@example.com\n', 'line 1: "ann@example.com" looks like data'],
    ['Ann,https://example.com/a\nBo,http://example.com/b\n', 'line 1: "https://example.com/a" looks like data'],
    ['a,a\nx,y\n', 'line 1: two columns are named "a"'],
    ['a,b\n1,2\n3\n', 'line 3: "3" has 1 cell, but the header on line 1 names 2'],
    ['a,b\n1,2\n3,4,5\n', 'line 3: "5" in cell 3 is in no column'],
    ['a,b\r\n1,"x\r\ny"\r\n2,"z\r\n3,w\r\n', 'line 4: a quote is never closed'],
    ['a,b\n1,5" nail\n', 'line 2: a cell has a stray quote'],
    ['a,b;c\n1,2;3\n', 'line 1: the cells could be separated by "," or ";"'],
    ['a\n1\nn/a\n3\n', 'line 3: "n/a" in column "a" is not a number'],
    ['a;b\n1.234;x\n', 'line 2: "1.234" in column "a" can be read in two ways'],
    ['a;b\n1.5;x\n2,5;y\n', 'line 3: "2,5" in column "a" is spelled unlike'],
    ['a,b\n"1,2",x\n', 'line 2: "1,2" in column "a" is among values with a comma'],
    ['a\n01/02/2024\n', 'line 2: "01/02/2024" in column "a" can be read in two ways. Set dateFormat "d/M/yyyy" or'],
    ['a\n1/31/24\n', 'line 2: "1/31/24" in column "a" is a date with a two-digit year'],
    ['a\n2024-01-01\n2024-02-30\n2024-03-01\n', 'line 3: "2024-02-30" in column "a" is not a date'],
    ['item,n\nnail,1\nTotal,1\n', 'line 3: the last row looks like totals'],
    [Buffer.from('a\nx\nZoë\n', 'latin1'), 'line 3: the text is not utf-8'],
    ['a\n1.5\n', 'line 2: "1.5" in column "a" is not an integer', { columns: { a: 'integer' } }],
    ['a\n45306\n', 'line 2: "45306" in column "a" is not a date', { columns: { a: 'date' } }],
    ['kind,label\nx,y\nz,name\n', 'line 1: the header has no column "name"', { columns: { name: 'text' } }],
  ])('%#: $1', async (text, message, options) => {
    await expect(read(text, options)).rejects.toMatchObject(refusal(`in.csv, ${message}`));
  });
});

it('passes over a title that is set apart from a table of text, or stands above a row index', async () => {
  expect(await read('Staff\n\nname,city\nBo,Oslo\n')).toEqual([{ name: 'Bo', city: 'Oslo' }]);
  expect(await read('Staff\n,name,age\n0,Bo,5\n')).toEqual([{ column1: 0, name: 'Bo', age: 5 }]);
});

it('takes an address for a name if its column holds none', async () => {
  expect(await read('https://example.com/name,ann@example.com\nBo,yes\n')).toEqual([
    { 'https://example.com/name': 'Bo', 'ann@example.com': 'yes' },
  ]);
});

it('names the right line below a title and a header that span several lines', async () => {
  const text = '"Sales\r\nby zip"\r\r\n"a\nb",c\n\n1,2\n3,4\n5\n';
  await expect(read(text)).rejects.toMatchObject(refusal('line 9: "5" has 1 cell, but the header on line 4'));
});

describe('a long CSV file whose rows turn untidy part of the way through', () => {
  const tidy = '1,"x\r\n""y"""\r\n2,z\r\n'.repeat(10_000);
  const text = `a,b\r\n${tidy} 3 , "w" \r${tidy}`;

  it('gives every row once', async () => {
    const pairs = Array.from({ length: 10_000 }, () => [
      { a: 1, b: 'x\r\n"y"' },
      { a: 2, b: 'z' },
    ]).flat();
    expect(await read(text)).toEqual([...pairs, { a: 3, b: 'w' }, ...pairs]);
  });

  it('names the line of a mistake before and after that', async () => {
    await expect(read(`a,b\n${tidy}4,5"\n${tidy}`)).rejects.toMatchObject(refusal('line 30002: a cell has a stray'));
    await expect(read(`${text}4\n`)).rejects.toMatchObject(refusal('line 60003: "4" has 1 cell'));
  });
});

describe('CSV types', () => {
  it('never rounds an integer', async () => {
    expect(await read('n\n7\n9007199254740993\n')).toEqual([{ n: 7 }, { n: 9007199254740993n }]);
  });

  it('keeps a column as text for a leading zero in its last row', async () => {
    const all = await read(`zip\n${'10001\n'.repeat(30_000)}00501\n`);
    expect([all.length, all[0], all.at(-1)]).toEqual([30_001, { zip: '10001' }, { zip: '00501' }]);
  });

  it('follows declared types, and keeps the other columns', async () => {
    const columns = { id: 'integer', n: 'text', tags: 'json' } as const;
    expect(await read('id,n,tags,ok\n007,12,[1],TRUE\n', { columns })).toEqual([
      { id: 7, n: '12', tags: [1], ok: true },
    ]);
  });

  it('accepts what was refused, given the option that the message names', async () => {
    expect(await read('a\n1\nn/a\n', { nullValues: ['n/a'] })).toEqual([{ a: 1 }, { a: null }]);
    expect(await read('a;b\n1.234;x\n', { decimal: ',' })).toEqual([{ a: 1234, b: 'x' }]);
    expect(await read('a\n5" nail\n', { quote: false })).toEqual([{ a: '5" nail' }]);
    expect(await read('land,2024\nNO,5\n', { header: true })).toEqual([{ land: 'NO', 2024: 5 }]);
  });

  it('takes numbers for date serials only if the name and every value agree', async () => {
    expect(await read('updates,day\n45322,45322\n45323,7\n')).toEqual([
      { updates: 45322, day: 45322 },
      { updates: 45323, day: 7 },
    ]);
    expect(await read('day\n45322\n', { columns: { day: 'number' } })).toEqual([{ day: 45322 }]);
  });

  it('names an unnamed index column', async () => {
    expect(await read(',a\n0,x\n')).toEqual([{ column1: 0, a: 'x' }]);
  });

  it('reads real files', async () => {
    const zips = await allRows(dataset('zipcodes.csv'));
    expect([zips.length, zips[0]?.zip_code, zips[0]?.latitude]).toEqual([42_049, '00501', 40.922326]);
    expect((await allRows(dataset('unemployment.tsv')))[0]).toEqual({ id: 1001, rate: 0.097 });
  });
});

it('gives a column with a time finer than a millisecond as ISO 8601 text, unless it is declared', async () => {
  const text =
    'a,b,c\n2024-01-31,31/01/2024 10:00:00.5731,2024-01-31 10:00:00.123000\n2024-01-31 12:00:00.123456789+02,13/01/2024,\n';
  expect(await read(text)).toStrictEqual([
    { a: '2024-01-31T00:00:00.000000000Z', b: '2024-01-31T10:00:00.573100Z', c: new Date('2024-01-31T10:00:00.123Z') },
    { a: '2024-01-31T10:00:00.123456789Z', b: '2024-01-13T00:00:00.000000Z', c: null },
  ]);
  expect((await read(text, { columns: { a: 'timestamp' } }))[1]?.a).toEqual(new Date('2024-01-31T10:00:00.123Z'));
});
