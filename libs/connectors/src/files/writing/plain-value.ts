import { setField } from '@spillway/values';
import { checkDepth, simplify, type Fields } from '../plain.ts';

/** The value with `simplify` applied at every depth, but arrays of floats are kept. Parts that need no change are shared. */
export function plainValue(given: unknown, depth = 0): unknown {
  if (typeof given === 'string' || typeof given === 'number' || given === undefined) return given;
  if (given instanceof Date || given instanceof Float32Array || given instanceof Float64Array) return given;
  checkDepth(depth);
  const value = simplify(given);
  if (typeof value !== 'object' || value === null || value instanceof Date || value instanceof Uint8Array) return value;
  if (value instanceof Map) return new Map(plainValue([...value], depth - 1) as [unknown, unknown][]);
  if (Array.isArray(value)) {
    let items: unknown[] | undefined;
    for (let at = 0; at < value.length; at++) {
      const item: unknown = value[at];
      if (typeof item === 'number') continue;
      const made = plainValue(item, depth + 1);
      if (made !== item) (items ??= [...(value as unknown[])])[at] = made;
    }
    return items ?? value;
  }
  let fields: Fields | undefined = Object.getPrototypeOf(value) === null ? { ...value } : undefined;
  for (const key in value) {
    const field = (value as Fields)[key];
    const made = plainValue(field, depth + 1);
    if (!Object.is(made, field)) setField((fields ??= { ...value }), key, made);
  }
  return fields ?? value;
}
