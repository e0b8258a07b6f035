import { isAscii } from 'node:buffer';
import { isSafeNumber } from 'lossless-json';
import { fineIsoDate } from '../spelling/iso-date.ts';
import { narrow, numberFrom } from '../spelling/numbers.ts';
import { parseJson } from '../spelling/parse-json.ts';
import { getAll, objectGetter, type Getter } from './objects.ts';
import { childTypesOf, widthOf, type DataType } from './types.ts';
import type { Vector } from './vector.ts';

const dayMs = 86_400_000;

/**
 * The cells as the values that handlers get, which share nothing with the vector. With `isFine`, timestamps are text.
 * Throws a `RangeError` for a time that a `Date` cannot hold.
 */
export function cellsOf(vector: Vector, type: DataType, isFine = false): unknown[] {
  return getAll(cellGetter(vector, type, isFine), 0, vector.count);
}

/** As `cellsOf`, a cell at a time. Each call makes a new value. */
export function cellGetter(vector: Vector, type: DataType, isFine = false): Getter {
  const { count, nulls } = vector;
  if (count === 0) return () => null;
  const get = getterOf(vector, type, isFine);
  return nulls ? (at) => (nulls[at] ? null : get(at)) : get;
}

function getterOf(vector: Vector, type: DataType, isFine: boolean): Getter {
  const { data } = vector;
  if (data && !vector.offsets)
    return fixedGetter(new DataView(data.buffer, data.byteOffset, data.length), type, isFine);
  const offsets = vector.offsets as Uint32Array;
  const floats = type.kind === 'list' && floatsIn(vector.children?.[0] as Vector, type.item);
  if (floats) {
    const isWide = type.item.kind === 'float64';
    return (at) => numbersBetween(floats, isWide, offsets[at] as number, offsets[at + 1] as number);
  }
  const children = childTypesOf(type).map((child, at) => cellGetter(vector.children?.[at] as Vector, child, isFine));
  const [item, mapped] = children as [Getter, Getter];
  switch (type.kind) {
    case 'struct':
      return objectGetter(
        type.fields.map(({ name }) => name),
        children,
      );
    case 'list':
      return (at) => getAll(item, offsets[at] as number, offsets[at + 1] as number);
    case 'map': {
      const entry = (at: number): [unknown, unknown] => [item(at), mapped(at)];
      return (at) => new Map(getAll(entry, offsets[at] as number, offsets[at + 1] as number));
    }
    case 'bytes':
      return (at) => new Uint8Array((data as Uint8Array).subarray(offsets[at], offsets[at + 1]));
    default: {
      const text = textGetter(data as Uint8Array, offsets);
      return type.kind === 'json'
        ? (at) => smallIntegerAt(data as Uint8Array, offsets, at) ?? parseJson(text(at))
        : text;
    }
  }
}

/** Undefined unless the vector is of floats, none of them null. */
function floatsIn({ data, nulls }: Vector, { kind }: DataType): DataView | undefined {
  if (!data || nulls?.includes(1) || (kind !== 'float32' && kind !== 'float64')) return undefined;
  return new DataView(data.buffer, data.byteOffset, data.length);
}

/** The array holds its numbers unboxed, as those that `cellsOf` fills do not. */
function numbersBetween(floats: DataView, isWide: boolean, from: number, to: number): number[] {
  const numbers = new Array<number>(to - from);
  for (let at = from; at < to; at++)
    numbers[at - from] = isWide ? floats.getFloat64(at * 8, true) : floats.getFloat32(at * 4, true);
  return numbers;
}

const [minus, zero] = ['-'.charCodeAt(0), '0'.charCodeAt(0)];

/** The commonest cell of a JSON file, read with no parser. Undefined for any other. */
function smallIntegerAt(data: Uint8Array, offsets: Uint32Array, at: number): number | undefined {
  const end = offsets[at + 1] as number;
  const isNegative = data[offsets[at] as number] === minus;
  const start = (offsets[at] as number) + (isNegative ? 1 : 0);
  if (end <= start || end - start > 15) return undefined;
  let integer = 0;
  for (let place = start; place < end; place++) {
    const digit = (data[place] as number) - zero;
    if (digit < 0 || digit > 9) return undefined;
    integer = integer * 10 + digit;
  }
  return isNegative ? -integer : integer;
}

function textGetter(data: Uint8Array, offsets: Uint32Array): (at: number) => string {
  const bytes = Buffer.from(data.buffer, data.byteOffset, data.length);
  if (!isAscii(bytes)) return (at) => bytes.toString('utf8', offsets[at], offsets[at + 1]);
  // One call out of JavaScript, in place of one for each cell.
  const all = bytes.toString('latin1');
  return (at) => all.slice(offsets[at], offsets[at + 1]);
}

