import { toJson } from '../../files/json/to-json.ts';
import { checkDepth, simplify } from '../../files/plain.ts';
import { UnwritableValue } from '../../files/problems.ts';
import type { PostgresType } from './catalog.ts';
import type { Cell } from './database.ts';
import { badValue, Refusal } from './failure.ts';
import { writeDay, writeTime } from './times.ts';

const textOid = 25;

/** `value` as Postgres spells it for `type`, or for whatever type a query gives it. Throws a Refusal that starts with `what`. */
export function cellOf(what: string, value: unknown, type?: PostgresType): Cell {
  try {
    return spell(value, type, 0);
  } catch (error) {
    throw named(what, error);
  }
}

function named(what: string, error: unknown): unknown {
  if (error instanceof UnwritableValue) return badValue(`${what}: ${error.message}`);
  return error instanceof Refusal ? badValue(`${what} ${error.message}`) : error;
}

function spell(given: unknown, type: PostgresType | undefined, depth: number): Cell {
  if (given === null || given === undefined) return null;
  const name = type?.name;
  if (name === 'json' || name === 'jsonb') return toJson(given);
  const value = simplify(given);
  if (typeof value === 'number') return Object.is(value, -0) ? '-0' : String(value);
  if (typeof value === 'bigint' || typeof value === 'boolean') return String(value);
  if (typeof value === 'string' && name === 'bytea') return spell(Buffer.from(wellFormed(value)), type, depth);
  if (typeof value === 'string' || value instanceof Date) {
    const text = typeof value === 'string' ? storable(value) : undefined;
    if (name === 'date') return writeDay(value);
    return text === undefined || name === 'timestamp' || name === 'timestamptz' ? writeTime(value) : text;
  }
  if (value instanceof Uint8Array && (!type || name === 'bytea'))
    return `\\x${Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString('hex')}`;
  if (Array.isArray(value) && (!type || type.element)) return spellArray(value, type?.element, depth + 1);
  return value === null ? null : toJson(value);
}

function spellArray(items: readonly unknown[], element: PostgresType | undefined, depth: number): string {
  checkDepth(depth);
  const holdsLists = /^(jsonb?|vector|halfvec)$/.test(element?.name ?? '');
  const cells = Array.from(items, (item) => {
    if (Array.isArray(item) && !holdsLists) return spellArray(item, element, depth + 1);
    const cell = spell(item, element, depth);
    return cell === null ? 'NULL' : `"${cell.replace(/["\\]/g, '\\$&')}"`;
  });
  return `{${cells.join()}}`;
}

function wellFormed(text: string): string {
  if (text.isWellFormed()) return text;
  throw badValue('holds half a character, as slicing an emoji leaves. Call toWellFormed() on it.');
}

function storable(text: string): string {
  if (!text.includes('\0')) return wellFormed(text);
  throw badValue("holds a NUL character, which Postgres cannot store in text. Remove it: replaceAll('\\0', '').");
}

/** Throws a Refusal that starts with `what`, unless `value` is a list of numbers that are finite in 32 bits. */
export function numbersOf(what: string, value: unknown): ArrayLike<number> {
  const items = (
    Array.isArray(value) || (ArrayBuffer.isView(value) && 'length' in value) ? value : []
  ) as ArrayLike<unknown>;
  if (items.length === 0 || items.length > 16_000)
    throw badValue(`${what} is no vector. Give an array of 1 to 16,000 numbers.`);
  for (let at = 0; at < items.length; at++) {
    const item = items[at];
    if (typeof item !== 'number' || !Number.isFinite(Math.fround(item)))
      throw badValue(`${what} has no finite 32-bit number at index ${at}. A vector holds nothing else.`);
  }
  return items as ArrayLike<number>;
}

/** pgvector's binary form, since spelling the numbers of an embedding takes longer than all else. */
function vectorBytes(what: string, value: unknown): Buffer {
  const numbers = numbersOf(what, value);
  const bytes = Buffer.allocUnsafe(4 + 4 * numbers.length);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  view.setUint32(0, numbers.length << 16);
  for (let at = 0; at < numbers.length; at++) view.setFloat32(4 + 4 * at, numbers[at] as number);
  return bytes;
}

/** All the values of one column as one parameter, so that a batch of any size is one statement. */
export interface BoundColumn {
  readonly bytes: Buffer;
  /** The type of the parameter, whose items must still be cast to that of the column. */
  readonly sql: string;
}

export function bindColumn(what: string, values: readonly unknown[], type: PostgresType): BoundColumn {
  if (type.name !== 'vector' || values.some((value) => typeof value === 'string'))
    return {
      sql: 'text[]',
      bytes: binaryArray(
        textOid,
        values.map((value) => cellOf(what, value, type)),
      ),
    };
  const vectors = values.map((value) => (value === null || value === undefined ? null : vectorBytes(what, value)));
  return { sql: `${type.sql}[]`, bytes: binaryArray(type.oid, vectors) };
}

/** An array as `array_recv` reads it, in which nothing needs escaping. */
function binaryArray(elementOid: number, items: readonly (Cell | Buffer)[]): Buffer {
  let size = 20;
  for (const item of items) size += 4 + (item === null ? 0 : Buffer.byteLength(item));
  const bytes = Buffer.allocUnsafe(size);
  let at = 0;
  // One dimension, which may have nulls, and starts at 1.
  for (const word of [1, 1, elementOid, items.length, 1]) at = bytes.writeUInt32BE(word, at);
  for (const item of items) {
    const length = item === null ? -1 : typeof item === 'string' ? bytes.write(item, at + 4) : item.copy(bytes, at + 4);
    at = bytes.writeInt32BE(length, at) + Math.max(length, 0);
  }
  return bytes;
}
