import { readFileSync } from 'node:fs';
import { readInput, readRows } from 'spillway/connectors';
import { expect, it, vi } from 'vitest';
import { allRows, dataset, fileWith, newPath, refusal } from './folder.ts';

vi.mock('@duckdb/node-api', () => {
  throw new Error('JSON must not load DuckDB.');
});

it('gives the film table exactly as written, titles that are not text included', async () => {
  const films = await allRows(dataset('movies.json'));
  expect(films.filter(({ Title }) => typeof Title !== 'string')).toHaveLength(10);
  expect(JSON.stringify(films)).toBe(JSON.stringify(JSON.parse(readFileSync(dataset('movies.json'), 'utf8'))));
});

it.each(['json', 'JSONL', 'ndjson'])('keeps any values, and large integers, in .%s', async (extension) => {
  const items = ['1', '"\uFEFFa"', 'null', '[2]', '{"n":-9007199254740993,"x":1e21}', '"\\ud83d"', '"2024-01-31"'];
  const text = extension === 'json' ? `\uFEFF [${items.join()}]` : items.join('\r\n\n');
  expect(await allRows(fileWith(`in.${extension}`, text))).toEqual([
    1,
    '\uFEFFa',
    null,
    [2],
    { n: -9007199254740993n, x: 1e21 },
    '\ud83d',
    '2024-01-31',
  ]);
});

it('streams a long array whose text is full of commas, brackets and escapes', async () => {
  const rows = Array.from({ length: 20_000 }, (_, n) => ({ n, text: '\\"],['.repeat(n % 7), list: [[n, {}], '\\'] }));
  const batches: unknown[][] = [];
  for await (const batch of readRows(fileWith('in.json', JSON.stringify(rows))).batches()) batches.push([...batch]);
  expect(batches.length).toBeGreaterThan(10);
  expect(JSON.stringify(batches.flat())).toBe(JSON.stringify(rows));
});

it('gives a top level that is not an array as the input itself', async () => {
  expect(await readInput(fileWith('in.json', '{"id":7,"tags":["a"]}'))).toEqual({ id: 7, tags: ['a'] });
  expect(await readInput(fileWith('in.json', '42'))).toBe(42);
  expect(await readInput(fileWith('in.json', 'null'))).toBe(null);
  expect(await readInput(fileWith('in.json', '[]'))).toHaveProperty('batches');
});

it('opens the file only when the stream is read, and again each time', async () => {
  const missing = readRows(newPath('in.json'));
  await expect(missing[Symbol.asyncIterator]().next()).rejects.toMatchObject(refusal('no such file'));
  const rows = readRows<number>(fileWith('in.txt', '[1]'), { format: 'json' });
  for (const _ of [1, 2]) expect((await rows[Symbol.asyncIterator]().next()).value).toBe(1);
});

it('refuses a missing input, an unknown format and an unknown option at once', async () => {
  await expect(readInput(newPath('in.csv'))).rejects.toMatchObject(refusal('no such file'));
  expect(() => readRows('in.xlsx')).toThrow('names no known format');
  expect(() => readRows('in.csv', { skip: 1 } as never)).toThrow('"skip" is not an option');
});

it('converts declared columns, or names the row', async () => {
  const path = fileWith('in.json', '[{"id":"7","title":1776,"at":"2024-01-31"},{"id":null}]');
  expect(await allRows(path, { columns: { id: 'integer', title: 'text', at: 'date' } })).toEqual([
    { id: 7, title: '1776', at: new Date('2024-01-31T00:00:00Z') },
    { id: null },
  ]);
  await expect(allRows(path, { columns: { at: 'number' } })).rejects.toMatchObject(refusal('row 1: "2024-01-31" in'));
  await expect(allRows(path, { columns: { ID: 'text' } })).rejects.toMatchObject(refusal('no row has the declared'));
});

it.each([
  ['in.json', '[\n1,\n2,\n]', 'line 4: JSON allows no comma before a closing bracket'],
  ['in.json', '[\n,1]', 'line 2: this is not valid JSON'],
  ['in.json', '[\n{"a":1}\n{"a":2}]', 'line 3: this is not valid JSON'],
  ['in.json', '[\n{"a":NaN}]', 'line 2: JSON has no NaN'],
  ['in.json', '[1,\n{"a":', 'line 2: the file ends in the middle of a value'],
  ['in.json', '{"a":1}\n{"a":2}', 'set format to jsonl'],
  ['in.json', '[1]\n[2]', 'line 2: this is not valid JSON'],
  ['in.json', '{"rows":[1]}', 'the top level is not an array'],
  ['in.json', '', 'the file is empty'],
  ['in.jsonl', '1\n\n{"a":\n', 'line 3: this is not valid JSON'],
  ['in.jsonl', '[{"a":1},{"a":2}]\n', 'the file is one JSON array'],
])('refuses %s holding %j', async (name, text, message) => {
  await expect(allRows(fileWith(name, text))).rejects.toMatchObject(refusal(message));
});
