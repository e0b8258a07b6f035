import {
  DuckDBArrayValue,
  DuckDBListValue,
  DuckDBMapValue,
  DuckDBStructValue,
  DuckDBTimestampNanosecondsValue,
  DuckDBTimestampTZNanosecondsValue,
  DuckDBTimestampTZValue,
  DuckDBTimestampValue,
  DuckDBTypeId,
  DuckDBVariantValue,
  type DuckDBDataChunk,
  type DuckDBType,
  type DuckDBValue,
} from '@duckdb/node-api';
import { PipelineError } from '@spillway/base';

/** Throws an `invalidData` error for what a JavaScript value would not keep. */
export function checkExact(chunk: DuckDBDataChunk, types: readonly DuckDBType[]): void {
  types.forEach((type, column) => {
    const parts = typesIn(type);
    if (parts.some(isShapeless))
      throw inexact(`a ${String(type)}, which a table cannot hold. CAST it to VARCHAR, or name the fields of a row.`);
    if (!parts.some(({ typeId }) => fineTimes.includes(typeId))) return;
    const time = finerTimeIn(chunk.getColumnValues(column));
    if (time) {
      const fix = "Use date_trunc('millisecond', …), or CAST it to VARCHAR.";
      throw inexact(`the time ${String(time)}, but a table keeps whole milliseconds. ${fix}`);
    }
  });
}

const fineTimes = [
  DuckDBTypeId.TIMESTAMP,
  DuckDBTypeId.TIMESTAMP_TZ,
  DuckDBTypeId.TIMESTAMP_NS,
  DuckDBTypeId.TIMESTAMP_TZ_NS,
  DuckDBTypeId.VARIANT,
];

function inexact(what: string): PipelineError {
  return new PipelineError(`The SELECT gives ${what}`, { kind: 'invalidData', code: 'SQL_INEXACT' });
}

function typesIn(type: DuckDBType): DuckDBType[] {
  const inner = [
    ...('keyType' in type ? [type.keyType] : []),
    ...('valueType' in type ? [type.valueType] : []),
    ...('entryTypes' in type ? type.entryTypes : []),
  ];
  return [type, ...inner.flatMap(typesIn)];
}

/** Bits would arrive as DuckDB's padded bytes, and the fields of `(1, 2)` under one empty name. */
function isShapeless(type: DuckDBType): boolean {
  return type.typeId === DuckDBTypeId.BIT || ('entryNames' in type && type.entryNames.includes(''));
}

function finerTimeIn(values: readonly DuckDBValue[]): DuckDBValue | undefined {
  for (const value of values) {
    const found = isFiner(value) ? value : finerTimeIn(itemsOf(value));
    if (found) return found;
  }
  return undefined;
}

function isFiner(value: DuckDBValue): boolean {
  if (value instanceof DuckDBTimestampNanosecondsValue || value instanceof DuckDBTimestampTZNanosecondsValue)
    return value.nanos % 1_000_000n !== 0n;
  const isMicros = value instanceof DuckDBTimestampValue || value instanceof DuckDBTimestampTZValue;
  return isMicros && value.micros % 1000n !== 0n;
}

function itemsOf(value: DuckDBValue): readonly DuckDBValue[] {
  if (value instanceof DuckDBVariantValue) return [value.value];
  if (value instanceof DuckDBListValue || value instanceof DuckDBArrayValue) return value.items;
  if (value instanceof DuckDBMapValue) return value.entries.flatMap((entry) => [entry.key, entry.value]);
  return value instanceof DuckDBStructValue ? Object.values(value.entries) : [];
}
