import { realpath } from 'node:fs/promises';
import { DuckDBTypeId, type DuckDBConnection, type DuckDBResult } from '@duckdb/node-api';
import duckdb from '@duckdb/node-bindings';
import { UsageError } from '@spillway/base';
import type { Column, Table } from '@spillway/values';
import type { Columns } from '../columns/columns.ts';
import type { ReadOptions } from '../options.ts';
import { quoted } from '../problems.ts';
import { openDatabase, sqlName, sqlText } from '../../duckdb/database.ts';
import { fineColumnsIn } from './fine-times.ts';
import { readVector } from './read-vector.ts';
import { copyOut } from '../../duckdb/copy-out.ts';
import { dataTypeOf } from '../../duckdb/types.ts';

export async function* readParquet(path: string, options: ReadOptions): AsyncGenerator<Table> {
  const { connection, close } = await openDatabase();
  let next: ReturnType<DuckDBResult['fetchChunk']> | undefined;
  let count = 0;
  try {
    const source = await sourceOf(connection, path);
    const expected = Number((await connection.runAndReadAll(`SELECT count(*) FROM ${source}`)).value(0, 0));
    const declared = options.columns ?? {};
    const fine = await fineColumnsIn(connection, source);
    const result = await connection.stream(await queryOf(connection, path, source, declared));
    const names = result.columnNames();
    const types = result.columnTypes();
    const isFine = names.map(
      (name) => fine.includes(name) && declared[name] !== 'timestamp' && declared[name] !== 'date',
    );
    for (let chunk = await result.fetchChunk(); chunk && chunk.rowCount > 0; chunk = await next) {
      // DuckDB decodes the next chunk on its own thread meanwhile.
      next = result.fetchChunk();
      next.catch(() => {});
      const { chunk: data, rowCount } = chunk;
      const columns = types.map((given, position): Column => {
        const [name, type] = [names[position] as string, dataTypeOf(given)];
        const source = duckdb.data_chunk_get_vector(data, position);
        if (!type) return { name, values: readVector(source, given, rowCount, isFine[position]) };
        return { name, type, isFine: isFine[position], vector: copyOut(source, type, rowCount) };
      });
      // The garbage collector cannot see this memory, and would be slow to free it.
      chunk.reset();
      count += rowCount;
      yield { count: rowCount, columns };
    }
    // A stream that fails may just end.
    if (count !== expected) throw new Error(`only ${count} of its ${expected} rows could be decoded`);
  } catch (cause) {
    if (cause instanceof UsageError) throw cause;
    const reason = (cause as Error).message.split('\n')[0];
    const place = count > 0 ? `${path}, after row ${count}` : path;
    const problem = /beyond what a Date|out of range for JS Date/.test(reason ?? '')
      ? 'a date is infinite, or beyond what a Date holds. Declare its column text.'
      : `this cannot be read as Parquet (${reason}). Export it again, or set format.`;
    throw new UsageError(`${place}: ${problem}`, { cause });
  } finally {
    await next?.catch(() => {});
    close();
  }
}

/** The columns whose times `readParquet` gives as text. */
export async function fineColumnsOf(path: string): Promise<string[]> {
  const { connection, close } = await openDatabase();
  try {
    return await fineColumnsIn(connection, await sourceOf(connection, path));
  } finally {
    close();
  }
}

/** DuckDB takes a path as a pattern, and folders like `year=2024` as columns. Both are turned off. */
async function sourceOf(connection: DuckDBConnection, path: string): Promise<string> {
  const file = await realpath(path);
  const pattern = sqlText(file.replace(/[*?[]/g, '[$&]'));
  const matches = (await connection.runAndReadAll(`FROM glob(${pattern})`)).getRows().flat();
  if (matches.length !== 1 || matches[0] !== file) {
    throw new UsageError(`${path}: a Parquet path cannot mix a backslash with *, ? or [. Rename the file.`);
  }
  return `read_parquet(${pattern}, hive_partitioning = false)`;
}

const finerThanJs = new Set([
  DuckDBTypeId.DECIMAL,
  DuckDBTypeId.DATE,
  DuckDBTypeId.TIMESTAMP,
  DuckDBTypeId.TIMESTAMP_NS,
  DuckDBTypeId.TIMESTAMP_TZ,
  DuckDBTypeId.TIMESTAMP_TZ_NS,
]);

/** Has DuckDB spell out what is declared as text, before a Date or a number can lose digits of it. */
async function queryOf(connection: DuckDBConnection, path: string, source: string, columns: Columns): Promise<string> {
  if (Object.keys(columns).length === 0) return `FROM ${source}`;
  await connection.run(`SET TimeZone = 'UTC'`);
  const empty = await connection.run(`FROM ${source} LIMIT 0`);
  const names = empty.columnNames();
  const missing = Object.keys(columns).find((name) => !names.includes(name));
  if (missing !== undefined) {
    throw new UsageError(
      `${path}: there is no column ${quoted(missing)}, only ${names.map(quoted).join(', ')}. Correct columns.`,
    );
  }
  const selected = names.map((name, position) => {
    const asText = columns[name] === 'text' && finerThanJs.has(empty.columnTypeId(position));
    return `#${position + 1}${asText ? '::VARCHAR' : ''} AS ${sqlName(name)}`;
  });
  return `SELECT ${selected.join(', ')} FROM ${source}`;
}
