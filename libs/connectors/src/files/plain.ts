import { UnwritableValue } from './problems.ts';

export type Fields = Record<string, unknown>;

const maxDepth = 200;

export function isPlainObject(value: unknown): value is Fields {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

export function checkDepth(depth: number): void {
  if (depth <= maxDepth) return;
  throw new UnwritableValue(`A value contains itself, or is nested over ${maxDepth} deep. Flatten it before writing.`);
}

/**
 * Reduces the top level of a value to what every writer knows: a primitive, null, a plain object, an array,
 * a Date, a Map or a Uint8Array. Throws for what has no data to write.
 */
export function simplify(value: unknown): unknown {
  if (typeof value === 'function' || typeof value === 'symbol') throw notData(typeof value);
  if (typeof value !== 'object' || value === null) return value ?? null;
  if (Array.isArray(value) || value instanceof Date || value instanceof Map || value instanceof Uint8Array)
    return value;
  if ('toJSON' in value && typeof value.toJSON === 'function') {
    const stated = (value as { toJSON(): unknown }).toJSON();
    if (stated !== value) return simplify(stated);
  }
  if (isPlainObject(value)) return value;
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  if (value instanceof DataView) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  if (value instanceof RegExp) return String(value);
  if (value instanceof String || value instanceof Number || value instanceof Boolean) return value.valueOf();
  if (value instanceof Error)
    return { ...(value as object), name: value.name, message: value.message, ...causeOf(value) };
  if (Symbol.iterator in value) return Array.from(value as Iterable<unknown>);
  if (Symbol.asyncIterator in value) throw notData('stream');
  if (Symbol.toStringTag in value && Object.keys(value).length === 0) throw notData(String(value[Symbol.toStringTag]));
  return { ...value };
}

function causeOf({ cause }: Error): Fields {
  return cause === undefined ? {} : { cause };
}

function notData(kind: string): UnwritableValue {
  return new UnwritableValue(`A ${kind} is not data, and cannot be written. Remove it, or replace it with its value.`);
}

/**
 * Makes rows with these keys, all null. Copies of one object share a hidden class, and a key
 * named `__proto__` is already their own when it is assigned.
 */
export function rowMaker(names: readonly string[]): () => Fields {
  const template = Object.fromEntries(names.map((name) => [name, null]));
  return () => ({ ...template });
}
