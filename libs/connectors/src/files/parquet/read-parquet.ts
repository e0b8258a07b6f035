import type { DuckDBDataChunk, DuckDBResult, DuckDBType } from '@duckdb/node-api';
import duckdb from '@duckdb/node-bindings';
import { UsageError } from '@spillway/base';
import { chunkBytes, nullVector, type Column, type DataType, type Table } from '@spillway/values';
import { bytesIn, cellsIn, type Cells } from '../../duckdb/copy-out.ts';
import { openDatabase } from '../../duckdb/database.ts';
import { dataTypeOf } from '../../duckdb/types.ts';
import type { InputFile } from '../input-file.ts';
import type { ReadOptions } from '../options.ts';
import { planOf } from './read-plan.ts';
import { readVector } from './read-vector.ts';

interface Source {
  readonly name: string;
  readonly duckType: DuckDBType;
  /** Undefined if no vector can hold it. */
  readonly type: DataType | undefined;
  readonly isFine: boolean;
}

/** DuckDB's chunks have 2,048 rows, however wide. It decodes the next one ahead only if that is likely to be this small. */
const mostBytesAhead = 32 * chunkBytes;

/** What cannot be read exactly is refused before the first table. */
export async function* readParquet(file: InputFile, options: ReadOptions): AsyncGenerator<Table> {
  const { connection, close } = await openDatabase();
  let next: ReturnType<DuckDBResult['fetchChunk']> | undefined;
  let count = 0;
  try {
    const { query, rowCount, fine } = await planOf(connection, file, options.columns ?? {});
    const result = await connection.stream(query);
    const sources = result.columnNames().map((name, position): Source => {
      const duckType = result.columnType(position);
      return { name, duckType, type: dataTypeOf(duckType), isFine: fine.includes(name) };
    });
    if (rowCount === 0) yield { count, columns: sources.map(emptyColumn) };
    let chunk = await result.fetchChunk();
    while (chunk && chunk.rowCount > 0) {
      const { bytes, slice } = open(chunk, sources);
      next = bytes > mostBytesAhead ? undefined : result.fetchChunk();
      next?.catch(() => {});
      const step = Math.ceil(chunk.rowCount / Math.max(1, Math.ceil(bytes / chunkBytes)));
      try {
        for (let from = 0; from < chunk.rowCount; from += step) {
          const table = slice(from, Math.min(from + step, chunk.rowCount));
          count += table.count;
          yield table;
        }
      } finally {
        // The garbage collector cannot see this memory, and would be slow to free it.
        chunk.reset();
      }
      chunk = await (next ?? result.fetchChunk());
    }
    // A stream that fails may just end.
    if (count !== rowCount) throw new Error(`only ${count} of its ${rowCount} rows could be decoded`);
  } catch (cause) {
    if (cause instanceof UsageError) throw cause;
    const reason = (cause as Error).message.split('\n')[0];
    const place = count > 0 ? `${file.name}, after row ${count}` : file.name;
    // Only in a VARIANT can such a date be found this late.
    const problem = /beyond what a Date|out of range for JS Date/.test(reason ?? '')
      ? 'a date is infinite, or beyond what a Date holds. Declare its column text.'
      : `this cannot be read as Parquet (${reason}). Export it again, or set format.`;
    throw new UsageError(`${place}: ${problem}`, { cause });
  } finally {
    await next?.catch(() => {});
    close();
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
      const values = readVector(vector, duckType, rowCount, isFine);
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
