import { isDeepStrictEqual } from 'node:util';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { pack } from 'msgpackr';
import { describe, expect, it } from 'vitest';
import { decode, digest, encode } from './codec.ts';
import { copy } from './copy.ts';

class Embedding extends Float32Array {}
class Day extends Date {}
const tag = Symbol('tag');

const unusual = fc.constantFrom<unknown>(
  { id: 1, [tag]: {} },
  Object.assign([1], { [tag]: 1, extra: 2 }),
  Object.create(Object.assign(Object.create(null) as object, { inherited: [] })),
  Embedding.of(0.5),
  new Day(-1),
  new Date(8.64e15 - 1),
  runInNewContext('({ bytes: Uint8Array.of(1), view: new DataView(new ArrayBuffer(1)), list: [{}] })'),
  Float64Array.of(1, 2, 3).subarray(1),
  new DataView(new SharedArrayBuffer(4), 1, 2),
  Uint8Array.of(1).buffer,
  Buffer.from('bytes').subarray(2),
  Object.assign(/a/gy, { lastIndex: 1 }),
  -(2n ** 63n) - 1n,
  // More shapes than msgpackr has record ids.
  Array.from({ length: 200 }, (_, at) => ({ [`key${at % 70}`]: { [`inner${at % 3}`]: at } })),
);

const carriable = fc.anything({
  key: fc.oneof(fc.string(), fc.constantFrom('__proto__', 'constructor', 'toJSON', 'hasOwnProperty', '\ud83d')),
  values: [
    unusual,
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

  it('keeps an invalid date', () => {
    expect(decode(encode(copy(new Date(NaN))))).toStrictEqual(new Date(NaN));
  });

  it('is copied alike however often its shape has come, and never with a symbol for a key', () => {
    const key = fc.oneof(fc.string(), fc.constantFrom('__proto__', 'constructor', '7', '"\\\n\u2028', '\ud83d'));
    const property = fc.property(fc.uniqueArray(key, { maxLength: 4 }), (keys) => {
      const row = (at: number) => Object.fromEntries(keys.map((name, place) => [name, [at, place]]));
      const copies = copy(Array.from({ length: 1002 }, (_, at) => ({ ...row(at), [tag]: at })));
      return [0, 1001].every((at) => isDeepStrictEqual(copies[at], row(at)));
    });
    fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it('leaves no huge buffer behind when it is huge', () => {
    const bytes = encode(Buffer.alloc(70_000_000, 1));
    // Every packer of the process writes into one buffer.
    expect(pack(1).buffer.byteLength).toBeLessThan(1_000_000);
    expect(decode(bytes)).toHaveLength(70_000_000);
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
