import {
  DuckDBTimestampNanosecondsValue,
  DuckDBTimestampTZNanosecondsValue,
  DuckDBTimestampTZValue,
  DuckDBTimestampValue,
  DuckDBTypeId,
  DuckDBVector,
  JSDuckDBValueConverter,
} from '@duckdb/node-api';
import type { DuckDBMapValue, DuckDBType, DuckDBValue, DuckDBValueConverter, JS } from '@duckdb/node-api';
import type { Vector } from '@duckdb/node-bindings';
import { cellsOf, decimalFrom, fineIsoDate, narrow, parseJson } from '@spillway/values';
import { copyOut } from './copy-out.ts';
import { dataTypeOf } from './types.ts';

/**
 * The first `count` cells of one of DuckDB's vectors, as handlers get them. With `isFine`, timestamps are text. Types that a table
 * cannot hold, such as HUGEINT, ENUM and VARIANT, go through DuckDB's client, which is slower.
 */
export function readValues(vector: Vector, type: DuckDBType, count: number, isFine = false): unknown[] {
  const own = dataTypeOf(type);
  if (own) return cellsOf(copyOut(vector, own, count), own, isFine);
  const items = DuckDBVector.create(vector, count, type);
  // It is also called for each value within another.
  const convert: DuckDBValueConverter<JS> = (value, ownType) =>
    value === null ? null : ((isFine ? fineTextOf(value) : undefined) ?? (valueFrom(value, ownType, convert) as JS));
  return Array.from({ length: count }, (_, at) => convert(items.getItem(at), type, convert));
}

function valueFrom(value: DuckDBValue, type: DuckDBType, convert: DuckDBValueConverter<JS>): unknown {
  if (type.alias === 'JSON') return parseJson(String(value));
  switch (type.typeId) {
    case DuckDBTypeId.DECIMAL:
      return decimalFrom(String(value));
    case DuckDBTypeId.TIME:
    case DuckDBTypeId.TIME_NS:
    case DuckDBTypeId.TIME_TZ:
      return String(value);
    case DuckDBTypeId.MAP:
      return new Map(
        (value as DuckDBMapValue).entries.map((entry) => [
          convert(entry.key, type.keyType, convert),
          convert(entry.value, type.valueType, convert),
        ]),
      );
    default: {
      const given = JSDuckDBValueConverter(value, type, convert);
      return typeof given === 'bigint' ? narrow(given) : given instanceof Uint8Array ? new Uint8Array(given) : given;
    }
  }
}

/** ISO 8601 with every digit, for a finite time of a type that is finer than a `Date`. */
function fineTextOf(value: DuckDBValue): string | undefined {
  if (value instanceof DuckDBTimestampValue || value instanceof DuckDBTimestampTZValue) {
    return value.isFinite ? isoOf(value.micros, 6) : undefined;
  }
  const isNanos =
    value instanceof DuckDBTimestampNanosecondsValue || value instanceof DuckDBTimestampTZNanosecondsValue;
  return isNanos && value.isFinite ? isoOf(value.nanos, 9) : undefined;
}

function isoOf(ticks: bigint, digits: number): string | undefined {
  const perSecond = 10n ** BigInt(digits);
  const fraction = ((ticks % perSecond) + perSecond) % perSecond;
  const date = new Date(Number((ticks - fraction) / perSecond) * 1000);
  return Number.isNaN(date.getTime()) ? undefined : fineIsoDate(date, String(fraction).padStart(digits, '0'));
}
