import type { DuckDBDataChunk, DuckDBResult, DuckDBType } from '@duckdb/node-api';
import duckdb from '@duckdb/node-bindings';
import { chunkBytes, nullVector, type Column, type DataType, type Table } from '@spillway/values';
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
  let next: ReturnType<DuckDBResult['fetchChunk']> | undefined;
  let chunk = await result.fetchChunk();
  if (!chunk?.rowCount) yield { count: 0, columns: sources.map(emptyColumn) };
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
): { bytes: number; slice: (from: number, to: number) => Table } {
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
  return {
    bytes: bytesIn(opened),
    slice: (from, to) => ({ count: to - from, columns: slicers.map((slice) => slice(from, to)) }),
  };
}
