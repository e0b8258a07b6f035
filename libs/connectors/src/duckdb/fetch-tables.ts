import type { DuckDBDataChunk, DuckDBResult, DuckDBType } from '@duckdb/node-api';
import duckdb from '@duckdb/node-bindings';
import { chunkBytes, concatVectors, nullVector, tableRows } from '@spillway/values';
import type { Column, DataType, Table, Vector } from '@spillway/values';
import { bytesIn, cellsIn, type Cells } from './copy-out.ts';
import { readValues } from './read-values.ts';
import { dataTypeOf } from './types.ts';

interface Source {
  readonly name: string;
  readonly duckType: DuckDBType;
  /** Undefined if no vector can hold it. */
  readonly type: DataType | undefined;
  readonly isFine: boolean;
}

/** DuckDB's chunks have 2,048 rows, however wide. It decodes the next one ahead only if that is likely to be this small. */
const mostBytesAhead = 32 * chunkBytes;

/**
 * A streamed result as tables of bounded size; one with no rows if it has none. `fine` names the columns whose times are
 * given as text. A stream that fails may just end, so the caller must count the rows.
 */
export async function* fetchTables(result: DuckDBResult, fine: readonly string[] = []): AsyncGenerator<Table> {
  const sources = result.columnNames().map((name, position): Source => {
    const duckType = result.columnType(position);
    return { name, duckType, type: dataTypeOf(duckType), isFine: fine.includes(name) };
  });
  const held: Part[] = [];
  for await (const part of partsOf(result, sources)) {
    if (held.length > 0 && !fitInTable([...held, part])) yield joined(held.splice(0));
    held.push(part);
    // The next is likely to be of this size, and is not waited for if it would not fit.
    if (!fitInTable([...held, part])) yield joined(held.splice(0));
  }
  if (held.length > 0) yield joined(held);
}

/** Some rows of one of DuckDB's chunks. */
interface Part extends Table {
  /** About how much room they take. */
  readonly bytes: number;
}

function fitInTable(parts: readonly Part[]): boolean {
  return sumOf(parts, 'count') <= tableRows && sumOf(parts, 'bytes') <= chunkBytes;
}

function sumOf(parts: readonly Part[], key: 'count' | 'bytes'): number {
  return parts.reduce((total, part) => total + part[key], 0);
}

function joined(parts: readonly Part[]): Table {
  const columns = (parts[0] as Part).columns.map((column, at): Column => {
    const all = parts.map((part) => part.columns[at] as Column);
    return column.vector
      ? { ...column, vector: concatVectors(all.map(({ vector }) => vector as Vector)) }
      : { ...column, values: all.flatMap(({ values }) => values as unknown[]) };
  });
  return { count: sumOf(parts, 'count'), columns };
}

async function* partsOf(result: DuckDBResult, sources: readonly Source[]): AsyncGenerator<Part> {
  let next: ReturnType<DuckDBResult['fetchChunk']> | undefined;
  let chunk = await result.fetchChunk();
  if (!chunk?.rowCount) yield { count: 0, bytes: 0, columns: sources.map(emptyColumn) };
  try {
    while (chunk && chunk.rowCount > 0) {
      const { bytes, slice } = open(chunk, sources);
      next = bytes > mostBytesAhead ? undefined : result.fetchChunk();
      next?.catch(() => {});
      const step = Math.ceil(chunk.rowCount / Math.max(1, Math.ceil(bytes / chunkBytes)));
      try {
        for (let from = 0; from < chunk.rowCount; from += step)
          yield slice(from, Math.min(from + step, chunk.rowCount));
      } finally {
        // The garbage collector cannot see this memory, and would be slow to free it.
        chunk.reset();
      }
      chunk = await (next ?? result.fetchChunk());
    }
  } finally {
    await next?.catch(() => {});
  }
}

function emptyColumn({ name, type }: Source): Column {
  return type ? { name, type, vector: nullVector(type, 0) } : { name, values: [] };
}

function open(
  { chunk, rowCount }: DuckDBDataChunk,
  sources: readonly Source[],
): { bytes: number; slice: (from: number, to: number) => Part } {
  const opened: Cells[] = [];
  const slicers = sources.map(({ name, duckType, type, isFine }, position): ((from: number, to: number) => Column) => {
    const vector = duckdb.data_chunk_get_vector(chunk, position);
    if (!type) {
      const values = readValues(vector, duckType, rowCount, isFine);
      return (from, to) => ({ name, values: values.slice(from, to) });
    }
    const cells = cellsIn(vector, type, rowCount);
    opened.push(cells);
    return (from, to) => ({ name, type, isFine, vector: cells.copy(from, to) });
  });
  // What no vector can hold has no known size, so such parts are not joined.
  const bytes = Math.max(bytesIn(opened), opened.length < sources.length ? chunkBytes : 0);
  return {
    bytes,
    slice: (from, to) => ({
      count: to - from,
      bytes: (bytes * (to - from)) / rowCount,
      columns: slicers.map((slice) => slice(from, to)),
    }),
  };
}
