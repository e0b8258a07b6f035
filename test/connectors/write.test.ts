import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { checkOutput, readRows, writeRows, type ReadOptions } from 'spillway/connectors';
import { describe, expect, it } from 'vitest';
import { allRows, fileWith, newPath, refusal } from './folder.ts';

describe.each(['csv', 'tsv', 'json', 'jsonl', 'parquet'])('writing %s', (format) => {
  const name = `out.${format}`;
  const isTable = !format.startsWith('json');
  const isCsv = format.endsWith('sv');

  async function roundTrip(rows: unknown[], options?: ReadOptions): Promise<Record<string, unknown>[]> {
    const path = newPath(name);
    expect(await writeRows(path, rows)).toBe(rows.length);
    expect(readdirSync(dirname(path))).toEqual([name]);
    return allRows(path, options);
  }

  it('gives back numbers, text and awkward column names', async () => {
    const rows = [
      { id: 1, zip: '00501', x: 1.125, ok: true, 'a "b", c': ' Zoë,\r\n"x" ', '=f': '=1+1', ['__proto__']: 'p' },
      { id: 2n ** 62n, zip: '10001', x: 1e20, ok: false, 'a "b", c': null, '=f': "'-x", ['__proto__']: 'q' },
    ];
    expect((await roundTrip(rows)).map(Object.entries)).toEqual(rows.map(Object.entries));
  });

  it('keeps a column that appears, and a type that changes, in the last row', async () => {
    const early = Array.from({ length: 5000 }, (_, n) => ({ n }));
    const back = await roundTrip([...early, { n: 0.5, late: 'x' }]);
    expect([back.length, back[1], back.at(-1)]).toEqual([
      5001,
      isTable ? { n: 1, late: null } : { n: 1 },
      { n: 0.5, late: 'x' },
    ]);
  });

  it('keeps dates before text in one column', async () => {
    const rows = [...Array.from({ length: 3000 }, () => ({ at: new Date(0) })), { at: 'never' }];
    const back = await roundTrip(rows, isCsv ? { columns: { at: 'text' } } : {});
    expect([back[0], back.at(-1)]).toEqual([{ at: '1970-01-01T00:00:00.000Z' }, { at: 'never' }]);
  });

  it('keeps the order of rows that are wide enough to shorten a batch', async () => {
    const rows = Array.from({ length: 2100 }, (_, n) => ({ n, text: 'x'.repeat(n === 32 ? 300_000 : 1) }));
    expect(await roundTrip(rows)).toEqual(rows);
  });

  it('keeps null rows, rows that are not objects, and no rows', async () => {
    const empty = { a: null, b: null };
    expect(await roundTrip([null, { a: 1, b: 2 }, null])).toEqual(
      isTable ? [empty, { a: 1, b: 2 }, empty] : [null, { a: 1, b: 2 }, null],
    );
    expect(await roundTrip([1, null])).toEqual(isTable ? [{ value: 1 }, { value: null }] : [1, null]);
    expect(await roundTrip([null])).toEqual(isTable ? [{ value: null }] : [null]);
    expect(await roundTrip([])).toEqual([]);
  });

  it('keeps dates, NaN, sets and typed arrays as far as the format can', async () => {
    const [row] = await roundTrip([{ at: new Date(1), x: NaN, set: new Set([1]), vector: Float32Array.of(0.5) }]);
    expect(row).toEqual({
      ...(isTable ? { at: new Date(1), x: NaN } : { at: '1970-01-01T00:00:00.001Z', x: 'NaN' }),
      ...(isCsv ? { set: '[1]', vector: '[0.5]' } : { set: [1], vector: [0.5] }),
    });
  });

  it('leaves an existing file untouched, and nothing else, when the rows fail', async () => {
    const path = fileWith(name, 'before');
    const failure = new Error('upstream');
    async function* rows(): AsyncGenerator<unknown> {
      for (let n = 0; n < 3000; n++) yield { n };
      throw failure;
    }
    await expect(writeRows(path, rows())).rejects.toBe(failure);
    await expect(writeRows(path, [{ n: 1 }], { signal: AbortSignal.abort(failure) })).rejects.toBe(failure);
    await expect(writeRows(path, [{ n: 1 }, { n: () => 1 }])).rejects.toMatchObject(refusal(`${name}, row 2`));
    expect([readFileSync(path, 'utf8'), readdirSync(dirname(path))]).toEqual(['before', [name]]);
  });

  it('can replace the file that it reads', async () => {
    const path = newPath(name);
    await writeRows(path, [{ n: 1 }]);
    await writeRows(path, readRows(path));
    expect(await allRows(path)).toEqual([{ n: 1 }]);
  });
});

