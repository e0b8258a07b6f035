import { areNumbers } from '../copy.ts';
import { childTypesOf, widthOf, type DataType } from './types.ts';

/** The cells of one column, as bytes. It is plain data, and nobody changes it. */
export interface Vector {
  readonly count: number;
  /** A byte for each cell, which is 1 if the cell is null. It may be absent if none is. */
  readonly nulls?: Uint8Array | undefined;
  /** Cells of one width, little-endian; or the bytes of all the texts, in UTF-8. */
  readonly data?: Uint8Array | undefined;
  /** Where each text starts in `data`, or each list or map in the children, and then where the last ends. The first is 0. */
  readonly offsets?: Uint32Array | undefined;
  /** A list's items; a map's keys and items; or a struct's fields, which have a cell for each of its own, also a null one. */
  readonly children?: readonly Vector[] | undefined;
}

/** It shares the bytes of `vector`. */
export function sliceVector(vector: Vector, from: number, to: number): Vector {
  const { count, nulls, data, offsets, children } = vector;
  if (from === 0 && to === count) return vector;
  const width = data && !offsets ? data.length / count : 1;
  const [start, end] = offsets ? [offsets[from] as number, offsets[to] as number] : [from * width, to * width];
  const rebased = offsets?.slice(from, to + 1);
  if (rebased && start > 0) for (let at = 0; at < rebased.length; at++) (rebased[at] as number) -= start;
  return {
    count: to - from,
    nulls: nulls?.subarray(from, to),
    data: data?.subarray(start, end),
    offsets: rebased,
    children: children?.map((child) => sliceVector(child, start, end)),
  };
}

/** There must be at least one part, and all must be of one type. */
export function concatVectors(parts: readonly Vector[]): Vector {
  const first = parts[0] as Vector;
  if (parts.length === 1) return first;
  const count = parts.reduce((total, part) => total + part.count, 0);
  const nulls = parts.some((part) => part.nulls) ? new Uint8Array(count) : undefined;
  const offsets = first.offsets && new Uint32Array(count + 1);
  let place = 0;
  for (const part of parts) {
    if (part.nulls) nulls?.set(part.nulls, place);
    if (offsets && part.offsets) appendOffsets(part.offsets, offsets, place);
    place += part.count;
  }
  return {
    count,
    nulls,
    data: first.data && Buffer.concat(parts.map((part) => part.data as Uint8Array)),
    offsets,
    children: first.children?.map((_, at) => concatVectors(parts.map((part) => part.children?.[at] as Vector))),
  };
}

/** Puts a vector's offsets after those of the `count` cells that `target` has. */
export function appendOffsets(offsets: Uint32Array, target: Uint32Array, count: number): void {
  const start = target[count] as number;
  for (let at = 1; at < offsets.length; at++) target[count + at] = start + (offsets[at] as number);
}

/** Undefined unless every cell is null or text that UTF-8 can hold, and one is text. */
export function textVector(cells: readonly unknown[]): Vector | undefined {
  const offsets = new Uint32Array(cells.length + 1);
  let nulls: Uint8Array | undefined;
  let length = 0;
  for (let at = 0; at < cells.length; at++) {
    const cell = cells[at];
    if (typeof cell === 'string') length += cell.length;
    else if (cell === null) (nulls ??= new Uint8Array(cells.length))[at] = 1;
    else return undefined;
    offsets[at + 1] = length;
  }
  if (cells.length === 0 || nulls?.includes(0) === false) return undefined;
  // One call out of JavaScript, in place of one for each cell.
  const data = Buffer.from(cells.join(''));
  for (let at = 0; data.length > length && at < cells.length; at++) {
    const text = (cells[at] ?? '') as string;
    if (!text.isWellFormed()) return undefined;
    offsets[at + 1] = (offsets[at] as number) + Buffer.byteLength(text);
  }
  return { count: cells.length, nulls, data, offsets };
}

/** Undefined unless every cell is null or an array of numbers, and one of those is not a safe integer. */
export function floatListVector(cells: readonly unknown[]): Vector | undefined {
  const offsets = new Uint32Array(cells.length + 1);
  for (const [at, cell] of cells.entries()) {
    if (cell !== null && !(Array.isArray(cell) && areNumbers(cell))) return undefined;
    offsets[at + 1] = (offsets[at] as number) + (cell?.length ?? 0);
  }
  const items = new Float64Array(offsets[cells.length] as number);
  for (const [at, cell] of cells.entries()) if (cell) items.set(cell as number[], offsets[at]);
  if (items.every(Number.isSafeInteger)) return undefined;
  const nulls = cells.includes(null) ? Uint8Array.from(cells, (cell) => Number(cell === null)) : undefined;
  return {
    count: cells.length,
    nulls,
    offsets,
    children: [{ count: items.length, data: new Uint8Array(items.buffer) }],
  };
}

export function nullVector(type: DataType, count: number): Vector {
  const nulls = new Uint8Array(count).fill(1);
  const width = widthOf(type);
  if (width) return { count, nulls, data: new Uint8Array(count * width) };
  if (type.kind === 'struct')
    return { count, nulls, children: type.fields.map((field) => nullVector(field.type, count)) };
  const offsets = new Uint32Array(count + 1);
  const children = childTypesOf(type).map((child) => nullVector(child, 0));
  return children.length > 0 ? { count, nulls, offsets, children } : { count, nulls, offsets, data: new Uint8Array(0) };
}
