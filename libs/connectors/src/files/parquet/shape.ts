import { checkDepth, simplify, type Fields } from '../plain.ts';
import { checkWellFormed } from '../problems.ts';

type Scalar = 'null' | 'boolean' | 'integer' | 'bigint' | 'double' | 'text' | 'date' | 'bytes' | 'json';

/** The narrowest Parquet type that holds every value seen. `json` holds whatever nothing else does. */
export type Shape =
  | Scalar
  | { readonly kind: 'list'; readonly item: Shape }
  | { readonly kind: 'map'; readonly key: Shape; readonly item: Shape }
  | { readonly kind: 'struct'; readonly fields: ReadonlyMap<string, Shape> };

/** A deep copy made of the values that `simplify` gives, which survive being spooled. */
export function plainCopy(given: unknown, depth = 0): unknown {
  checkDepth(depth);
  if (typeof given === 'string' || typeof given === 'number') return given;
  const value = simplify(given);
  if (typeof value !== 'object' || value === null || value instanceof Date || value instanceof Uint8Array) return value;
  const copy = (item: unknown): unknown => plainCopy(item, depth + 1);
  if (Array.isArray(value)) return [...(value as unknown[])].map(copy);
  if (value instanceof Map) return new Map(Array.from(value, ([key, item]) => [copy(key), copy(item)]));
  const fields: Fields = { ...value };
  for (const key in fields) fields[key] = copy(fields[key]);
  return fields;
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
  if (typeof value === 'string') {
    checkWellFormed(value);
    return 'text';
  }
  if (typeof value === 'boolean') return 'boolean';
  if (typeof value === 'bigint') return BigInt.asIntN(64, value) === value ? 'bigint' : 'json';
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? 'json' : 'date';
  return value instanceof Uint8Array ? 'bytes' : undefined;
}

/** Widens a shape to hold one more plain value. */
export function widen(shape: Shape, value: unknown): Shape {
  if (value === null || shape === 'json') return shape;
  const scalar = scalarOf(value);
  if (scalar) {
    if (shape === scalar || shape === 'null') return scalar;
    if (shape === 'integer' && (scalar === 'double' || scalar === 'bigint')) return scalar;
    return scalar === 'integer' && (shape === 'double' || shape === 'bigint') ? shape : 'json';
  }
  if (typeof shape === 'string' && shape !== 'null') return 'json';
  const known = shape === 'null' ? undefined : shape;

  if (Array.isArray(value)) {
    if (known && known.kind !== 'list') return 'json';
    const item = value.reduce<Shape>(widen, known?.item ?? 'null');
    return item === known?.item ? known : { kind: 'list', item };
  }
  if (value instanceof Map) {
    if ((known && known.kind !== 'map') || value.has(null)) return 'json';
    const key = [...value.keys()].reduce<Shape>(widen, known?.key ?? 'null');
    if (typeof key !== 'string' || key === 'json') return 'json';
    return { kind: 'map', key, item: [...value.values()].reduce<Shape>(widen, known?.item ?? 'null') };
  }
  if (known && known.kind !== 'struct') return 'json';
  const names = Object.keys(value as Fields);
  // Objects whose keys vary are dictionaries: a struct would give each one the keys of all the others.
  const fits = known
    ? names.length === known.fields.size && names.every((name) => known.fields.has(name))
    : names.length > 0 && unusableName(names) === undefined;
  if (!fits) return 'json';
  const fields = known?.fields ?? new Map<string, Shape>(names.map((name) => [name, 'null']));
  let widened: Map<string, Shape> | undefined;
  for (const [name, field] of fields) {
    const wider = widen(field, (value as Fields)[name]);
    if (wider !== field) (widened ??= new Map(fields)).set(name, wider);
  }
  return known && !widened ? known : { kind: 'struct', fields: widened ?? fields };
}
