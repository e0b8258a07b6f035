import { allOf, andThen, type Eventually } from '@spillway/base';
import { applyPatch, type Patch } from './patch.ts';
import { rowsIn, sliceTable, tableOf, type Table } from './table.ts';

/** A stored chunk of rows: an array, or with a `base`, a table. If that base has rows, the table is a patch on them. */
interface Chunk {
  readonly base?: readonly Part[] | undefined;
  decoded(isInPart: boolean): Eventually<unknown>;
}

interface Part<C = Chunk> {
  readonly datum: C;
  readonly from: number;
  readonly to: number;
}

/** The rows from `start` to `end` of the parts. If there are none, the first part stands for their columns. */
export function partsWithin<C>(parts: readonly Part<C>[], start: number, end: number): Part<C>[] {
  if (start === end) return parts.slice(0, 1).map(({ datum, from }) => ({ datum, from, to: from }));
  const found: Part<C>[] = [];
  let position = 0;
  for (const { datum, from, to } of parts) {
    const part = { datum, from: from + Math.max(0, start - position), to: Math.min(to, from + end - position) };
    if (part.to > part.from) found.push(part);
    if ((position += to - from) >= end) break;
  }
  return found;
}

/** The chunks that hold the cells of the parts, each once. */
export function chunksUnder<C extends { readonly base?: readonly Part<C>[] | undefined }>(
  parts: readonly Part<C>[],
): C[] {
  const needed = new Set<C>();
  const need = ({ datum, from, to }: Part<C>): void => {
    needed.add(datum);
    if (datum.base) partsWithin(datum.base, from, to).forEach(need);
  };
  parts.forEach(need);
  return [...needed];
}

/** The rows of the parts, as one table or more for each. Each chunk is decoded once. */
export function loadTables(parts: readonly Part[]): Eventually<Table[]> {
  const chunks = chunksUnder(parts);
  return andThen(allOf(chunks.map((chunk) => chunk.decoded(true))), (contents) => {
    const decoded = new Map(chunks.map((chunk, at) => [chunk, contents[at]]));
    const tablesIn = ({ datum, from, to }: Part): Table[] => {
      const content = decoded.get(datum);
      if (!datum.base) return [tableOf((content as unknown[]).slice(from, to))];
      if (datum.base.length === 0) return [sliceTable(content as Table, from, to)];
      let position = from;
      const patched = (base: Table): Table =>
        applyPatch(sliceTable(content as Patch, position, (position += base.count)), base);
      return partsWithin(datum.base, from, to).flatMap(tablesIn).map(patched);
    };
    return parts.flatMap(tablesIn);
  });
}

export function rowsInAll(tables: readonly Table[]): unknown[] {
  const rows: unknown[] = [];
  for (const table of tables) for (const row of rowsIn(table)) rows.push(row);
  return rows;
}
