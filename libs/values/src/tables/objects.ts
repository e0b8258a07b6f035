import { compile } from '@spillway/base';
import { LRUCache } from 'lru-cache';
import { setField } from '../copy.ts';

export type Row = Record<string, unknown>;
/** Gives the value at a place. */
export type Getter<T = unknown> = (at: number) => T;
type Maker = (getters: readonly Getter[]) => Getter<Row>;

const makers = new LRUCache<string, Maker>({ max: 256 });

/** Makes an object at each call, with a field from each getter. */
export function objectGetter(names: readonly string[], getters: readonly Getter[]): Getter<Row> {
  const key = JSON.stringify(names);
  let make = makers.get(key);
  if (!make) makers.set(key, (make = makerFor(names)));
  return make(getters);
}

/** An object for each of `count` places in the columns. */
export function objectsFrom(names: readonly string[], columns: readonly (readonly unknown[])[], count: number): Row[] {
  return getAll(objectGetter(names, columns.map(itemGetter)), 0, count);
}

export function itemGetter(items: readonly unknown[]): Getter {
  return (at) => items[at];
}

export function getAll<T>(get: Getter<T>, from: number, to: number): T[] {
  const values = new Array<T>(to - from);
  for (let at = from; at < to; at++) values[at - from] = get(at);
  return values;
}

/** Objects from one literal are several times as fast to make as those whose fields are set by name. */
function makerFor(names: readonly string[]): Maker {
  // A plain `__proto__` in a literal would set the prototype.
  const keys = names.map((name) => (name === '__proto__' ? '["__proto__"]' : JSON.stringify(name)));
  const literal = `{ ${keys.map((key, place) => `${key}: get${place}(at)`).join()} }`;
  const body = `const [${keys.map((_, place) => `get${place}`).join()}] = getters; return (at) => (${literal});`;
  const byName: Maker = (getters) => (at) => {
    const row: Row = {};
    names.forEach((name, place) => setField(row, name, getters[place]?.(at)));
    return row;
  };
  return (compile(['getters'], body) as Maker | undefined) ?? byName;
}

/** Whether the value is a plain object, and so has columns. */
export function isRow(value: unknown): value is Row {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** Undefined if `row` has no such column. */
export function fieldOf(row: unknown, name: string): unknown {
  return isRow(row) && Object.hasOwn(row, name) ? row[name] : undefined;
}
