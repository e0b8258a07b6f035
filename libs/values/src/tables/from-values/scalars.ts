// How a value becomes a cell of fixed width: the inverse of cells.ts.
import { isSafeNumber } from 'lossless-json';
import { fineFractionOf, isoDate, readIso } from '../../spelling/iso-date.ts';
import { isRow } from '../objects.ts';
import { widthOf, type DataType } from '../types.ts';

/** Gives the number that the cell stores, or undefined if the value does not fit. */
export type Converter = (value: unknown) => number | bigint | undefined;

const dayMs = 86_400_000;

/** For a type of fixed width. See `fitCheck` for what `isDeclared` allows. */
export function converterOf(type: DataType, isDeclared: boolean): Converter {
  switch (type.kind) {
    case 'boolean':
      return (value) => (typeof value === 'boolean' ? Number(value) : undefined);
    case 'float32':
    case 'float64':
      return floatConverter(type.kind === 'float32' ? Math.fround : Number, isDeclared);
    case 'decimal':
      return decimalConverter(type.precision, type.scale, isDeclared);
    case 'date':
      return (value) => {
        const date = isDeclared && typeof value === 'string' && !fineFractionOf(value) ? readIso(value) : value;
        return date instanceof Date && date.getTime() % dayMs === 0 ? date.getTime() / dayMs : undefined;
      };
    case 'timestamp':
      return timestampConverter(type.unit === 'micros' ? 6 : 9, isDeclared);
    case 'time':
    case 'timeInNanos':
    case 'timeWithZone':
      return clockConverter(type.kind === 'timeInNanos' ? 9 : 6, type.kind === 'timeWithZone', isDeclared);
    case 'uuid':
      return (value) =>
        typeof value === 'string' && uuid.test(isDeclared ? value.toLowerCase() : value)
          ? BigInt(`0x${value.replaceAll('-', '')}`) - 2n ** 127n
          : undefined;
    case 'interval':
      return intervalBits;
    default:
      return integerConverter((widthOf(type) as number) * 8, type.kind.startsWith('int'), isDeclared);
  }
}

const uuid = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
const numeral = /^([-+]?)(\d+)(?:\.(\d+))?(?:e([-+]?\d{1,3}))?$/i;

function integerConverter(bits: number, isSigned: boolean, isDeclared = false): Converter {
  const [least, end] = isSigned ? [-(2 ** (bits - 1)), 2 ** (bits - 1)] : [0, 2 ** bits];
  return (value) => {
    const isWhole = Number.isSafeInteger(value) || typeof value === 'bigint' || (isDeclared && Number.isInteger(value));
    return isWhole && (value as number) >= least && (value as number) < end ? (value as number | bigint) : undefined;
  };
}

const [uint31, int64] = [integerConverter(31, false), integerConverter(64, true)];

/** Parquet has no negative intervals, and keeps 32 bits of whole milliseconds. */
function intervalBits(value: unknown): bigint | undefined {
  if (!isRow(value) || Object.keys(value).length !== 3 || int64(value.micros) === undefined) return undefined;
  const [months, days, ms] = [uint31(value.months), uint31(value.days), Number(value.micros) / 1000];
  if (months === undefined || days === undefined || ms !== ms >>> 0) return undefined;
  return (BigInt(ms * 1000) << 64n) + (BigInt(days) << 32n) + BigInt(months);
}

function floatConverter(round: (number: number) => number, isDeclared: boolean): Converter {
  return (value) => {
    if (typeof value === 'number') {
      const rounded = round(value);
      return Object.is(rounded, value) || (isDeclared && Number.isFinite(rounded)) ? rounded : undefined;
    }
    // A long decimal reaches a handler as text.
    if (typeof value !== 'bigint' && !(isDeclared && typeof value === 'string' && numeral.test(value)))
      return undefined;
    const rounded = round(Number(value));
    const fits = isDeclared ? Number.isFinite(rounded) : Number.isSafeInteger(rounded) && BigInt(rounded) === value;
    return fits ? rounded : undefined;
  };
}

