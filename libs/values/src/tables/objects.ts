import { compile } from '@spillway/base';
import { LRUCache } from 'lru-cache';
import { setField } from '../copy.ts';

export type Row = Record<string, unknown>;
type Columns = readonly (readonly unknown[])[];
type Maker = (columns: Columns, count: number) => Row[];

const makers = new LRUCache<string, Maker>({ max: 256 });

/** An object for each of `count` places in the columns. */
export function objectsFrom(names: readonly string[], columns: Columns, count: number): Row[] {
  const key = JSON.stringify(names);
  let make = makers.get(key);
  if (!make) makers.set(key, (make = makerFor(names)));
  return make(columns, count);
}

/** Objects from one literal are several times as fast to make as those whose fields are set by name. */
function makerFor(names: readonly string[]): Maker {
  // A plain `__proto__` in a literal would set the prototype.
  const keys = names.map((name) => (name === '__proto__' ? '["__proto__"]' : JSON.stringify(name)));
  const literal = `{ ${keys.map((key, place) => `${key}: columns[${place}][at]`).join()} }`;
  const body = `const rows = new Array(count); for (let at = 0; at < count; at++) rows[at] = ${literal}; return rows;`;
  const byName: Maker = (columns, count) =>
    Array.from({ length: count }, (_, at) => {
      const row: Row = {};
      names.forEach((name, place) => setField(row, name, columns[place]?.[at]));
      return row;
    });
  return (compile(['columns', 'count'], body) as Maker | undefined) ?? byName;
}

/** Whether the value is a plain object, and so has columns. */
export function isRow(value: unknown): value is Row {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** Undefined if `row` has no such column. */
export function fieldOf(row: unknown, name: string): unknown {
  return isRow(row) && Object.hasOwn(row, name) ? row[name] : undefined;
}
