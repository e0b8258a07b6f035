import { DuckDBTableFunction, type DuckDBDataChunk } from '@duckdb/node-api';
import duckdb from '@duckdb/node-bindings';
import { UsageError } from '@spillway/protocol';
import type { WriteOptions } from '../options.ts';
import type { Draft } from '../output.ts';
import { atRow, quoted } from '../problems.ts';
import { Spool } from '../spool.ts';
import { Table } from '../table.ts';
import { openDatabase, sqlText } from './duckdb.ts';
import { plainCopy, unusableName, widen, type Shape } from './shape.ts';
import { typeOf, writeVector } from './write-vector.ts';

/** Dates are spooled as their milliseconds, NaN for null, which is several times faster. */
type Column = unknown[] | Float64Array;

interface Chunk {
  readonly rowCount: number;
  readonly columns: readonly Column[];
}

/** DuckDB holds a row group in memory, so wide rows get shorter groups. */
const rowGroupBytes = 16 * 1024 * 1024;
const maxRowGroupRows = 122_880;

/** Spools every row first: a Parquet file has one schema, and the last row may still change it. */
export async function writeParquet(
  draft: Draft,
  batches: AsyncIterable<unknown[]>,
  { signal }: WriteOptions,
): Promise<void> {
  const table = new Table(draft.path);
  const shapes: Shape[] = [];
  const spool = new Spool<Chunk>(draft.scratch);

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
    }
    // Parquet has no file without columns.
    const [names, types] = shapes.length > 0 ? [table.names, shapes] : [['value'], ['null' as const]];
    const groupRows = Math.min(Math.ceil((rowGroupBytes * table.rowCount) / spool.byteLength) || 1, maxRowGroupRows);
    await copyToFile(draft, { names, shapes: types, chunks: spool.batches(), groupRows }, signal);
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

interface Content {
  readonly names: readonly string[];
  readonly shapes: readonly Shape[];
  readonly chunks: Iterator<Chunk, undefined>;
  readonly groupRows: number;
}

async function copyToFile(
  draft: Draft,
  { names, shapes, chunks, groupRows }: Content,
  signal?: AbortSignal,
): Promise<void> {
  const { connection, close } = await openDatabase();
  const spooled = DuckDBTableFunction.create({
    name: 'spooled',
    bindFunction: (info) =>
      names.forEach((name, position) => info.addResultColumn(name, typeOf(shapes[position] ?? 'null'))),
    initFunction: () => {},
    mainFunction: (_, output) => fill(output, shapes, signal?.aborted ? undefined : chunks.next().value),
  });
  try {
    connection.registerTableFunction(spooled);
    await connection.run(
      `COPY (FROM spooled()) TO ${sqlText(draft.file)} (FORMAT parquet, ROW_GROUP_SIZE ${groupRows})`,
    );
  } finally {
    spooled.destroySync();
    close();
  }
}

/** An output with no rows ends the scan. */
function fill(output: DuckDBDataChunk, shapes: readonly Shape[], chunk: Chunk | undefined): void {
  output.rowCount = chunk?.rowCount ?? 0;
  if (!chunk) return;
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
