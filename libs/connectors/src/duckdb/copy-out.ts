import duckdb, { type Vector as DuckVector } from '@duckdb/node-bindings';
import { pairsIn, pushRange } from '@spillway/base';
import { childTypesOf, concatVectors, nullVector, sliceVector, widthOf } from '@spillway/values';
import type { DataType, Vector } from '@spillway/values';

/** A copy of the first `count` cells of one of DuckDB's vectors, which must be of this type. */
export function copyOut(source: DuckVector, type: DataType, count: number): Vector {
  if (count === 0) return nullVector(type, 0);
  const nulls = nullsOf(source, count);
  const width = widthOf(type);
  if (width) return { count, nulls, data: dataOf(source, count * width) };
  if (type.kind === 'struct') return { count, nulls, children: fieldsOf(source, type, count) };
  if (type.kind === 'list' || type.kind === 'map') return { count, nulls, ...itemsOf(source, type, count, nulls) };
  return { count, nulls, ...textsOf(source, count, nulls) };
}

function dataOf(source: DuckVector, byteCount: number): Uint8Array<ArrayBuffer> {
  return new Uint8Array(duckdb.vector_get_data(source, byteCount));
}

function nullsOf(source: DuckVector, count: number): Uint8Array | undefined {
  // Null when every cell is valid, which the bindings' types leave out.
  const validity = duckdb.vector_get_validity(source, Math.ceil(count / 64) * 8) as Uint8Array | null;
  if (!validity) return undefined;
  const nulls = new Uint8Array(count);
  for (let at = 0; at < count; at++) nulls[at] = ~((validity[at >> 3] as number) >> (at & 7)) & 1;
  return nulls.includes(1) ? nulls : undefined;
}

function fieldsOf(source: DuckVector, type: DataType, count: number): Vector[] {
  return childTypesOf(type).map((field, at) => copyOut(duckdb.struct_vector_get_child(source, at), field, count));
}

/** A list is 16 bytes: where its items start in the child, and how many there are. Lists may lie there in any order. */
function itemsOf(source: DuckVector, type: DataType, count: number, nulls?: Uint8Array): Partial<Vector> {
  const words = new Uint32Array(dataOf(source, count * 16).buffer);
  const [child, size] = [duckdb.list_vector_get_child(source), duckdb.list_vector_get_size(source)];
  const children = type.kind === 'list' ? [copyOut(child, type.item, size)] : fieldsOf(child, type, size);
  const offsets = new Uint32Array(count + 1);
  const used: number[] = [];
  for (let at = 0; at < count; at++) {
    const [start, length] = [words[at * 4] as number, nulls?.[at] ? 0 : (words[at * 4 + 2] as number)];
    offsets[at + 1] = (offsets[at] as number) + length;
    pushRange(used, start, start + length);
  }
  const pairs = [...pairsIn(used.length > 0 ? used : [0, 0])];
  return { offsets, children: children.map((all) => concatVectors(pairs.map((pair) => sliceVector(all, ...pair)))) };
}

/** A text is 16 bytes: its length, then up to 12 bytes of it or, for more, a prefix and a pointer. */
function textsOf(source: DuckVector, count: number, nulls?: Uint8Array): Partial<Vector> {
  const cells = dataOf(source, count * 16);
  const words = new Uint32Array(cells.buffer);
  const offsets = new Uint32Array(count + 1);
  for (let at = 0; at < count; at++)
    offsets[at + 1] = (offsets[at] as number) + (nulls?.[at] ? 0 : (words[at * 4] as number));
  const data = new Uint8Array(offsets[count] as number);
  for (let at = 0; at < count; at++) {
    const start = offsets[at] as number;
    const length = (offsets[at + 1] as number) - start;
    if (length > 12) data.set(duckdb.get_data_from_pointer(cells.buffer, at * 16 + 8, length), start);
    else for (let byte = 0; byte < length; byte++) data[start + byte] = cells[at * 16 + 4 + byte] as number;
  }
  return { offsets, data };
}
