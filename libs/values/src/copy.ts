import { PipelineError } from '@spillway/base';
import { copyFields } from './copy-fields.ts';

/** Deeper values are refused, which also catches cycles without tracking what has been seen. */
export const maxDepth = 200;

/** Those that the codec knows. */
const viewTypes: readonly (new (buffer: ArrayBuffer) => ArrayBufferView)[] = [
  ...[Uint8Array, Uint8ClampedArray, Uint16Array, Uint32Array, BigUint64Array],
  ...[Int8Array, Int16Array, Int32Array, BigInt64Array],
  ...[Float32Array, Float64Array, DataView],
];

class Refusal extends Error {
  /** From the refused value outward. */
  readonly steps: string[] = [];
}

/**
 * A copy that shares nothing mutable with `value`, and is what another process would decode.
 * Throws a `schema` error that names the place, starting from `name[index]`, if something in it cannot be carried.
 */
export function copy<T>(value: T, name = 'value', index?: number): T {
  if (typeof value === 'string' || typeof value === 'number') return value;
  try {
    return copyAt(value, 0) as T;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (index !== undefined) error.steps.push(`[${index}]`);
    const place = name + error.steps.reverse().slice(0, 12).join('') + (error.steps.length > 12 ? '…' : '');
    throw new PipelineError(
      `${place} ${error.message}, so it cannot be stored or sent to another worker. ` +
        'Use plain data: objects, arrays, text, numbers, Date, BigInt, Map, Set and typed arrays.',
      { kind: 'schema', code: 'NOT_CARRIABLE' },
    );
  }
}

/** Sets an own property, also one named `__proto__`. */
export function setField(target: Record<string, unknown>, key: string, value: unknown): void {
  if (key !== '__proto__') target[key] = value;
  else Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
}

/** A shallow copy of `row`, with one field set. */
export function withField(row: unknown, key: string, value: unknown): Record<string, unknown> {
  const result: Record<string, unknown> = {};
  // Faster than a spread followed by a new field, which makes V8 build the object twice.
  if (typeof row === 'object') for (const name in row) setField(result, name, (row as Record<string, unknown>)[name]);
  setField(result, key, value);
  return result;
}

function copyAt(value: unknown, depth: number): unknown {
  if (typeof value !== 'object') {
    if (typeof value === 'function' || typeof value === 'symbol') throw new Refusal(`is a ${typeof value}`);
    return value;
  }
  if (value === null) return null;
  if (depth > maxDepth) throw new Refusal(`contains itself, or is nested more than ${maxDepth} deep`);
  if (Array.isArray(value)) return copyArray(value, depth + 1);
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype ? copyFields(value, copyField, depth + 1) : copyInstance(value, depth + 1);
}

/** It is a loop of its own, so that V8 need not box the numbers of an embedding. */
export function areNumbers(items: readonly unknown[]): boolean {
  for (let at = 0; at < items.length; at++) if (typeof items[at] !== 'number') return false;
  return true;
}

function copyArray(items: readonly unknown[], depth: number): unknown[] {
  if (typeof items[0] === 'number' && areNumbers(items)) return [...items];
  const result = [...items];
  let index = 0;
  try {
    for (; index < result.length; index++) result[index] = copyAt(result[index], depth);
  } catch (error) {
    if (error instanceof Refusal) error.steps.push(`[${index}]`);
    throw error;
  }
  return result;
}

function copyField(field: unknown, key: string, depth: number): unknown {
  try {
    return copyAt(field, depth);
  } catch (error) {
    if (error instanceof Refusal) error.steps.push(`.${key}`);
    throw error;
  }
}

function copyInstance(value: object, depth: number): unknown {
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof Map) return new Map(copyArray([...value], depth) as [unknown, unknown][]);
  if (value instanceof Set) return new Set(copyArray([...value], depth));
  if (Buffer.isBuffer(value)) return Buffer.from(value);
  if (ArrayBuffer.isView(value)) return copyView(value);
  if (value instanceof ArrayBuffer) return new Uint8Array(value).slice().buffer;
  if (value instanceof RegExp) return new RegExp(value);
  // An object with no prototype, or a plain one from another realm.
  const prototype = Object.getPrototypeOf(value) as { constructor?: { name?: string } } | null;
  if (prototype === null || Object.getPrototypeOf(prototype) === null)
    return copyFields({ ...value }, copyField, depth);
  throw new Refusal(`is an instance of ${prototype.constructor?.name || 'a class'}`);
}

/** Gives the built-in type, since the codec knows neither a subclass nor the types of another realm. */
function copyView(view: ArrayBufferView): ArrayBufferView {
  const kind = (view as Uint8Array)[Symbol.toStringTag];
  const View = viewTypes.find(({ name }) => name === kind);
  if (!View) throw new Refusal(`is a ${kind}`);
  return new View(new Uint8Array(view.buffer, view.byteOffset, view.byteLength).slice().buffer);
}
