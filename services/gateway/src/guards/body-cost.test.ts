import { expect, it } from 'vitest';
import { checkCost, defaultMaxBodyBytes } from './body-cost.ts';

const check = (json: string, maxBodyBytes = defaultMaxBodyBytes) => checkCost(Buffer.from(json), maxBodyBytes);
const many = (count: number, item: string) => `[${`${item},`.repeat(count - 1)}${item}]`;
const each = (count: number, item: (n: number) => string) => Array.from({ length: count }, (_, n) => item(n)).join();
const named = (count: number) => `{${each(count, (n) => `"k${n}":0`)}}`;
const nested = (depth: number, inner: string) => '['.repeat(depth) + inner + ']'.repeat(depth);

it.each([
  ['8 MB of rows', () => many(200_000, '{"id":123456,"name":"Alien","ok":true}')],
  ['8 MB of vectors', () => many(1000, many(1000, '0.12345'))],
  ['100,000 names in one object', () => named(100_000)],
  ['500,000 pairs', () => many(500_000, '[123,456]')],
  ['rows with years for names', () => many(80_000, '{"2024":1,"2025":2}')],
  ['a number of 1,000 digits', () => '9'.repeat(1000)],
  ['digits, brackets and quotes in text', () => JSON.stringify(['\\', `"${'9'.repeat(2000)}${'['.repeat(2000)}`])],
])('takes %s', (_, json) => {
  expect(() => check(json())).not.toThrow();
});

it.each([
  ['3 million values', () => many(3_000_000, '0')],
  ['800,000 empty objects', () => many(800_000, '{}')],
  ['130,000 names in one object', () => named(130_000)],
  ['130,000 objects that each have another name', () => `[${each(130_000, (n) => `{"k${n}":0}`)}]`],
  ['a few hundred names in 130,000 pairs', () => `[${each(130_000, (n) => `{"a${n % 200}":0,"b${n % 651}":0}`)}]`],
  ['the same 20,000 names seven times', () => many(7, named(20_000))],
  ['20,000 objects with a thousand empty slots', () => many(20_000, '{"1000":0}')],
  ['those slots under an escaped name', () => many(20_000, '{"1\\u003000":0}')],
  ['a megabyte under 100 levels', () => nested(100, `"${'x'.repeat(1_000_000)}"`)],
])('refuses %s, unless the limit on bytes is raised', (_, json) => {
  expect(() => check(json())).toThrow(/over 2097152 values.*--max-body-bytes/);
  expect(() => check(json(), 8 * defaultMaxBodyBytes)).not.toThrow();
});
