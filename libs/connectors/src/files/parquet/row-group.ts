import type { DuckDBAppender, DuckDBConnection, DuckDBDataChunk, DuckDBInstance } from '@duckdb/node-api';
import { sliceVector, type DataType, type Field, type Vector } from '@spillway/values';
import { appendVectors, chunkRows } from '../../duckdb/copy-in.ts';
import { sqlName, sqlText } from '../../duckdb/database.ts';
import { sqlTypeOf } from '../../duckdb/types.ts';

/** DuckDB's default. */
const mostRows = 122_880;
/** DuckDB needs several times this to write a group. Each column adds to it, or the footer would list too many short pieces. */
const mostBytes = { group: 8 * 1024 * 1024, column: 64 * 1024 };

/** The rows of one row group, in a table in memory that ends with its connection. Call `write` or `discard`, once. */
export class RowGroup {
  #rows = 0;
  #bytes = 0;

  private constructor(
    private readonly connection: DuckDBConnection,
    private readonly appender: DuckDBAppender,
    private readonly types: readonly DataType[],
  ) {}

  static async open(instance: DuckDBInstance, fields: readonly Field[]): Promise<RowGroup> {
    const connection = await instance.connect();
    try {
      const columns = fields.map(({ name, type }) => `${sqlName(name)} ${sqlTypeOf(type)}`);
      await connection.run(`BEGIN; CREATE TEMP TABLE rows (${columns.join(', ')})`);
      const types = fields.map(({ type }) => type);
      return new RowGroup(connection, await connection.createAppender('rows', 'main', 'temp'), types);
    } catch (error) {
      connection.closeSync();
      throw error;
    }
  }

  get isFull(): boolean {
    return this.#rows >= mostRows || this.#bytes >= bytesOfGroup(this.types.length);
  }

  append(chunk: DuckDBDataChunk, vectors: readonly Vector[]): void {
    appendVectors(this.appender, chunk, this.types, vectors);
    this.#rows += chunk.rowCount;
    this.#bytes += bytesOf(vectors);
  }

  /** Makes a Parquet file of it, on another thread. */
  async write(path: string): Promise<void> {
    try {
      this.appender.closeSync();
      const options = `FORMAT parquet, ROW_GROUP_SIZE ${mostRows + chunkRows}, USE_TMP_FILE false`;
      await this.connection.run(`COPY temp.rows TO ${sqlText(path)} (${options}); ROLLBACK`);
    } finally {
      this.connection.closeSync();
    }
  }

  discard(): void {
    this.appender.clear();
    this.appender.closeSync();
    this.connection.closeSync();
  }
}

/** Cuts wide rows into pieces of about a quarter of a group, so that no group ends far past its limit. */
export function* inPieces(vectors: readonly Vector[]): Generator<Vector[]> {
  const count = vectors[0]?.count ?? 0;
  const step = Math.ceil(count / Math.ceil((4 * bytesOf(vectors)) / bytesOfGroup(vectors.length)));
  for (let from = 0; from < count; from += step)
    yield vectors.map((vector) => sliceVector(vector, from, Math.min(from + step, count)));
}

function bytesOfGroup(columnCount: number): number {
  return mostBytes.group + columnCount * mostBytes.column;
}

/** About how much room they take in DuckDB. A text or a list takes 16 bytes besides its content, and each nested cell 8. */
function bytesOf(vectors: readonly Vector[], bytesPerCell = 0): number {
  let total = 0;
  for (const { count, data, offsets, children = [] } of vectors)
    total += (data?.length ?? 0) + count * (bytesPerCell + (offsets ? 16 : 0)) + bytesOf(children, 8);
  return total;
}
