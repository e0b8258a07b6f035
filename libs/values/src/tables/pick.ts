import { countIn, type Ranges } from '@spillway/base';
import type { Table } from './table.ts';
import type { Vector } from './vector.ts';

/** Up to this many bytes, a loop is quicker than a call that copies them. */
const fewBytes = 48;

/** A copy of the rows in `ranges`, which may come in any order, and more than once. */
export function pickTable(table: Table, ranges: Ranges): Table {
  const columns = table.columns.map((column) => {
    const { vector, values, spelling } = column;
    if (values) return { ...column, values: pickItems(values, ranges) };
    if (!vector) return column;
    const picked = { ...column, vector: pickVector(vector, ranges) };
    return typeof spelling === 'object' ? { ...picked, spelling: pickVector(spelling, ranges) } : picked;
  });
  const picked = { count: countIn(ranges), columns };
  return table.rows ? { rows: pickItems(table.rows, ranges), ...picked } : picked;
}

export function pickVector({ count, nulls, data, offsets, children }: Vector, ranges: Ranges): Vector {
  const inner = offsets ? ranges.map((at) => offsets[at] as number) : ranges;
  return {
    count: countIn(ranges),
    nulls: nulls && pickBytes(nulls, ranges, 1),
    data: data && pickBytes(data, inner, offsets ? 1 : data.length / Math.max(1, count)),
    offsets: offsets && pickOffsets(offsets, ranges),
    children: children?.map((child) => pickVector(child, inner)),
  };
}

function pickItems(items: readonly unknown[], ranges: Ranges): unknown[] {
  const picked: unknown[] = [];
  for (let pair = 0; pair < ranges.length; pair += 2)
    for (let at = ranges[pair] as number; at < (ranges[pair + 1] as number); at++) picked.push(items[at]);
  return picked;
}

function pickBytes(bytes: Uint8Array, ranges: Ranges, width: number): Uint8Array {
  const picked = new Uint8Array(countIn(ranges) * width);
  for (let pair = 0, place = 0; pair < ranges.length; pair += 2) {
    const from = (ranges[pair] as number) * width;
    const to = (ranges[pair + 1] as number) * width;
    if (to - from > fewBytes) picked.set(bytes.subarray(from, to), place);
    else for (let at = from; at < to; at++) picked[place + at - from] = bytes[at] as number;
    place += to - from;
  }
  return picked;
}

function pickOffsets(offsets: Uint32Array, ranges: Ranges): Uint32Array {
  const picked = new Uint32Array(countIn(ranges) + 1);
  for (let pair = 0, place = 0; pair < ranges.length; pair += 2) {
    const from = ranges[pair] as number;
    const shift = (picked[place] as number) - (offsets[from] as number);
    for (let at = from; at < (ranges[pair + 1] as number); at++) picked[++place] = (offsets[at + 1] as number) + shift;
  }
  return picked;
}
