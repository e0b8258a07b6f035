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
export function copyIn(target: DuckVector, type: DataType, vector: Vector): void {
  const { count, nulls, data, offsets, children = [] } = vector;
  if (count === 0) return;
  if (data && offsets) setTexts(target, data, offsets);
  else if (data) duckdb.copy_data_to_vector(target, 0, data.buffer as ArrayBuffer, data.byteOffset, data.length);
  else if (type.kind === 'struct') {
    const fields = type.fields.map((field) => field.type);
    setFields(target, fields, nulls ? children.map((child) => withNulls(child, nulls)) : children);
  } else setItems(target, type, offsets as Uint32Array, children);
  if (nulls) setNulls(target, nulls);
}

/** Cells of 16 bytes, on their way to DuckDB. New ones each time would pile up before they were collected. */
const cells = new Int32Array(chunkRows * 4);

/** Has `fill` put a run of cells into `cells` at a time. The first comes last, so until then that cell is free for other use. */
function setCells(target: DuckVector, count: number, fill: (from: number, to: number) => void): void {
  for (let to = count; to > 0; to -= chunkRows) {
    const from = Math.max(0, to - chunkRows);
    fill(from, to);
    duckdb.copy_data_to_vector(target, from * 16, cells.buffer, 0, (to - from) * 16);
  }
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
  setCells(target, count, (from, to) => {
    for (let at = from, word = 0; at < to; at++, word += 4) {
      cells[word] = offsets[at] as number;
      cells[word + 2] = (offsets[at + 1] as number) - (offsets[at] as number);
      cells[word + 1] = cells[word + 3] = 0;
    }
  });
  duckdb.list_vector_reserve(target, offsets[count] as number);
  duckdb.list_vector_set_size(target, offsets[count] as number);
  const child = duckdb.list_vector_get_child(target);
  if (type.kind === 'map') setFields(child, [type.key, type.item], children);
  else if (type.kind === 'list') copyIn(child, type.item, children[0] as Vector);
}

const inlineBytes = 12;

/** For each length of a text that lies in its cell, which bits of each of the cell's words belong to it. The others must be 0. */
const masks = new Int32Array(
  Uint8Array.from({ length: (inlineBytes + 1) * 16 }, (_, at) => (at % 16 < at >> 4 ? 0xff : 0)).buffer,
);

/** A text is 16 bytes: its length, then up to 12 bytes of it or, for more, the first 4 and a pointer. */
function setTexts(target: DuckVector, data: Uint8Array, offsets: Uint32Array): void {
  const all = new DataView(data.buffer, data.byteOffset, data.length);
  // Twelve bytes are read for each text, so the last ones are read from a copy that has room after them.
  const lastStart = Math.max(0, data.length - inlineBytes);
  const last = new DataView(new ArrayBuffer(2 * inlineBytes));
  new Uint8Array(last.buffer).set(data.subarray(lastStart));
  let address: Uint32Array | undefined;
  setCells(target, offsets.length - 1, (from, to) => {
    for (let at = from, word = 0; at < to; at++, word += 4) {
      const start = offsets[at] as number;
      const length = (offsets[at + 1] as number) - start;
      cells[word] = length;
      if (length > inlineBytes) {
        address ??= store(target, data);
        const low = (address[0] as number) + start;
        cells[word + 1] = all.getInt32(start, true);
        cells[word + 2] = low;
        cells[word + 3] = (address[1] as number) + (low >= 2 ** 32 ? 1 : 0);
      } else if (start < lastStart) setInline(word, all, start, length);
      else setInline(word, last, start - lastStart, length);
    }
  });
}

function setInline(word: number, source: DataView, start: number, length: number): void {
  cells[word + 1] = source.getInt32(start, true) & (masks[length * 4] as number);
  cells[word + 2] = source.getInt32(start + 4, true) & (masks[length * 4 + 1] as number);
  cells[word + 3] = source.getInt32(start + 8, true) & (masks[length * 4 + 2] as number);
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
