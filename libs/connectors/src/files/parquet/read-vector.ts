import {
  DuckDBTypeId,
  DuckDBVector,
  JSDuckDBValueConverter,
  type DuckDBType,
  type DuckDBValue,
  type DuckDBValueConverter,
  type JS,
} from '@duckdb/node-api';
import duckdb, { type Vector } from '@duckdb/node-bindings';
import { isSafeNumber } from 'lossless-json';
import { parseJson, narrow, numberFrom } from '@spillway/values';
import { rowMaker, type Fields } from '../plain.ts';
import { fineTextOf } from './fine-times.ts';

type Getter = (index: number) => unknown;

/**
 * The first `count` values of a vector, as plain values. Common types are read from the vector's memory,
 * since the client's accessors make a BigInt or a wrapper for each value. With `isFine`, timestamps are text.
 */
export function readVector(vector: Vector, type: DuckDBType, count: number, isFine = false): unknown[] {
  const values = new Array<unknown>(count);
  if (count === 0) return values;
  const get = getterOf(vector, type, count, isFine);
  // Null when every value is valid, which the bindings' types leave out.
  const validity = duckdb.vector_get_validity(vector, Math.ceil(count / 64) * 8) as Uint8Array | null;
  for (let index = 0; index < count; index++) {
    values[index] = !validity || (validity[index >> 3] as number) & (1 << (index & 7)) ? get(index) : null;
  }
  return values;
}

export function toRows(names: readonly string[], columns: readonly unknown[][], count: number): Fields[] {
  const newRow = rowMaker(names);
  const rows = new Array<Fields>(count);
  for (let index = 0; index < count; index++) rows[index] = newRow();
  names.forEach((name, position) => {
    const values = columns[position] as unknown[];
    for (let index = 0; index < count; index++) (rows[index] as Fields)[name] = values[index];
  });
  return rows;
}

function viewOf(vector: Vector, byteCount: number): DataView {
  const { buffer, byteOffset } = duckdb.vector_get_data(vector, byteCount);
  return new DataView(buffer, byteOffset, byteCount);
}

function int64At(view: DataView, offset: number): number | bigint {
  const low = view.getInt32(offset, true);
  const high = view.getInt32(offset + 4, true);
  // Returning `low` itself keeps small integers off the heap.
  if (high === low >> 31) return low;
  const number = high * 2 ** 32 + (low >>> 0);
  return Number.isSafeInteger(number) ? number : view.getBigInt64(offset, true);
}

function getterOf(vector: Vector, type: DuckDBType, count: number, isFine: boolean): Getter {
  switch (type.typeId) {
    case DuckDBTypeId.BIGINT: {
      const view = viewOf(vector, count * 8);
      return (index) => int64At(view, index * 8);
    }
    case DuckDBTypeId.INTEGER: {
      const view = viewOf(vector, count * 4);
      return (index) => view.getInt32(index * 4, true);
    }
    case DuckDBTypeId.DOUBLE: {
      const view = viewOf(vector, count * 8);
      return (index) => view.getFloat64(index * 8, true);
    }
    case DuckDBTypeId.TIMESTAMP:
    case DuckDBTypeId.TIMESTAMP_TZ: {
      if (isFine) return uncommonGetter(vector, type, count, isFine);
      const view = viewOf(vector, count * 8);
      return (index) => {
        const micros = int64At(view, index * 8);
        return typeof micros === 'number' ? new Date(Math.floor(micros / 1000)) : distantDate(micros);
      };
    }
    case DuckDBTypeId.VARCHAR: {
      const text = textGetter(viewOf(vector, count * 16));
      return type.alias === 'JSON' ? (index) => parseJson(text(index)) : text;
    }
    case DuckDBTypeId.LIST:
      return listGetter(vector, count, (child, size) => readVector(child, type.valueType, size, isFine));
    case DuckDBTypeId.MAP: {
      const entries = listGetter(vector, count, (child, size) => {
        const [keys = [], values = []] = readFields(child, [type.keyType, type.valueType], size, isFine);
        return keys.map((key, index) => [key, values[index]] as const);
      });
      return (index) => new Map(entries(index));
    }
    case DuckDBTypeId.STRUCT: {
      const rows = toRows(type.entryNames, readFields(vector, type.entryTypes, count, isFine), count);
      return (index) => rows[index];
    }
    default:
      return uncommonGetter(vector, type, count, isFine);
  }
}

function uncommonGetter(vector: Vector, type: DuckDBType, count: number, isFine: boolean): Getter {
  const items = DuckDBVector.create(vector, count, type);
  // It is also called for each value within a VARIANT.
  const convert: DuckDBValueConverter<JS> = (value, ownType) =>
    value === null
      ? null
      : ((isFine ? fineTextOf(value) : undefined) ?? (uncommonValue(value, ownType, convert) as JS));
  return (index) => convert(items.getItem(index), type, convert);
}

function distantDate(micros: bigint): Date {
  const date = new Date(Number(micros / 1000n));
  if (Number.isNaN(date.getTime())) throw new RangeError('a timestamp is beyond what a Date holds');
  return date;
}

/** A string is 16 bytes: its length, then up to 12 bytes of text or, for more, a prefix and a pointer. */
function textGetter(view: DataView): (index: number) => string {
  const bytes = Buffer.from(view.buffer, view.byteOffset, view.byteLength);
  return (index) => {
    const offset = index * 16;
    const length = view.getUint32(offset, true);
    if (length > 12) {
      const far = duckdb.get_data_from_pointer(view.buffer as ArrayBuffer, view.byteOffset + offset + 8, length);
      return Buffer.from(far.buffer, far.byteOffset, length).toString();
    }
    return bytes.toString('utf8', offset + 4, offset + 4 + length);
  };
}

function listGetter<Item>(
  vector: Vector,
  count: number,
  readItems: (child: Vector, size: number) => Item[],
): (index: number) => Item[] {
  const view = viewOf(vector, count * 16);
  const items = readItems(duckdb.list_vector_get_child(vector), duckdb.list_vector_get_size(vector));
  return (index) => {
    const start = view.getUint32(index * 16, true);
    return items.slice(start, start + view.getUint32(index * 16 + 8, true));
  };
}

function readFields(vector: Vector, types: readonly DuckDBType[], count: number, isFine: boolean): unknown[][] {
  return types.map((type, position) =>
    readVector(duckdb.struct_vector_get_child(vector, position), type, count, isFine),
  );
}

function uncommonValue(value: DuckDBValue, type: DuckDBType, convert: DuckDBValueConverter<JS>): unknown {
  switch (type.typeId) {
    case DuckDBTypeId.DECIMAL: {
      const numeral = String(value);
      return /^-?\d+(\.0+)?$/.test(numeral) || isSafeNumber(numeral) ? numberFrom(numeral) : numeral;
    }
    case DuckDBTypeId.TIME:
    case DuckDBTypeId.TIME_NS:
    case DuckDBTypeId.TIME_TZ:
      return String(value);
    default:
      return narrowed(JSDuckDBValueConverter(value, type, convert));
  }
}

function narrowed(value: unknown): unknown {
  if (typeof value === 'bigint') return narrow(value);
  return value instanceof Uint8Array ? new Uint8Array(value) : value;
}
