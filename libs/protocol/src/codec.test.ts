import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { decode, digest, encode } from './codec.ts';
import { copy } from './copy.ts';
import { isDeepStrictEqual } from 'node:util';

const carriable = fc.anything({
  key: fc.oneof(fc.string(), fc.constantFrom('__proto__', 'constructor', 'toJSON', 'hasOwnProperty', '\ud83d')),
  values: [
    fc.double(),
    fc.integer(),
    fc.string({ unit: 'binary' }),
    fc.constantFrom(null, undefined, true, 'a\udc00', 2n ** 70n),
  ],
  withBigInt: true,
  withMap: true,
  withSet: true,
  withTypedArray: true,
  withNullPrototype: true,
  withSparseArray: true,
});

describe('a value', () => {
  it('is the same after a copy as after crossing to another process', () => {
    const dated = fc.tuple(carriable, fc.date({ noInvalidDate: true }));
    const crosses = (value: unknown) => isDeepStrictEqual(decode(encode(copy(value))), copy(value));
    fc.assert(fc.property(dated, crosses), { seed: 1, numRuns: 2000 });
  });

  it.each([
    ['minus zero', -0],
    ['half an emoji', '😀'.slice(0, 1)],
    ['a __proto__ key', JSON.parse('{"__proto__":{"isAdmin":true}}')],
    ['a Buffer beside a Uint8Array', [Buffer.from('a'), new Uint8Array([1])]],
  ])('keeps %s', (_name, value) => {
    expect(isDeepStrictEqual(decode(new Uint8Array(encode(copy(value)))), value)).toBe(true);
  });

  it('has a digest that depends on its content alone', () => {
    const first = digest({ a: 1, b: [new Date(0)] });
    digest({ other: 'shape' });
    expect(digest({ a: 1, b: [new Date(0)] })).toBe(first);
    expect(digest({ a: 1, b: [new Date(1)] })).not.toBe(first);
  });

  it('is refused, with the place, if it contains itself', () => {
    const row: Record<string, unknown> = {};
    row.self = row;
    expect(() => copy(row, 'input', 3)).toThrow(/^input\[3\]\.self\.self.* contains itself/);
  });
});
