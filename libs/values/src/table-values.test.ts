import { expect, it } from 'vitest';
import { Datum } from './datum.ts';
import { inPlaceOf, noRowsFrom, resultFrom, rowByRow, tablesOf } from './table-values.ts';
import { cellsOf } from './tables/cells.ts';
import { Differences } from './tables/differences.ts';
import { fieldOf } from './tables/objects.ts';
import type { Column, Table } from './tables/table.ts';
import type { Field } from './tables/types.ts';
import { textVector, type Vector } from './tables/vector.ts';
import { Rows, type Value } from './value.ts';

const tableWith = (name: string, values: unknown[]): Rows =>
  new Rows().add(Datum.ofTable({ count: values.length, columns: [{ name, values }] }));

/** What a map gives whose handler returns these results. */
function mapped(base: Rows, results: unknown[], declared?: Field[]): Rows {
  const differences = new Differences((name) => (at) => fieldOf((base.load() as unknown[])[at], name));
  const changes = results.map((result, at) => differences.of(at, result));
  return new Rows().add(rowByRow(base, changes, { declared }));
}

const keysOf = (value: Value): string[] => (value.load() as object[]).map((row) => Object.keys(row).join());

it.each([
  ['a Map', new Map(Object.entries({ b: 1, a: 2 })), new Map(Object.entries({ a: 2, b: 1 })), '[["a",2],["b",1]]'],
  ['a Set', new Set([2, 1]), new Set([1, 2]), '[1,2]'],
  ['an object in a Set', new Set([{ b: 1, a: 2 }]), new Set([{ a: 2, b: 1 }]), '[{"a":2,"b":1}]'],
])('keeps the order that a map or a step has given to %s', (_, cell, sorted, text) => {
  const base = tableWith('cell', [cell]);

  const results = [mapped(base, [{ cell: sorted }]), resultFrom(base, [{ cell: sorted }], {}) as Value];

  const cells = results.flatMap((result) => result.load() as { cell: Iterable<unknown> }[]);
  expect(cells.map((row) => JSON.stringify([...row.cell]))).toEqual([text, text]);
});

it('leaves a key in its place if it is a number too large for an object to move', () => {
  const rows = mapped(tableWith('id', [1]), [{ 4294967295: 'a', id: 1, 4294967294: 'b' }]);

  expect(keysOf(rows)).toEqual(['4294967294,4294967295,id']);
});

it('gives a row with declared columns the same keys, whichever rows are read with it', () => {
  const results = [
    { id: 0, x: 1 },
    { id: 1, y: 1, total: 1, x: 1 },
    { note: '', id: 2 },
  ];
  const rows = mapped(tableWith('id', [0, 1, 2]), results, [{ name: 'total', type: { kind: 'int32' } }]);

  const keys = ['id,x,total', 'id,y,total,x', 'note,id,total'];
  expect(keysOf(rows)).toEqual(keys);
  expect([0, 1, 2].flatMap((at) => keysOf(rows.slice(at, at + 1)))).toEqual(keys);
});

it('tells the columns of no rows that come from the middle of a patch on several chunks', async () => {
  const adding = (as: string, base: Rows): Rows =>
    new Rows().add(rowByRow(base, new Array<string>(base.count).fill('x'), { as }));
  const first = adding('a', Rows.concat([tableWith('id', [0, 1]), tableWith('id', [2, 3])]));

  const none = noRowsFrom(adding('b', first.slice(3, 4)), {});

  const tables = [];
  for await (const { count, columns } of tablesOf(none)) tables.push([count, ...columns.map(({ name }) => name)]);
  expect(tables).toEqual([[0, 'id', 'a', 'b']]);
  expect(none.load()).toEqual([]);
});

it("looks at the columns of a step's input no more often for a long result than for a short one", () => {
  const looksFor = (count: number): number => {
    let looks = 0;
    const column: Column = {
      get name() {
        return (looks++, 'id');
      },
      values: [1],
    };
    const input = Datum.ofTable({ count: 1, columns: [column] });
    void resultFrom(
      input,
      Array.from({ length: count }, (_, other) => ({ other })),
      {},
    );
    return looks;
  };

  expect(looksFor(20_000)).toBe(looksFor(1));
});

it('does not go through all the rows for each key, where every row has keys of its own', () => {
  let looks = 0;
  const counting = { getPrototypeOf: () => (looks++, Object.prototype) };
  const rows = Array.from({ length: 500 }, (_, at) => new Proxy({ [`word${at}`]: at }, counting));
  const columns = rows.map((_, at) => ({ name: `word${at}` }));

  const result = resultFrom(Datum.ofTable({ count: 500, columns, rows }), rows, {}) as Value;

  expect(looks).toBeLessThan(20 * 500);
  expect(result.load()).toEqual(rows);
});

it('piles up no patches on a table with no rows, however many rounds add the same columns', async () => {
  let none: Value = tableWith('id', [1]);

  for (let round = 0; round < 100; round++) none = noRowsFrom(noRowsFrom(none, { as: 'a' }), { as: 'b' });

  expect((none as Datum).depth).toBe(8);
  expect((await tablesOf(none).next()).value).toMatchObject({
    columns: [{ name: 'id' }, { name: 'a' }, { name: 'b' }],
  });
});

it('piles up no patches on a row that is stood in for in every round', async () => {
  const column: Column = { name: 'id', type: { kind: 'int8' }, vector: { count: 1, data: new Uint8Array([7]) } };
  let row = Datum.ofTable({ count: 1, columns: [column] });

  for (let round = 0; round < 100; round++) row = inPlaceOf(new Rows().add(row), [{ id: 7, round }]);

  expect(row.depth).toBe(16);
  expect((await tablesOf(row).next()).value).toEqual({ count: 1, columns: [column, { name: 'round', values: [99] }] });
});

it('gives the rows of a step that sorts and repeats them the spelling of those they came from, in turn', async () => {
  const vector = { count: 3, data: new Uint8Array([1, 2, 1]) };
  const spelling = textVector(['01', '02', '001']);
  const input = Datum.ofTable({ count: 3, columns: [{ name: 'n', type: { kind: 'int8' }, vector, spelling }] });
  const rows = [2, 1, 1, 1].map((n) => ({ n }));

  const result = resultFrom(input, rows, {}, input.load()) as Value;

  const { columns } = (await tablesOf(result).next()).value as Table;
  expect(cellsOf(columns[0]?.spelling as Vector, { kind: 'text' })).toEqual(['02', '01', '001', '001']);
});
