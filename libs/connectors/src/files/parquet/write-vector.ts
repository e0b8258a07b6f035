import {
  BIGINT,
  BLOB,
  BOOLEAN,
  DOUBLE,
  DuckDBStructType,
  DuckDBVarCharType,
  LIST,
  MAP,
  TIMESTAMPTZ,
  VARCHAR,
  type DuckDBType,
} from '@duckdb/node-api';
import duckdb, { type Vector } from '@duckdb/node-bindings';
import { toJson } from '../json/to-json.ts';
import type { Fields } from '../plain.ts';
import { sqlName } from '../../duckdb/database.ts';
import type { Shape } from './shape.ts';

const scalarTypes = {
  null: VARCHAR,
  boolean: BOOLEAN,
  integer: BIGINT,
  bigint: BIGINT,
  double: DOUBLE,
  text: VARCHAR,
  date: TIMESTAMPTZ,
  bytes: BLOB,
  json: DuckDBVarCharType.create('JSON'),
};

export function typeOf(shape: Shape): DuckDBType {
  if (typeof shape === 'string') return scalarTypes[shape];
  if (shape.kind === 'list') return LIST(typeOf(shape.item));
  if (shape.kind === 'map') return MAP(typeOf(shape.key), typeOf(shape.item));
  return new DuckDBStructType([...shape.fields.keys()], [...shape.fields.values()].map(typeOf));
}

export function sqlType(shape: Shape): string {
  if (typeof shape === 'string') return shape === 'json' ? 'JSON' : scalarTypes[shape].toString();
  if (shape.kind === 'list') return `${sqlType(shape.item)}[]`;
  if (shape.kind === 'map') return `MAP(${sqlType(shape.key)}, ${sqlType(shape.item)})`;
  return `STRUCT(${[...shape.fields].map(([name, field]) => `${sqlName(name)} ${sqlType(field)}`).join(', ')})`;
}

/** Fills a vector with values that fit `shape`. A date may be given as its milliseconds. */
export function writeVector(vector: Vector, shape: Shape, values: readonly unknown[]): void {
  if (values.length === 0) return;
  writeValidity(vector, values);
  if (typeof shape !== 'string') return writeNested(vector, shape, values);
  if (shape === 'null') return;
  if (shape === 'text' || shape === 'json' || shape === 'bytes') {
    for (let index = 0; index < values.length; index++) {
      const value = values[index];
      if (value === null) continue;
      const data = shape === 'json' ? toJson(value) : (value as string | Uint8Array);
      // The call that takes a string stops at a NUL.
      if (typeof data === 'string' && !data.includes('\0')) duckdb.vector_assign_string_element(vector, index, data);
      else duckdb.vector_assign_string_element_len(vector, index, Buffer.from(data));
    }
    return;
  }
  const view = new DataView(new ArrayBuffer(values.length * (shape === 'boolean' ? 1 : 8)));
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    if (value === null) continue;
    if (shape === 'boolean') view.setUint8(index, Number(value));
    else if (shape === 'double') view.setFloat64(index * 8, value as number, true);
    else setInt64(view, index * 8, shape === 'date' ? microsOf(Number(value)) : (value as number | bigint));
  }
  copyData(vector, view);
}

function microsOf(ms: number): number | bigint {
  return Number.isSafeInteger(ms * 1000) ? ms * 1000 : BigInt(ms) * 1000n;
}

function setInt64(view: DataView, offset: number, value: number | bigint): void {
  if (typeof value === 'bigint') return view.setBigInt64(offset, value, true);
  view.setUint32(offset, value >>> 0, true);
  view.setInt32(offset + 4, Math.floor(value / 2 ** 32), true);
}

function copyData(vector: Vector, view: DataView<ArrayBuffer>): void {
  duckdb.copy_data_to_vector(vector, 0, view.buffer, 0, view.byteLength);
}

function writeValidity(vector: Vector, values: readonly unknown[]): void {
  if (!values.includes(null)) return;
  const bits = new Uint8Array(Math.ceil(values.length / 64) * 8).fill(0xff);
  values.forEach((value, index) => {
    if (value === null) (bits[index >> 3] as number) &= ~(1 << (index & 7));
  });
  duckdb.vector_ensure_validity_writable(vector);
  duckdb.copy_data_to_vector_validity(vector, 0, bits.buffer, 0, bits.length);
}

function writeNested(vector: Vector, shape: Exclude<Shape, string>, values: readonly unknown[]): void {
  if (shape.kind === 'struct') {
    [...shape.fields].forEach(([name, field], position) => {
      const items = values.map((value) => (value === null ? null : (value as Fields)[name]));
      writeVector(duckdb.struct_vector_get_child(vector, position), field, items);
    });
    return;
  }
  const items: unknown[] = [];
  const entries = new DataView(new ArrayBuffer(values.length * 16));
  values.forEach((value, index) => {
    const start = items.length;
    for (const item of (value ?? []) as Iterable<unknown>) items.push(item);
    setInt64(entries, index * 16, start);
    setInt64(entries, index * 16 + 8, items.length - start);
  });
  copyData(vector, entries);
  duckdb.list_vector_reserve(vector, items.length);
  duckdb.list_vector_set_size(vector, items.length);
  const child = duckdb.list_vector_get_child(vector);
  if (shape.kind === 'list') return writeVector(child, shape.item, items);
  [shape.key, shape.item].forEach((part, position) => {
    const parts = items.map((entry) => (entry as unknown[])[position]);
    writeVector(duckdb.struct_vector_get_child(child, position), part, parts);
  });
}