function fixedGetter(view: DataView, type: DataType, isFine: boolean): Getter {
  switch (type.kind) {
    case 'boolean':
      return (at) => view.getUint8(at) !== 0;
    case 'int8':
      return (at) => view.getInt8(at);
    case 'int16':
      return (at) => view.getInt16(at * 2, true);
    case 'int32':
      return (at) => view.getInt32(at * 4, true);
    case 'int64':
      return (at) => int64At(view, at * 8);
    case 'uint8':
      return (at) => view.getUint8(at);
    case 'uint16':
      return (at) => view.getUint16(at * 2, true);
    case 'uint32':
      return (at) => view.getUint32(at * 4, true);
    case 'uint64':
      return (at) => narrow(view.getBigUint64(at * 8, true));
    case 'float32':
      return (at) => view.getFloat32(at * 4, true);
    case 'float64':
      return (at) => view.getFloat64(at * 8, true);
    case 'decimal':
      return (at) => decimalFrom(numeralAt(view, type, at));
    case 'date':
      return (at) => dateAt(view.getInt32(at * 4, true) * dayMs);
    case 'timestamp':
      return timestampGetter(view, type.unit === 'micros' ? 6 : 9, isFine);
    case 'time':
      return (at) => clockText(view.getBigInt64(at * 8, true), 6);
    case 'timeInNanos':
      return (at) => clockText(view.getBigInt64(at * 8, true), 9);
    case 'timeWithZone':
      return (at) => zonedClockText(view.getBigUint64(at * 8, true));
    case 'uuid':
      return (at) => uuidText(int128At(view, at * 16));
    default:
      return (at) => ({
        months: view.getInt32(at * 16, true),
        days: view.getInt32(at * 16 + 4, true),
        micros: int64At(view, at * 16 + 8),
      });
  }
}

function int64At(view: DataView, offset: number): number | bigint {
  const low = view.getInt32(offset, true);
  const high = view.getInt32(offset + 4, true);
  // Returning `low` itself keeps small integers off the heap.
  if (high === low >> 31) return low;
  const number = high * 2 ** 32 + (low >>> 0);
  return Number.isSafeInteger(number) ? number : view.getBigInt64(offset, true);
}

function int128At(view: DataView, offset: number): bigint {
  return (view.getBigInt64(offset + 8, true) << 64n) + view.getBigUint64(offset, true);
}

/** A decimal cell with all the digits of its scale, such as `10.00`. */
export function numeralAt(view: DataView, type: DataType & { kind: 'decimal' }, at: number): string {
  const width = widthOf(type) as number;
  const offset = at * width;
  const small = width === 2 ? view.getInt16(offset, true) : view.getInt32(offset, true);
  const units = width < 8 ? small : width === 8 ? int64At(view, offset) : int128At(view, offset);
  const digits = String(units < 0 ? -units : units).padStart(type.scale + 1, '0');
  const point = digits.length - type.scale;
  return `${units < 0 ? '-' : ''}${digits.slice(0, point)}${type.scale > 0 ? '.' : ''}${digits.slice(point)}`;
}

/** Text, where a number would lose digits. */
export function decimalFrom(numeral: string): unknown {
  return numeral.length <= 15 || /^-?\d+(\.0+)?$/.test(numeral) || isSafeNumber(numeral)
    ? numberFrom(numeral)
    : numeral;
}

function dateAt(ms: number): Date {
  if (Math.abs(ms) > 8.64e15) throw new RangeError('a date is infinite, or beyond what a Date holds');
  return new Date(ms);
}

/** DuckDB's infinity, and with a minus its negative infinity. */
const infiniteTicks = 2n ** 63n - 1n;

function timestampGetter(view: DataView, digits: number, isFine: boolean): Getter {
  const perSecond = 10n ** BigInt(digits);
  const perMs = 10 ** (digits - 3);
  return (at) => {
    const near = view.getInt32(at * 8 + 4, true) * 2 ** 32 + view.getUint32(at * 8, true);
    if (!isFine && Math.abs(near) <= Number.MAX_SAFE_INTEGER) return new Date(Math.floor(near / perMs));
    const ticks = view.getBigInt64(at * 8, true);
    const fraction = ((ticks % perSecond) + perSecond) % perSecond;
    const isInfinite = ticks === infiniteTicks || ticks === -infiniteTicks;
    const ms = isInfinite ? Infinity : Number((ticks - fraction) / perSecond) * 1000;
    if (isFine) return fineIsoDate(dateAt(ms), String(fraction).padStart(digits, '0'));
    return dateAt(ms + Math.floor(Number(fraction) / perMs));
  };
}

function partsOfClock(seconds: number): string[] {
  return [seconds / 3600, (seconds / 60) % 60, seconds % 60].map((part) => String(Math.floor(part)).padStart(2, '0'));
}

function clockText(ticks: bigint, digits: number): string {
  const perSecond = 10n ** BigInt(digits);
  const fraction = `.${String(ticks % perSecond).padStart(digits, '0')}`.replace(/\.?0*$/, '');
  return partsOfClock(Number(ticks / perSecond)).join(':') + fraction;
}

/** 40 bits of microseconds, then 24 of how far the offset is below the largest, which is 15:59:59. */
function zonedClockText(bits: bigint): string {
  const offset = 57_599 - Number(bits & 0xff_ffffn);
  const zone = partsOfClock(Math.abs(offset)).join(':');
  return `${clockText(bits >> 24n, 6)}${offset < 0 ? '-' : '+'}${zone.replace(/(:00)+$/, '')}`;
}

/** Its top bit is stored flipped, so that the integers sort as the texts do. */
function uuidText(bits: bigint): string {
  const hex = (bits + 2n ** 127n).toString(16).padStart(32, '0');
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}
