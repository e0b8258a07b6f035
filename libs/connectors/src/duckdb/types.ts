import * as api from '@duckdb/node-api';
import type { DuckDBType } from '@duckdb/node-api';
import { isSameType, type DataType } from '@spillway/values';
import { sqlName } from './database.ts';

const scalars: readonly (readonly [DataType, DuckDBType])[] = [
  [{ kind: 'boolean' }, api.BOOLEAN],
  [{ kind: 'int8' }, api.TINYINT],
  [{ kind: 'int16' }, api.SMALLINT],
  [{ kind: 'int32' }, api.INTEGER],
  [{ kind: 'int64' }, api.BIGINT],
  [{ kind: 'uint8' }, api.UTINYINT],
  [{ kind: 'uint16' }, api.USMALLINT],
  [{ kind: 'uint32' }, api.UINTEGER],
  [{ kind: 'uint64' }, api.UBIGINT],
  [{ kind: 'float32' }, api.FLOAT],
  [{ kind: 'float64' }, api.DOUBLE],
  [{ kind: 'uuid' }, api.UUID],
  [{ kind: 'date' }, api.DATE],
  [{ kind: 'time' }, api.TIME],
  [{ kind: 'timeWithZone' }, api.TIMETZ],
  [{ kind: 'timeInNanos' }, api.TIME_NS],
  [{ kind: 'interval' }, api.INTERVAL],
  [{ kind: 'text' }, api.VARCHAR],
  [{ kind: 'json' }, api.DuckDBVarCharType.create('JSON')],
  [{ kind: 'bytes' }, api.BLOB],
  [{ kind: 'timestamp', unit: 'micros', isInstant: false }, api.TIMESTAMP],
  [{ kind: 'timestamp', unit: 'micros', isInstant: true }, api.TIMESTAMPTZ],
  [{ kind: 'timestamp', unit: 'nanos', isInstant: false }, api.TIMESTAMP_NS],
  [{ kind: 'timestamp', unit: 'nanos', isInstant: true }, api.TIMESTAMPTZ_NS],
];

/** Undefined if a table cannot hold it, at any depth. */
export function dataTypeOf(type: DuckDBType): DataType | undefined {
  switch (type.typeId) {
    case api.DuckDBTypeId.DECIMAL:
      return { kind: 'decimal', precision: type.width, scale: type.scale };
    case api.DuckDBTypeId.LIST: {
      const item = dataTypeOf(type.valueType);
      return item && { kind: 'list', item };
    }
    case api.DuckDBTypeId.MAP: {
      const [key, item] = [dataTypeOf(type.keyType), dataTypeOf(type.valueType)];
      return key && item && { kind: 'map', key, item };
    }
    case api.DuckDBTypeId.STRUCT: {
      const types = type.entryTypes.map(dataTypeOf);
      if (types.includes(undefined)) return undefined;
      return { kind: 'struct', fields: type.entryNames.map((name, at) => ({ name, type: types[at] as DataType })) };
    }
    default:
      return scalars.find(([, { typeId, alias }]) => typeId === type.typeId && alias === type.alias)?.[0];
  }
}

export function duckTypeOf(type: DataType): DuckDBType {
  if (type.kind === 'decimal') return api.DECIMAL(type.precision, type.scale);
  if (type.kind === 'list') return api.LIST(duckTypeOf(type.item));
  if (type.kind === 'map') return api.MAP(duckTypeOf(type.key), duckTypeOf(type.item));
  if (type.kind !== 'struct')
    return scalars.find(([own]) => own.kind === type.kind && isSameType(own, type))?.[1] as DuckDBType;
  const names = type.fields.map(({ name }) => name);
  const types = type.fields.map((field) => duckTypeOf(field.type));
  return new api.DuckDBStructType(names, types);
}

export function sqlTypeOf(type: DataType): string {
  if (type.kind === 'list') return `${sqlTypeOf(type.item)}[]`;
  if (type.kind === 'map') return `MAP(${sqlTypeOf(type.key)}, ${sqlTypeOf(type.item)})`;
  if (type.kind !== 'struct') return type.kind === 'json' ? 'JSON' : duckTypeOf(type).toString();
  return `STRUCT(${type.fields.map((field) => `${sqlName(field.name)} ${sqlTypeOf(field.type)}`).join(', ')})`;
}
