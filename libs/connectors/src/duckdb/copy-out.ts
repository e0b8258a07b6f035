import duckdb, { type Vector as DuckVector } from '@duckdb/node-bindings';
import { pairsIn, pushRange } from '@spillway/base';
import { childTypesOf, concatVectors, nullVector, widthOf, type DataType, type Vector } from '@spillway/values';
import { copyTexts } from './copy-texts.ts';

/** The cells of one of DuckDB's vectors. Use it only until their chunk is reset. */
export interface Cells {
  /** About how many bytes a copy of all of them takes. */
  readonly bytes: number;
  readonly copy: (from: number, to: number) => Vector;
}

/** A copy of the first `count` cells of one of DuckDB's vectors, which must be of this type. */
export function copyOut(source: DuckVector, type: DataType, count: number): Vector {
  return cellsIn(source, type, count).copy(0, count);
}

/** As `copyOut`, for a caller that takes large cells a few at a time. */
export function cellsIn(source: DuckVector, type: DataType, count: number): Cells {
  if (count === 0) return { bytes: 0, copy: () => nullVector(type, 0) };
  const nulls = nullsOf(source, count);
  const { bytes, copy } = bodyOf(source, type, count, nulls);
  return {
    bytes,
    copy(from, to) {
      const own = nulls?.slice(from, to);
      return { count: to - from, nulls: own?.includes(1) ? own : undefined, ...copy(from, to) };
    },
  };
}

interface Body {
  readonly bytes: number;
  readonly copy: (from: number, to: number) => Partial<Vector>;
}

function bodyOf(source: DuckVector, type: DataType, count: number, nulls?: Uint8Array): Body {
  if (type.kind === 'struct') {
    const fields = fieldsOf(source, type, count);
    return { bytes: bytesIn(fields), copy: (from, to) => ({ children: fields.map(({ copy }) => copy(from, to)) }) };
  }
  const width = widthOf(type);
  const data = duckdb.vector_get_data(source, count * (width ?? 16));
  // The bindings have copied these bytes already.
  if (width)
    return {
      bytes: data.length,
      copy: (from, to) => ({ data: new Uint8Array(data.buffer, data.byteOffset + from * width, (to - from) * width) }),
    };
  const words = new Uint32Array(data.buffer, data.byteOffset, count * 4);
  // DuckDB leaves any bytes at all in a null cell.
  for (let at = 0; nulls && at < count; at++) if (nulls[at]) words[at * 4] = words[at * 4 + 2] = 0;
  if (type.kind === 'list' || type.kind === 'map') return listsOf(source, type, words);
  let bytes = count * 4;
  for (let at = 0; at < words.length; at += 4) bytes += words[at] as number;
  return { bytes, copy: (from, to) => copyTexts(words.subarray(from * 4, to * 4)) };
}

function nullsOf(source: DuckVector, count: number): Uint8Array | undefined {
  // Null when every cell is valid, which the bindings' types leave out.
  const validity = duckdb.vector_get_validity(source, Math.ceil(count / 64) * 8) as Uint8Array | null;
  if (!validity || !hasZeroBit(validity)) return undefined;
  const nulls = new Uint8Array(count);
  for (let at = 0; at < count; at++) nulls[at] = ~((validity[at >> 3] as number) >> (at & 7)) & 1;
  return nulls;
}

function hasZeroBit(bytes: Uint8Array): boolean {
  for (const bits of bytes) if (bits !== 0xff) return true;
  return false;
}

function fieldsOf(source: DuckVector, type: DataType, count: number): Cells[] {
  return childTypesOf(type).map((field, at) => cellsIn(duckdb.struct_vector_get_child(source, at), field, count));
}

export function bytesIn(all: readonly Cells[]): number {
  return all.reduce((total, { bytes }) => total + bytes, 0);
}

/** A list is 16 bytes: where its items start in the child, and how many there are. Lists may lie there in any order. */
function listsOf(source: DuckVector, type: DataType, words: Uint32Array): Body {
  let size = 0;
  for (let at = 0; at < words.length; at += 4) {
    if (words[at + 2]) size = Math.max(size, (words[at] as number) + (words[at + 2] as number));
  }
  const child = duckdb.list_vector_get_child(source);
  const children = type.kind === 'list' ? [cellsIn(child, type.item, size)] : fieldsOf(child, type, size);
  return {
    bytes: words.length + bytesIn(children),
    copy(from, to) {
      const offsets = new Uint32Array(to - from + 1);
      const used: number[] = [];
      for (let at = from; at < to; at++) {
        const [start, length] = [words[at * 4] as number, words[at * 4 + 2] as number];
        offsets[at - from + 1] = (offsets[at - from] as number) + length;
        pushRange(used, start, start + length);
      }
      const pairs = [...pairsIn(used.length > 0 ? used : [0, 0])];
      return { offsets, children: children.map(({ copy }) => concatVectors(pairs.map((pair) => copy(...pair)))) };
    },
  };
}
