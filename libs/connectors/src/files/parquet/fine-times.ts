import {
  DuckDBTimestampNanosecondsValue,
  DuckDBTimestampTZNanosecondsValue,
  DuckDBTimestampTZValue,
  DuckDBTimestampValue,
  DuckDBTypeId,
  type DuckDBConnection,
  type DuckDBType,
  type DuckDBValue,
} from '@duckdb/node-api';
import { fineIsoDate, fineTime } from '@spillway/values';
import { sqlName, sqlText } from '../../duckdb/database.ts';

/** The columns of `source` that have a time finer than a millisecond, at any depth. It reads only those that could. */
export async function fineColumnsIn(connection: DuckDBConnection, source: string): Promise<string[]> {
  const empty = await connection.run(`FROM ${source} LIMIT 0`);
  const tests = empty.columnNames().flatMap((name, position) => {
    const test = testOf(sqlName(name), empty.columnType(position));
    return test === undefined ? [] : { name, test };
  });
  if (tests.length === 0) return [];
  const found = await connection.runAndReadAll(
    `SELECT ${tests.map(({ test }) => `bool_or(${test})`).join()} FROM ${source}`,
  );
  return tests.filter((_, at) => found.value(at, 0) === true).map(({ name }) => name);
}

/** SQL for whether `value` holds such a time. Undefined if its type cannot. */
function testOf(value: string, type: DuckDBType): string | undefined {
  switch (type.typeId) {
    case DuckDBTypeId.TIMESTAMP:
    case DuckDBTypeId.TIMESTAMP_TZ:
      return `epoch_us(${value}) % 1000 <> 0`;
    case DuckDBTypeId.TIMESTAMP_NS:
    case DuckDBTypeId.TIMESTAMP_TZ_NS:
      return `epoch_ns(${value}) % 1000000 <> 0`;
    case DuckDBTypeId.VARIANT:
      return `regexp_matches(${value}::VARCHAR, ${sqlText(fineTime.source)})`;
    case DuckDBTypeId.LIST:
      return testOfItems(value, type.valueType);
    case DuckDBTypeId.MAP:
      return anyOf([
        testOfItems(`map_keys(${value})`, type.keyType),
        testOfItems(`map_values(${value})`, type.valueType),
      ]);
    case DuckDBTypeId.STRUCT:
      return anyOf(type.entryTypes.map((entry, at) => testOf(`struct_extract_at(${value}, ${at + 1})`, entry)));
    default:
      return undefined;
  }
}

function testOfItems(list: string, type: DuckDBType): string | undefined {
  const test = testOf('item', type);
  return test && `list_bool_or(list_transform(${list}, lambda item: ${test}))`;
}

function anyOf(tests: readonly (string | undefined)[]): string | undefined {
  return tests.filter(Boolean).join(' OR ') || undefined;
}

/** ISO 8601 with every digit, for a finite time of a type that is finer than a `Date`. */
export function fineTextOf(value: DuckDBValue): string | undefined {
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