/** It rounds the digits that a number prints as, and halves away from zero, so 1.005 becomes 1.01. */
function decimalConverter(precision: number, scale: number, isDeclared: boolean): Converter {
  const factor = Number(`1e${scale}`);
  const end = 10n ** BigInt(precision);
  // Beyond these, arithmetic on numbers is not exact.
  const quickEnd = scale > 22 ? 0 : Number(`1e${Math.min(precision, 15)}`);
  return (value) => {
    if (typeof value === 'number') {
      const units = Math.round(value * factor);
      if (Math.abs(units) < quickEnd && units / factor === value) return units;
    } else if (typeof value !== 'bigint' && typeof value !== 'string') return undefined;
    const [, sign, whole, fraction = '', exponent] = numeral.exec(String(value)) ?? [];
    if (whole === undefined) return undefined;
    // Text that a number could hold was not read from a decimal.
    if (typeof value === 'string' && !isDeclared && (exponent || fraction.length !== scale || isSafeNumber(value)))
      return undefined;
    const shift = scale - fraction.length + Number(exponent ?? 0);
    const [digits, power] = [BigInt(whole + fraction), 10n ** BigInt(Math.abs(shift))];
    if (shift < 0 && !isDeclared && digits % power !== 0n) return undefined;
    const units = shift < 0 ? (digits + power / 2n) / power : digits * power;
    return units >= end ? undefined : sign === '-' ? -units : units;
  };
}

function timestampConverter(digits: number, isDeclared: boolean): Converter {
  const perMs = 10 ** (digits - 3);
  const ownText = new RegExp(`^(.+\\.\\d{3})\\d{${digits - 3}}Z$`);
  const dateIn = (text: string): Date | undefined => {
    const start = ownText.exec(text)?.[1];
    const date = start === undefined ? undefined : new Date(`${start}Z`);
    return date && isoDate(date) === `${start}Z` ? date : isDeclared ? readIso(text) : undefined;
  };
  return (value) => {
    const date = typeof value === 'string' ? dateIn(value) : value;
    const ms = date instanceof Date ? date.getTime() : NaN;
    if (date === value && Number.isSafeInteger(ms * perMs)) return ms * perMs;
    const fraction = (typeof value === 'string' && fineFractionOf(value)) || '';
    if (Number.isNaN(ms) || fraction.length > digits) return undefined;
    return int64(BigInt(ms) * BigInt(perMs) + BigInt(fraction.padEnd(digits, '0').slice(3)));
  };
}

const clock = /^(\d\d):([0-5]\d)(?::([0-5]\d)(?:\.(\d+))?)?(?:([-+])(0\d|1[0-5])(?::([0-5]\d)(?::([0-5]\d))?)?)?$/;

function secondsOf(parts: readonly (string | undefined)[]): number {
  return parts.reduce((total: number, part) => total * 60 + Number(part ?? 0), 0);
}

function clockConverter(digits: number, hasZone: boolean, isDeclared: boolean): Converter {
  return (value) => {
    const [text, hours, minutes, seconds, fraction = '', sign, ...zone] =
      (typeof value === 'string' && clock.exec(value)) || [];
    if (!text || hasZone !== (sign !== undefined) || fraction.length > digits) return undefined;
    // Parquet keeps a time with a zone in UTC.
    if (!isDeclared && (!seconds || fraction.endsWith('0') || (hasZone && !text.endsWith('+00')))) return undefined;
    const ticks = secondsOf([hours, minutes, seconds]) * 10 ** digits + Number(fraction.padEnd(digits, '0'));
    if (ticks > 86_400 * 10 ** digits) return undefined;
    return hasZone ? (BigInt(ticks) << 24n) + BigInt(57_599 - secondsOf(zone) * (sign === '-' ? -1 : 1)) : ticks;
  };
}
