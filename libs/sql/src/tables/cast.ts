import { isFinerThanMs, readIso } from '@spillway/values';
import { parseBoolean, parseNumber } from '@spillway/policy';
import { itemOf } from './columns.ts';

/** Gives undefined where the value is not of the type, nor a spelling of one that is. */
type Cast = (value: unknown) => unknown;

function integer(bits: number): Cast {
  const limit = 2 ** (bits - 1);
  return (value) => {
    if (typeof value === 'number') {
      if (!Number.isInteger(value) || value < -limit || value >= limit) return undefined;
      return Number.isSafeInteger(value) ? value : BigInt(value);
    }
    const whole = typeof value === 'string' && /^[+-]?\d{1,19}$/.test(value) ? BigInt(value) : value;
    if (typeof whole !== 'bigint' || BigInt.asIntN(bits, whole) !== whole) return undefined;
    return Number.isSafeInteger(Number(whole)) ? Number(whole) : whole;
  };
}

function double(value: unknown): number | undefined {
  if (typeof value === 'string') return /^(NaN|-?Infinity)$/.test(value) ? Number(value) : parseNumber(value);
  return typeof value === 'number' || typeof value === 'bigint' ? Number(value) : undefined;
}

function text(value: unknown): string | undefined {
  if (typeof value === 'string') return value;
  return typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean'
    ? String(value)
    : undefined;
}

function time(value: unknown): Date | undefined {
  const date = typeof value === 'string' ? readIso(value) : typeof value === 'number' ? new Date(value) : value;
  return date instanceof Date && !Number.isNaN(date.getTime()) ? date : undefined;
}

function timestamp(value: unknown): Date | undefined {
  const isFiner = typeof value === 'string' ? isFinerThanMs(value) : typeof value === 'number' && value % 1 !== 0;
  return isFiner ? undefined : time(value);
}

function day(value: unknown): Date | undefined {
  const date = time(value);
  return date && new Date(new Date(date).setUTCHours(0, 0, 0, 0));
}

const scalars: Readonly<Record<string, Cast>> = {
  INT: integer(32),
  BIGINT: integer(64),
  DOUBLE: double,
  BOOLEAN: (value) => (typeof value === 'string' || typeof value === 'boolean' ? parseBoolean(value) : undefined),
  VARCHAR: text,
  TIMESTAMP: timestamp,
  DATE: day,
};

export function castTo(type: string | undefined): Cast {
  if (type === undefined) return (value) => value;
  const itemType = itemOf(type);
  if (itemType === undefined) return scalars[type] as Cast;
  const castItem = castTo(itemType);
  return (value) => {
    if (!Array.isArray(value) && !ArrayBuffer.isView(value)) return undefined;
    const items = Array.from(value as unknown[], (item) => ((item ?? null) === null ? null : castItem(item)));
    return items.includes(undefined) ? undefined : items;
  };
}
