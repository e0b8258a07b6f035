import { fitCheck, itemsIn, mapIn } from './fit.ts';
import { fieldOf, isRow } from '../objects.ts';
import { converterOf } from './scalars.ts';
import { widthOf, type DataType } from '../types.ts';
import { nullVector, textVector, type Vector } from '../vector.ts';

type ToJson = (value: unknown) => string;

/**
 * The inverse of `cellsOf`. Undefined counts as null. The values must pass `fitCheck`, as declared or not; a cell that cannot be
 * stored is a `RangeError`. `toJson` spells the cells of type `json`.
 */
export function vectorOf(values: ArrayLike<unknown>, type: DataType, toJson: ToJson): Vector {
  const count = values.length;
  let nulls: Uint8Array | undefined;
  for (let at = 0; at < count; at++) if ((values[at] ?? null) === null) (nulls ??= new Uint8Array(count))[at] = 1;
  if (count === 0 || nulls?.includes(0) === false) return nullVector(type, count);
  if (widthOf(type)) return { count, nulls, data: fixedCells(values, type, nulls) };
  const cells = Array.isArray(values) && !nulls ? (values as unknown[]) : Array.from(values, (value) => value ?? null);
  /** Each cell, as `read` gives it. */
  const partsOf = <Part>(read: (cell: unknown) => Part | undefined, empty: Part): Part[] =>
    cells.map((cell) => (cell === null ? empty : (read(cell) ?? refuse([cell], type))));
  switch (type.kind) {
    case 'struct': {
      const rows = partsOf((cell) => (isRow(cell) ? cell : undefined), null);
      const fields = type.fields.map(({ name }) => rows.map((row) => fieldOf(row, name)));
      return { count, nulls, children: type.fields.map((field, at) => vectorOf(fields[at] ?? [], field.type, toJson)) };
    }
    case 'list':
      return { count, nulls, ...listsOf(partsOf(itemsIn, []), type.item, toJson) };
    case 'map': {
      const maps = partsOf(mapIn, new Map());
      const [keys, items] = [maps.map((map) => [...map.keys()]), maps.map((map) => [...map.values()])];
      const children = [vectorOf(keys.flat(), type.key, toJson), vectorOf(items.flat(), type.item, toJson)];
      return { count, nulls, offsets: offsetsOf(keys), children };
    }
    case 'bytes': {
      const parts = partsOf((cell) => (cell instanceof Uint8Array ? cell : undefined), new Uint8Array(0));
      return { count, nulls, offsets: offsetsOf(parts), data: Buffer.concat(parts) };
    }
    default:
      return textVector(type.kind === 'json' ? partsOf<string | null>(toJson, null) : cells) ?? refuse(cells, type);
  }
}

function refuse(values: readonly unknown[], type: DataType): never {
  throw new RangeError(values.map(fitCheck(type, true)).find(Boolean));
}

function offsetsOf(parts: readonly ArrayLike<unknown>[]): Uint32Array {
  const offsets = new Uint32Array(parts.length + 1);
  parts.forEach(({ length }, at) => (offsets[at + 1] = (offsets[at] as number) + length));
  return offsets;
}

function listsOf(lists: readonly ArrayLike<unknown>[], item: DataType, toJson: ToJson): Partial<Vector> {
  const offsets = offsetsOf(lists);
  const count = offsets[lists.length] as number;
  const Floats = item.kind === 'float32' ? Float32Array : item.kind === 'float64' ? Float64Array : undefined;
  // Embeddings are copied a list at a time, with no value on the heap for each number.
  const floats = Floats && new Floats(count);
  if (floats && lists.every((list, at) => putFloats(list, floats, offsets[at] as number)))
    return { offsets, children: [{ count, data: new Uint8Array(floats.buffer) }] };
  const items = new Array<unknown>(count);
  let place = 0;
  for (const list of lists) for (let at = 0; at < list.length; at++) items[place++] = list[at];
  return { offsets, children: [vectorOf(items, item, toJson)] };
}

/** False if an item needs a closer look: it is no number, or is or becomes infinite. */
function putFloats(list: ArrayLike<unknown>, floats: Float32Array | Float64Array, start: number): boolean {
  if (list.constructor === floats.constructor) floats.set(list as ArrayLike<number>, start);
  else {
    for (let at = 0; at < list.length; at++) {
      const item = list[at];
      if (typeof item !== 'number') return false;
      floats[start + at] = item;
      if (Math.abs(floats[start + at] as number) === Infinity) return false;
    }
  }
  return true;
}

function fixedCells(values: ArrayLike<unknown>, type: DataType, nulls: Uint8Array | undefined): Uint8Array {
  const width = widthOf(type) as number;
  const view = new DataView(new ArrayBuffer(values.length * width));
  const convert = converterOf(type, true);
  const isFloat = type.kind === 'float32' || type.kind === 'float64';
  for (let at = 0; at < values.length; at++) {
    if (nulls?.[at]) continue;
    const cell = convert(values[at]) ?? refuse([values[at]], type);
    if (!isFloat) setInteger(view, at * width, width, cell);
    else if (width === 8) view.setFloat64(at * 8, cell as number, true);
    else view.setFloat32(at * 4, cell as number, true);
  }
  return new Uint8Array(view.buffer);
}

/** Each setter keeps the low bits, so signed and unsigned integers are stored alike. */
function setInteger(view: DataView, offset: number, width: number, integer: number | bigint): void {
  if (width === 8 && typeof integer === 'number') {
    view.setUint32(offset, integer >>> 0, true);
    view.setUint32(offset + 4, Math.floor(integer / 2 ** 32), true);
  } else if (width >= 8) {
    view.setBigUint64(offset, BigInt(integer), true);
    if (width === 16) view.setBigUint64(offset + 8, BigInt(integer) >> 64n, true);
  } else if (width === 4) view.setUint32(offset, Number(integer), true);
  else if (width === 2) view.setUint16(offset, Number(integer), true);
  else view.setUint8(offset, Number(integer));
}
