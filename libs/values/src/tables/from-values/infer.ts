import type { Row } from '../objects.ts';
import type { DataType } from '../types.ts';

/** An `integer` is a safe one, which a float also holds. A `float32` is an item of a Float32Array. */
const scalarTypes = {
  null: { kind: 'text' },
  boolean: { kind: 'boolean' },
  integer: { kind: 'int64' },
  bigint: { kind: 'int64' },
  float32: { kind: 'float32' },
  double: { kind: 'float64' },
  text: { kind: 'text' },
  date: { kind: 'timestamp', unit: 'micros', isInstant: true },
  bytes: { kind: 'bytes' },
  json: { kind: 'json' },
} as const satisfies Record<string, DataType>;

type Scalar = keyof typeof scalarTypes;

/** What is known of the values seen so far, starting from `'null'`. `json` holds whatever nothing else does. */
export type Shape =
  | Scalar
  | { readonly kind: 'list'; readonly item: Shape }
  | { readonly kind: 'map'; readonly key: Shape; readonly item: Shape }
  | { readonly kind: 'struct'; readonly fields: ReadonlyMap<string, Shape> };

/** The narrowest type that holds every value seen. Where there were only nulls, it is text. */
export function typeOfShape(shape: Shape): DataType {
  if (typeof shape === 'string') return scalarTypes[shape];
  if (shape.kind === 'list') return { kind: 'list', item: typeOfShape(shape.item) };
  if (shape.kind === 'map') return { kind: 'map', key: typeOfShape(shape.key), item: typeOfShape(shape.item) };
  return { kind: 'struct', fields: Array.from(shape.fields, ([name, field]) => ({ name, type: typeOfShape(field) })) };
}

/** The first name that DuckDB would change: it ignores letter case, and has no empty names. */
export function unusableName(names: readonly string[]): string | undefined {
  const seen = new Set<string>();
  return names.find((name) => {
    const folded = name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
    return name === '' || name.includes('\0') || !name.isWellFormed() || seen.size === seen.add(folded).size;
  });
}

function scalarOf(value: unknown): Scalar | undefined {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? 'integer' : 'double';
  if (typeof value === 'string') return 'text';
  if (typeof value === 'boolean') return 'boolean';
  if (typeof value === 'bigint') return BigInt.asIntN(64, value) === value ? 'bigint' : 'json';
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? 'json' : 'date';
  return value instanceof Uint8Array ? 'bytes' : undefined;
}

function isNumber(shape: Shape): boolean {
  return shape === 'integer' || shape === 'double' || shape === 'float32';
}

function withScalar(shape: Shape, scalar: Scalar): Shape {
  if (shape === scalar || shape === 'null') return scalar;
  if (isNumber(shape) && isNumber(scalar)) return 'double';
  return (shape === 'integer' && scalar === 'bigint') || (shape === 'bigint' && scalar === 'integer')
    ? 'bigint'
    : 'json';
}

/** Widens a shape to hold all the values. See `widen`. */
export function widenAll(shape: Shape, values: readonly unknown[]): Shape {
  let wider = shape;
  for (let at = 0; at < values.length; at++) {
    const value = values[at];
    const isKnown = typeof value === 'number' ? wider === 'double' : typeof value === 'string' && wider === 'text';
    if (!isKnown) wider = widen(wider, value);
  }
  return wider;
}

/** Widens a shape to hold one more value, made of primitives, Dates, bytes, arrays (also of floats), Maps and plain objects. */
export function widen(shape: Shape, value: unknown): Shape {
  if (value === null || value === undefined || shape === 'json') return shape;
  const scalar = scalarOf(value);
  if (scalar) return withScalar(shape, scalar);
  if (typeof shape === 'string' && shape !== 'null') return 'json';
  const known = shape === 'null' ? undefined : shape;

  if (Array.isArray(value) || value instanceof Float32Array || value instanceof Float64Array) {
    if (known && known.kind !== 'list') return 'json';
    const before = known?.item ?? 'null';
    const float = value instanceof Float32Array ? 'float32' : 'double';
    const item = Array.isArray(value) ? widenAll(before, value) : withScalar(before, float);
    return item === known?.item ? known : { kind: 'list', item };
  }
  if (value instanceof Map) {
    if ((known && known.kind !== 'map') || value.has(null) || value.has(undefined)) return 'json';
    const key = widenAll(known?.key ?? 'null', [...value.keys()]);
    if (typeof key !== 'string' || key === 'json') return 'json';
    return { kind: 'map', key, item: widenAll(known?.item ?? 'null', [...value.values()]) };
  }
  if (known && known.kind !== 'struct') return 'json';
  const names = Object.keys(value);
  // Objects whose keys vary are dictionaries: a struct would give each one the keys of all the others.
  const fits = known
    ? names.length === known.fields.size && names.every((name) => known.fields.has(name))
    : names.length > 0 && unusableName(names) === undefined;
  if (!fits) return 'json';
  const fields = known?.fields ?? new Map<string, Shape>(names.map((name) => [name, 'null']));
  let widened: Map<string, Shape> | undefined;
  for (const [name, field] of fields) {
    const wider = widen(field, (value as Row)[name]);
    if (wider !== field) (widened ??= new Map(fields)).set(name, wider);
  }
  return known && !widened ? known : { kind: 'struct', fields: widened ?? fields };
}
