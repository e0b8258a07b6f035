import type { Column, Table } from '@spillway/values';
import { isPlainObject, simplify } from '../plain.ts';
import { atRow, checkWellFormed } from '../problems.ts';
import { plainValue } from './plain-value.ts';

/**
 * The table with every column listed, each with a `vector` or plain `values`, and no `rows`. A row that is no object goes under
 * `value`. `before` is the number of rows in earlier tables, for errors.
 */
export function layOut(table: Table, path: string, before: number): Table {
  const { count, rows } = table;
  const columns = rows ? columnsOfRows(table, path, before) : table.columns;
  const plain = (column: Column): Column => {
    const given = column.values as readonly unknown[];
    let values: unknown[] | undefined;
    let at = 0;
    try {
      for (; at < count; at++) {
        const value = given[at];
        if (typeof value === 'string' || typeof value === 'number') continue;
        const made = plainValue(value) ?? null;
        if (made !== value) (values ??= rows ? (given as unknown[]) : [...given])[at] = made;
      }
    } catch (error) {
      throw atRow(error, path, before + at + 1, column.name);
    }
    return values ? { ...column, values } : column;
  };
  return { count, columns: columns.map((column) => (column.values ? plain(column) : column)) };
}

function columnsOfRows(table: Table, path: string, before: number): Column[] {
  const { count, rows = [] } = table;
  const names = table.columns.map(({ name }) => name);
  const positions = new Map(names.map((name, position) => [name, position]));
  const cells = names.map(() => new Array<unknown>(count));
  const add = (name: string): number => {
    checkWellFormed(name);
    positions.set(name, names.length);
    cells.push(new Array<unknown>(count));
    return names.push(name) - 1;
  };
  let hasBareRows = false;
  let at = 0;
  try {
    for (; at < count; at++) {
      const row = simplify(rows[at]);
      if (row === null) continue;
      const fields = isPlainObject(row) ? row : { value: row };
      hasBareRows ||= fields !== row;
      let expected = 0;
      for (const name in fields) {
        const position = names[expected] === name ? expected : (positions.get(name) ?? add(name));
        (cells[position] as unknown[])[at] = fields[name];
        expected = position + 1;
      }
    }
  } catch (error) {
    throw atRow(error, path, before + at + 1);
  }
  return names.map((name, position) => {
    const column = table.columns[position];
    if (column?.vector && !(hasBareRows && name === 'value')) return column;
    return { ...column, name, vector: undefined, spelling: undefined, values: cells[position] };
  });
}
