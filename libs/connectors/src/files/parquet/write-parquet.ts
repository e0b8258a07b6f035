import { setImmediate } from 'node:timers/promises';
import { DuckDBDataChunk } from '@duckdb/node-api';
import duckdb from '@duckdb/node-bindings';
import { UsageError } from '@spillway/base';
import { maxBatchRows } from '../batches.ts';
import type { WriteOptions } from '../options.ts';
import type { Draft } from '../output.ts';
import { atRow, quoted } from '../problems.ts';
import { Spool } from '../spool.ts';
import { Table } from '../table.ts';
import { budgetFor, bytesOf, type Budget } from './budget.ts';
import { openDatabase, sqlName, sqlText } from '../../duckdb/database.ts';
import { plainCopy, unusableName, widen, type Shape } from './shape.ts';
import { sqlType, typeOf, writeVector } from './write-vector.ts';

/** Dates are spooled as their milliseconds, NaN for null, which is several times faster. */
type Column = unknown[] | Float64Array;

interface Chunk {
  readonly rowCount: number;
  readonly columns: readonly Column[];
}

/** Spools every row first: a Parquet file has one schema, and the last row may still change it. */
export async function writeParquet(
  draft: Draft,
  batches: AsyncIterable<unknown[]>,
  { signal }: WriteOptions,
): Promise<void> {
  const table = new Table(draft.path);
  const shapes: Shape[] = [];
  const spool = new Spool<Chunk>(draft.scratch);
  let chunkRows = 0;
  let chunkBytes = 0;
  let largestChunkBytes = 1;

  function prepare(values: unknown[], position: number): Column {
    let shape = shapes[position] ?? 'null';
    let index = 0;
    try {
      for (; index < values.length; index++) {
        let value = values[index];
        if (typeof value !== 'number' && typeof value !== 'string' && !(value instanceof Date)) {
          value = values[index] = plainCopy(value);
        }
        shape = widen(shape, value);
        chunkBytes += bytesOf(value);
      }
    } catch (error) {
      throw atRow(error, draft.path, table.rowCount - values.length + index + 1, table.names[position]);
    }
    shapes[position] = shape;
    if (shape !== 'date') return values;
    const times = new Float64Array(values.length);
    for (let row = 0; row < times.length; row++) times[row] = (values[row] as Date | null)?.getTime() ?? NaN;
    return times;
  }

  try {
    for await (const rows of batches) {
      const columns = table.add(rows);
      if (columns.length > shapes.length) checkNames(draft.path, table.names);
      spool.add({ rowCount: rows.length, columns: columns.map(prepare) });
      largestChunkBytes = Math.max(largestChunkBytes, chunkBytes);
      // DuckDB joins short batches into whole chunks.
      if ((chunkRows += rows.length) >= maxBatchRows) chunkRows = chunkBytes = 0;
    }
    // Parquet has no file without columns.
    const [names, types] = shapes.length > 0 ? [table.names, shapes] : [['value'], ['null' as const]];
    const { groupRows, memoryBytes } = budgetFor(types, largestChunkBytes);
    // The budget is an estimate (a null takes the room of a whole struct), and must not be what fails a long job.
    for (let factor = 1; ; factor *= 4) {
      const content = { names, shapes: types, chunks: spool.batches(), groupRows, memoryBytes: memoryBytes * factor };
      try {
        await copyToFile({ ...draft, scratch: `${draft.scratch}-${factor}` }, content, signal);
        return;
      } catch (error) {
        if (factor >= 64 || !String(error).includes('Out of Memory')) throw error;
      }
    }
  } finally {
    spool.close();
  }
}

function checkNames(path: string, names: readonly string[]): void {
  const name = unusableName(names);
  if (name === undefined) return;
  throw new UsageError(
    `${path}: the column name ${quoted(name)} is empty, holds a NUL or differs from another only in letter case. ` +
      'Rename it, or write JSON Lines.',
  );
}

interface Content extends Budget {
  readonly names: readonly string[];
  readonly shapes: readonly Shape[];
  readonly chunks: Iterable<Chunk>;
}

/**
 * Goes through a table on disk. A table function would spare that copy, but DuckDB's thread then waits for
 * this one, and process.exit() waits for DuckDB's for ever. The table is thrown away, so it gets no log and no last
 * checkpoint.
 */
async function copyToFile(
  draft: Draft,
  { names, shapes, chunks, groupRows, memoryBytes }: Content,
  signal?: AbortSignal,
): Promise<void> {
  const { connection, close } = await openDatabase();
  try {
    const columns = names.map((name, position) => `${sqlName(name)} ${sqlType(shapes[position] ?? 'null')}`);
    await connection.run(`
      SET memory_limit = '${memoryBytes}B';
      SET temp_directory = ${sqlText(`${draft.scratch}-spill`)};
      SET force_compression = 'uncompressed';
      SET write_buffer_row_group_count = 1;
      PRAGMA disable_checkpoint_on_shutdown;
      ATTACH ${sqlText(`${draft.scratch}.duckdb`)} AS staging (ROW_GROUP_SIZE ${groupRows}, RECOVERY_MODE no_wal_writes);
      CREATE TABLE staging.main.rows (${columns.join(', ')})`);
    const appender = await connection.createAppender('rows', 'main', 'staging');
    try {
      const output = DuckDBDataChunk.create(shapes.map(typeOf));
      let unflushed = 0;
      for (const chunk of chunks) {
        fill(output, shapes, chunk);
        appender.appendDataChunk(output);
        if ((unflushed += chunk.rowCount) >= groupRows) {
          appender.flushSync();
          unflushed = 0;
        }
        await setImmediate();
        signal?.throwIfAborted();
      }
    } finally {
      appender.closeSync();
    }
    await connection.run(
      `COPY staging.main.rows TO ${sqlText(draft.file)} (FORMAT parquet, ROW_GROUP_SIZE ${groupRows})`,
    );
  } finally {
    close();
  }
}

function fill(output: DuckDBDataChunk, shapes: readonly Shape[], chunk: Chunk): void {
  output.reset();
  output.rowCount = chunk.rowCount;
  shapes.forEach((shape, position) => {
    const column = chunk.columns[position] ?? new Array<null>(chunk.rowCount).fill(null);
    const values = Array.isArray(column) ? column : datesOf(column, shape);
    writeVector(duckdb.data_chunk_get_vector(output.chunk, position), shape, values);
  });
}

function datesOf(times: Float64Array, shape: Shape): unknown[] {
  const values = new Array<unknown>(times.length);
  for (let index = 0; index < times.length; index++) {
    const time = times[index] ?? NaN;
    values[index] = Number.isNaN(time) ? null : shape === 'date' ? time : new Date(time);
  }
  return values;
}
