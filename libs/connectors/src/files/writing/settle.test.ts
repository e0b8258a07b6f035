import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { nameOfType, tableOf, tableStream, textVector, vectorOf } from '@spillway/values';
import type { Column, DataType, Table } from '@spillway/values';
import { describe, expect, it, onTestFinished } from 'vitest';
import { cellsIn } from './column-survey.ts';
import { writeSettled } from './settle.ts';
import { Source, type Rows } from './source.ts';

const money: DataType = { kind: 'decimal', precision: 10, scale: 2 };
const double: DataType = { kind: 'float64' };

const read = (type: DataType, values: unknown[], more: Partial<Column> = {}): Table => ({
  count: values.length,
  columns: [{ name: 'a', type, vector: vectorOf(values, type, JSON.stringify), ...more }],
});
const made = (type: DataType | undefined, values: unknown[], more: Partial<Column> = {}): Table => ({
  count: values.length,
  columns: [{ name: 'a', type, values, ...more }],
});
const streamOf = (tables: () => Table[]): Rows =>
  tableStream(async function* () {
    yield* await Promise.resolve(tables());
  });

async function settle(rows: Rows, isText = false): Promise<{ heads: string[]; cells: unknown[]; spelled: number }> {
  const folder = mkdtempSync(join(tmpdir(), 'settle-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const result = { heads: [] as string[], cells: [] as unknown[], spelled: 0 };
  const draft = { path: 'out', file: join(folder, 'file'), scratch: join(folder, 'scratch') };
  await writeSettled(draft, new Source(rows, undefined), isText, async (columns, tables) => {
    const heads = columns.map(({ name, type }) => (type ? `${name} ${nameOfType(type)}` : name));
    Object.assign(result, { heads, cells: [], spelled: 0 });
    for await (const table of tables) {
      result.cells.push(...cellsIn(table.columns[0] as Column));
      if (table.columns[0]?.spelling) result.spelled++;
    }
  });
  return result;
}

describe('the columns of an output', () => {
  const declared = { isDeclared: true };

  it.each<[string, Table[], string]>([
    ['changed cells fit', [read(money, [10]), made(money, [10.5]), made(undefined, [1])], 'decimal(10,2)'],
    ['one changed cell does not fit', [read(money, [10]), made(undefined, [0.125])], 'float64'],
    ['only a table with no rows states it', [read(money, []), made(undefined, [1])], 'decimal(10,2)'],
    ['tables disagree', [read(money, [10]), read(double, [2])], 'int64'],
    ['one is declared', [made(money, [1], declared), read(double, [0.125])], 'decimal(10,2)'],
    ['a handler changed a declared column', [read(money, [1], declared), made(money, [0.125])], 'float64'],
    ['every cell is null', [read(double, [null]), made(undefined, [null])], 'float64'],
  ])('have one type, in any order of tables, if %s', async (_, tables, type) => {
    for (const order of [tables, tables.toReversed()]) {
      const { heads, cells } = await settle(streamOf(() => order));
      expect(heads).toEqual([`a ${type}`]);
      expect(cells).toEqual(order.flatMap((table) => cellsIn(table.columns[0] as Column)));
    }
  });

  it('come in the order of their first appearance', async () => {
    const first: Table = { count: 1, columns: [{ name: 'name' }, { name: '2023' }], rows: [{ name: 'x', 2023: 1 }] };
    const rows = streamOf(() => [first, tableOf([{ 7: true }, 'bare'])]);
    expect((await settle(rows)).heads).toEqual(['name text', '2023 int64', '7 boolean', 'value text']);
  });

  it('are settled by the last row of a stream that can be read only once', async () => {
    const rows = Array.from({ length: 5000 }, (_, at) => (at < 4999 ? { a: at } : { a: 0.5, b: 'x' }));
    const { heads, cells } = await settle(rows.values());
    expect(heads).toEqual(['a float64', 'b text']);
    expect(cells).toEqual(rows.map(({ a }) => a));
  });

  it('keep odd values of such a stream as they were', async () => {
    const odd = [2n ** 70n, -0, new Date(0), Float32Array.of(0.5), new Map([[1, '\ufeff']]), { ['__proto__']: 1 }];
    const cells = [...odd, ...new Array<null>(3000).fill(null)];
    const rows = [...cells.map((a) => ({ a })), { b: 1 }];
    expect((await settle(rows.values())).cells).toEqual([...cells, null]);
  });

  it('use a spelling only if every table that has cells has one', async () => {
    const spelled = read(double, [1], { spelling: textVector(['1.0']) });
    const beside = (other: Table): Rows => streamOf(() => [spelled, other]);
    expect((await settle(beside(made(undefined, [null])), true)).spelled).toBe(1);
    expect((await settle(beside(made(double, [2])), true)).spelled).toBe(0);
  });

  it('refuse a cell that overflows its declared type, and name its row', async () => {
    const rows = streamOf(() => [made(undefined, [1, 1e9]), made(money, [1], declared)]);
    await expect(settle(rows)).rejects.toThrow('out, row 2, column "a": 1000000000 does not fit decimal(10,2).');
  });

  it('refuse a source that gives other columns each time it is read', async () => {
    let reads = 0;
    const rows = streamOf(() => [tableOf([{ a: 1 }]), tableOf([{ [`b${reads++}`]: 1 }])]);
    await expect(settle(rows)).rejects.toThrow('the rows changed while they were being written');
  });
});
