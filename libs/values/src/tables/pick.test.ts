import { expect, it } from 'vitest';
import { vectorOf } from './from-values/to-vector.ts';
import { pickTable } from './pick.ts';
import { rowsIn } from './table.ts';
import type { DataType } from './types.ts';

const types: Record<string, DataType> = {
  n: { kind: 'int32' },
  text: { kind: 'text' },
  list: { kind: 'list', item: { kind: 'text' } },
  point: { kind: 'struct', fields: [{ name: 'x', type: { kind: 'float64' } }] },
};
const rows = Array.from({ length: 40 }, (_, n) => ({
  n: n % 7 ? n : null,
  text: n % 5 ? 'é'.repeat(n) : null,
  list: n % 4 ? ['a', null, `b${n}`].slice(n % 4) : null,
  point: n % 3 ? { x: n / 2 } : null,
}));
const columns = Object.entries(types).map(([name, type]) => {
  const cells = rows.map((row) => row[name as 'n']);
  return { name, type, vector: vectorOf(cells, type, JSON.stringify) };
});

it.each([[[]], [[0, 40]], [[1, 2, 3, 30, 39, 40]], [[5, 7, 5, 7, 0, 1]]])(
  'picks the rows in %j',
  (ranges: number[]) => {
    const expected = ranges.flatMap((from, at) => (at % 2 ? [] : rows.slice(from, ranges[at + 1])));

    expect(rowsIn(pickTable({ count: 40, columns }, ranges))).toEqual(expected);
  },
);
