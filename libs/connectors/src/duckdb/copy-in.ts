import type { DuckDBAppender, DuckDBDataChunk } from '@duckdb/node-api';
import duckdb, { type Vector as DuckVector } from '@duckdb/node-bindings';
import type { DataType, Vector } from '@spillway/values';

/** The most that a DuckDB chunk holds. */
export const chunkRows = 2048;

/** Appends up to `chunkRows` rows, bit for bit, by way of `chunk`. That and the vectors must be of these types. */
export function appendVectors(
  appender: DuckDBAppender,
  chunk: DuckDBDataChunk,
  types: readonly DataType[],
  vectors: readonly Vector[],
): void {
  chunk.reset();
  chunk.rowCount = vectors[0]?.count ?? 0;
  types.forEach((type, at) => copyIn(duckdb.data_chunk_get_vector(chunk.chunk, at), type, vectors[at] as Vector));
  appender.appendDataChunk(chunk);
}

/** Fills one of DuckDB's vectors, which must be new or reset, be of this type, and have room for the cells. */
function copyIn(target: DuckVector, type: DataType, vector: Vector): void {
  const { count, nulls, data, offsets, children = [] } = vector;
  if (count === 0) return;
  if (data) setData(target, offsets ? textCells(target, data, offsets) : data);
  else if (type.kind === 'struct') {
    const fields = type.fields.map((field) => field.type);
    setFields(target, fields, nulls ? children.map((child) => withNulls(child, nulls)) : children);
  } else setItems(target, type, offsets as Uint32Array, children);
  if (nulls) setNulls(target, nulls);
}

function setData(target: DuckVector, data: ArrayBufferView): void {
  duckdb.copy_data_to_vector(target, 0, data.buffer as ArrayBuffer, data.byteOffset, data.byteLength);
}

const reused = new Uint32Array(chunkRows * 4);

/** 16 bytes of zeros for each cell, until the next call. New ones each time would pile up before they were collected. */
function blankCells(count: number): Uint32Array {
  return count > chunkRows ? new Uint32Array(count * 4) : reused.subarray(0, count * 4).fill(0);
}

function setNulls(target: DuckVector, nulls: Uint8Array): void {
  const bits = new Uint8Array(Math.ceil(nulls.length / 64) * 8).fill(0xff);
  for (let at = 0; at < nulls.length; at++) (bits[at >> 3] as number) &= ~((nulls[at] as number) << (at & 7));
  duckdb.vector_ensure_validity_writable(target);
  duckdb.copy_data_to_vector_validity(target, 0, bits.buffer, 0, bits.length);
}

/** DuckDB needs the fields of a null struct to be null too. */
function withNulls(field: Vector, nulls: Uint8Array): Vector {
  return { ...field, nulls: field.nulls?.map((isNull, at) => isNull | (nulls[at] as number)) ?? nulls };
}

function setFields(target: DuckVector, types: readonly DataType[], fields: readonly Vector[]): void {
  types.forEach((type, at) => copyIn(duckdb.struct_vector_get_child(target, at), type, fields[at] as Vector));
}

/** A list is 16 bytes: where its items start in the child, and how many there are. */
function setItems(target: DuckVector, type: DataType, offsets: Uint32Array, children: readonly Vector[]): void {
  const count = offsets.length - 1;
  const words = blankCells(count);
  for (let at = 0; at < count; at++) {
    words[at * 4] = offsets[at] as number;
    words[at * 4 + 2] = (offsets[at + 1] as number) - (offsets[at] as number);
  }
  setData(target, words);
  duckdb.list_vector_reserve(target, offsets[count] as number);
  duckdb.list_vector_set_size(target, offsets[count] as number);
  const child = duckdb.list_vector_get_child(target);
  if (type.kind === 'map') setFields(child, [type.key, type.item], children);
  else if (type.kind === 'list') copyIn(child, type.item, children[0] as Vector);
}

const inlineBytes = 12;

/** A text is 16 bytes: its length, then up to 12 bytes of it or, for more, the first 4 and a pointer. */
function textCells(target: DuckVector, data: Uint8Array, offsets: Uint32Array): Uint8Array {
  const count = offsets.length - 1;
  const words = blankCells(count);
  const cells = new Uint8Array(words.buffer, 0, count * 16);
  let address: Uint32Array | undefined;
  for (let at = 0; at < count; at++) {
    const start = offsets[at] as number;
    const length = (offsets[at + 1] as number) - start;
    words[at * 4] = length;
    const inline = length > inlineBytes ? 4 : length;
    for (let byte = 0; byte < inline; byte++) cells[at * 16 + 4 + byte] = data[start + byte] as number;
    if (length <= inlineBytes) continue;
    address ??= store(target, data);
    const low = (address[0] as number) + start;
    words[at * 4 + 2] = low;
    words[at * 4 + 3] = (address[1] as number) + (low >= 2 ** 32 ? 1 : 0);
  }
  return cells;
}

/**
 * Gives the vector all the texts as one, in place of a call for each, and returns the two halves of the address of its copy.
 * The vector owns that copy until it is reset, also once its first cell is overwritten.
 */
function store(target: DuckVector, data: Uint8Array): Uint32Array {
  duckdb.vector_assign_string_element_len(target, 0, data);
  const words = new Uint32Array(new Uint8Array(duckdb.vector_get_data(target, 16)).buffer);
  // DuckDB stores a null in place of text that is not UTF-8.
  if (words[0] !== data.length) throw new Error('DuckDB did not take the texts of a column.');
  return words.subarray(2);
}
