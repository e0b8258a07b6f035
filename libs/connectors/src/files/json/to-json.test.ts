import fc from 'fast-check';
import { expect, it } from 'vitest';
import { toJson } from './to-json.ts';

it.each<[unknown, string]>([
  [2n ** 64n, '18446744073709551616'],
  [1e20, '1e+20'],
  [[NaN, -Infinity, undefined], '["NaN","-Infinity",null]'],
  [new Date(NaN), '"Invalid Date"'],
  [new Map([['a', new Set([1n])]]), '{"a":[1]}'],
  [
    new Map([
      ['name', 1],
      ['2023', 2],
    ]),
    '{"name":1,"2023":2}',
  ],
  [new Map([[1, 'a']]), '[[1,"a"]]'],
  [[Buffer.from([1]), Float32Array.of(0.5)], '[[1],[0.5]]'],
  [new TypeError('no'), '{"name":"TypeError","message":"no"}'],
  [new URL('file:///a'), '"file:///a"'],
  [undefined, 'null'],
])('keeps %o', (value, json) => {
  expect(toJson(value)).toBe(json);
});

it('agrees with JSON.stringify on dates and ordinary values, indented or not', () => {
  const leaves = [fc.string({ unit: 'binary' }), fc.integer(), fc.boolean(), fc.date({ noInvalidDate: true })];
  fc.assert(
    fc.property(fc.anything({ values: leaves }), fc.nat(4), (value, indent) => {
      expect(toJson(value, indent)).toBe(JSON.stringify(value, null, indent));
    }),
    { seed: 1, numRuns: 300 },
  );
});

it('indents ordinary values that lie beside others', () => {
  expect(toJson({ n: 1n, rest: { list: ['a\n'] } }, 1)).toBe(
    '{\n "n": 1,\n "rest": {\n  "list": [\n   "a\\n"\n  ]\n }\n}',
  );
});

it('refuses cycles, functions and promises', () => {
  const cycle: unknown[] = [];
  cycle.push(cycle);
  expect(() => toJson(cycle)).toThrow('contains itself');
  expect(() => toJson({ a: () => 1 })).toThrow('A function is not data');
  expect(() => toJson({ a: Promise.resolve() })).toThrow('A Promise is not data');
});