it('keeps text from running as a formula, unless told not to', async () => {
  const path = newPath('out.csv');
  const rows = [{ '@a': '=1+1', b: -1, c: 'x;=1' }];
  await writeRows(path, rows);
  expect(readFileSync(path, 'utf8')).toBe(`'@a,b,c\n'=1+1,-1,"x;=1"\n`);
  await writeRows(path, rows, { escapeFormulas: false });
  expect(readFileSync(path, 'utf8')).toBe(`@a,b,c\n=1+1,-1,"x;=1"\n`);
});

it.each(['csv', 'tsv'])('gives back any text from %s', async (format) => {
  const path = newPath(`out.${format}`);
  const text = fc.option(fc.string({ minLength: 1, unit: fc.constantFrom(...'"\',;|\t\r\n =-\0\u00a0\uFEFFé1a') }));
  await fc.assert(
    fc.asyncProperty(fc.array(fc.record({ a: text, b: text }), { minLength: 1 }), async (rows) => {
      await writeRows(path, rows);
      expect(await allRows(path, { columns: { a: 'text', b: 'text' } })).toEqual(rows);
    }),
    { seed: 1, numRuns: 40 },
  );
});

it.each(['csv', 'parquet'])('refuses half a character, which %s cannot hold', async (format) => {
  await expect(writeRows(newPath(`out.${format}`), [{ a: '\ud83d' }])).rejects.toMatchObject(
    refusal('row 1, column "a"'),
  );
});

it('writes through a link, and keeps permissions', async () => {
  const [target, link] = [fileWith('out.json', ''), newPath('link.json')];
  chmodSync(target, 0o600);
  symlinkSync(target, link);
  await writeRows(link, [1]);
  expect([lstatSync(link).isSymbolicLink(), statSync(target).mode & 0o777, await allRows(target)]).toEqual([
    true,
    0o600,
    [1],
  ]);
});

it('checks an output without making it', async () => {
  const path = newPath('out.CSV');
  await checkOutput(path);
  expect(readdirSync(dirname(path))).toEqual([]);
  await expect(checkOutput(newPath('out.xlsx'))).rejects.toMatchObject(refusal('no known format'));
  await expect(checkOutput(newPath('missing/out.csv'))).rejects.toMatchObject(refusal('no such file or directory'));
  await expect(checkOutput(dirname(path), { format: 'csv' })).rejects.toMatchObject(refusal('not a regular file'));
});

it('removes the folder of a writer that was killed a day ago, and no other', async () => {
  const path = newPath('out.csv');
  const hoursAgo = (hours: number) => Date.now() / 1000 - hours * 3600;
  for (const [name, idleHours] of [
    ['.spillway-tmp-killed', 25],
    ['.spillway-tmp-living', 23],
    ['other', 25],
  ] as const) {
    const folder = join(dirname(path), name);
    mkdirSync(folder);
    writeFileSync(join(folder, 'scratch'), 'rows');
    utimesSync(join(folder, 'scratch'), hoursAgo(idleHours), hoursAgo(idleHours));
    utimesSync(folder, hoursAgo(48), hoursAgo(48));
  }
  await writeRows(path, [{ a: 1 }]);
  expect(readdirSync(dirname(path)).sort()).toEqual(['.spillway-tmp-living', 'other', 'out.csv']);
});
