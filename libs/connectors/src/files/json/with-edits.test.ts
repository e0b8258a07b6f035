import { expect, it } from 'vitest';
import { parseJson } from '@spillway/values';
import { toJson } from './to-json.ts';
import { withEdits } from './with-edits.ts';

const day = (n: number) => new Date(Date.UTC(2024, 0, n));
const iso = (n: number) => day(n).toISOString();

it('keeps every value that was not edited, at any depth', () => {
  const kept = {
    at: day(1),
    text: iso(1),
    ids: [1n, 2n ** 70n, 2 ** 70, -0, NaN, undefined],
    map: new Map([[day(2), new Set([1n])]]),
    bytes: Buffer.of(1),
    vector: Float32Array.of(0.1),
    pattern: /a/,
    absent: undefined,
  };
  const stored = { deep: [{ ...kept, n: 1 }] };
  const edited = parseJson(toJson(stored).replace('"n":1', '"n":2'));
  expect(withEdits(stored, edited)).toStrictEqual({ deep: [{ ...kept, n: 2 }] });
});

it.for<[unknown, unknown, unknown]>([
  [day(1), '2024-01-02', day(2)],
  [day(1), '2024-01-02T02:00+02:00', day(2)],
  [1n, 2, 2n],
  [1, '-Infinity', -Infinity],
  [new Set([day(1)]), [iso(1), iso(2)], new Set([day(1), day(2)])],
  [new Map([['a', 1n]]), { a: 2, b: 3 }, new Map(Object.entries({ a: 2n, b: 3n }))],
  [new Map([[1, 5n]]), [[1, 1]], new Map([[1, 1n]])],
  [Buffer.of(1), [2, 3], Buffer.of(2, 3)],
  [Uint8Array.of(1).buffer, [2], Uint8Array.of(2).buffer],
  [Float32Array.of(1), [0.1, 'NaN'], Float32Array.of(0.1, NaN)],
  [BigInt64Array.of(), [2], BigInt64Array.of(2n)],
])('gives an edit of %o that spells its type that type', ([stored, edited, expected]) => {
  expect(withEdits(stored, edited)).toStrictEqual(expected);
});

it.for<[unknown, unknown]>([
  [day(1), '2024-02-30'],
  [day(1), '2024-01-01T00:00:00.000001Z'],
  [day(1), null],
  [iso(1), iso(2)],
  [1n, 1.5],
  [1, 2n ** 70n],
  [Uint8Array.of(1), [256]],
  [Float64Array.of(1), ['x']],
  [new Map([[1, 2]]), [1, 2]],
  [{ a: 1 }, JSON.parse('{"__proto__":{"a":1},"constructor":1}')],
])('takes any other edit of %o as it is written', ([stored, edited]) => {
  expect(toJson(withEdits(stored, edited))).toBe(toJson(edited));
  expect(withEdits(stored, edited)).toEqual(edited);
});

it('follows rows that are edited, moved, removed and added', () => {
  const stored = [
    { id: 1, at: null },
    { id: 2n ** 60n, at: day(2) },
    { id: 3, at: day(3) },
  ];
  const inPlace = [
    { id: 1, at: iso(1) },
    { id: 2, at: iso(2) },
    { id: 4, at: iso(3) },
  ];
  expect(withEdits(stored, inPlace)).toStrictEqual([
    { id: 1, at: day(1) },
    { id: 2n, at: day(2) },
    { id: 4, at: day(3) },
  ]);
  const moved = [
    { id: 3, at: iso(3), note: 'x' },
    { id: 2n ** 60n, at: iso(2) },
    { id: 5, at: iso(5) },
  ];
  expect(withEdits(stored, moved)).toStrictEqual([{ id: 3, at: day(3), note: 'x' }, stored[1], { id: 5, at: day(5) }]);
});

it('tells apart items that have the same JSON', () => {
  expect(withEdits([iso(1), day(1), 1n, 2], [iso(1), iso(1), 2, 2])).toStrictEqual([iso(1), day(1), 2n, 2]);
});

it('does not go over the stored rows again for each new name', () => {
  const readsFor = (names: number): number => {
    let reads = 0;
    const row = { toJSON: () => (reads++, { a: 1 }) };
    withEdits([{ a: 0 }, row], [Object.fromEntries(Array.from({ length: names }, (_, n) => [`k${n}`, 0]))]);
    return reads;
  };
  expect(readsFor(100) - readsFor(1)).toBe(0);
});
