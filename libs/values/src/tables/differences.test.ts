import { expect, it } from 'vitest';
import { Differences, patchOf } from './differences.ts';
import { applyPatch } from './patch.ts';
import { rowsIn, valuesOf, type Table } from './table.ts';

const prices = { count: 2, data: new Uint8Array(new Int32Array([1000, 1050]).buffer) };
const decimal = { kind: 'decimal', precision: 9, scale: 2 } as const;
const base: Table = {
  count: 2,
  columns: [
    { name: 'name', values: ['a', 'b'] },
    { name: '2023', type: decimal, vector: prices },
  ],
};

function patchFor(handler: (row: Record<string, unknown>) => unknown) {
  const differences = new Differences((name) => {
    const column = base.columns.find((known) => known.name === name);
    return column && ((at) => valuesOf(base, column)[at]);
  });
  return patchOf(rowsIn(base).map((row, at) => differences.of(at, handler(row as Record<string, unknown>))));
}

it('stores only the new column of rows that are spread, and keeps the others as they were read, in their place', () => {
  const { patch } = patchFor((row) => ({ ...row, more: 1 }));

  expect(patch.columns).toEqual([{ name: '2023' }, { name: 'name' }, { name: 'more', values: [1, 1] }]);
  expect(applyPatch(patch, base).columns).toEqual([...base.columns, { name: 'more', values: [1, 1] }]);
});

it('stores all of a column that is changed in one row, with the type that it had', () => {
  const { patch } = patchFor((row) => (row.name === 'b' ? { ...row, 2023: 11 } : row));

  expect(applyPatch(patch, base).columns[1]).toEqual({ name: '2023', type: decimal, values: [10, 11] });
});

it('keeps a column as it was read when the rows differ in their keys', () => {
  const { patch } = patchFor((row) => (row.name === 'b' ? { ...row, note: 'x' } : row));
  const table = applyPatch(patch, base);

  expect(rowsIn(table)).toEqual([
    { name: 'a', 2023: 10 },
    { name: 'b', 2023: 10.5, note: 'x' },
  ]);
  expect(table.columns.map(({ name, vector }) => [name, vector])).toEqual([
    ['name', undefined],
    ['2023', prices],
    ['note', undefined],
  ]);
});

it('does not refer to the given rows when the results have none of their columns', () => {
  expect(patchFor(() => ({ other: 1 })).needsBase).toBe(false);
});

it('gives back embeddings and texts as the handler returned them', () => {
  const cells = [
    { vector: [0.1, -0, NaN], text: 'é😀' },
    { vector: null, text: null },
  ];
  const { patch } = patchFor((row) => cells[row.name === 'a' ? 0 : 1]);

  expect(patch.columns.map(({ type }) => type?.kind)).toEqual(['list', 'text']);
  expect(rowsIn(patch)).toEqual(cells);
});

it('names the field that cannot be stored', () => {
  expect(() => patchFor((row) => ({ ...row, more: { run: () => 1 } }))).toThrow('result.more.run is a function');
});

it('stops looking up given columns once it is plain that each result has keys of its own', () => {
  const asked: string[] = [];
  const differences = new Differences((name) => void asked.push(name));
  const results = Array.from({ length: 100 }, (_, at) => ({ [`word${at}`]: at }));

  const { patch } = patchOf(results.map((result, at) => differences.of(at, result)));

  expect(patch.rows).toEqual(results);
  expect(asked).toHaveLength(8);
});
