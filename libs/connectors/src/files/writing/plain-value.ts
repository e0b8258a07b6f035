import { setField } from '@spillway/values';
import { checkDepth, simplify, type Fields } from '../plain.ts';

/**
 * The value with `simplify` applied at every depth. Parts that need no change are shared. It keeps undefined and arrays of floats,
 * which writers know, unless it `isStrict`.
 */
export function plainValue(given: unknown, isStrict = false, depth = 0): unknown {
  if (typeof given === 'string' || typeof given === 'number' || given instanceof Date) return given;
  if (!isStrict && (given === undefined || given instanceof Float32Array || given instanceof Float64Array))
    return given;
  checkDepth(depth);
  const value = simplify(given);
  if (typeof value !== 'object' || value === null || value instanceof Date || value instanceof Uint8Array) return value;
  if (value instanceof Map) return new Map(plainValue([...value], isStrict, depth - 1) as [unknown, unknown][]);
  if (Array.isArray(value)) {
    let items: unknown[] | undefined;
    for (let at = 0; at < value.length; at++) {
      const item: unknown = value[at];
      if (typeof item === 'number') continue;
      const made = plainValue(item, isStrict, depth + 1);
      if (made !== item) (items ??= [...(value as unknown[])])[at] = made;
    }
    return items ?? value;
  }
  let fields: Fields | undefined = Object.getPrototypeOf(value) === null ? { ...value } : undefined;
  for (const key in value) {
    const field = (value as Fields)[key];
    const made = plainValue(field, isStrict, depth + 1);
    if (!Object.is(made, field)) setField((fields ??= { ...value }), key, made);
  }
  return fields ?? value;
}
