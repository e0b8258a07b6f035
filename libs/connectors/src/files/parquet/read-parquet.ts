import { stat } from 'node:fs/promises';
import { UsageError } from '@spillway/base';
import type { Table } from '@spillway/values';
import { joinSharedDatabase, openDatabase } from '../../duckdb/database.ts';
import { fetchTables } from '../../duckdb/fetch-tables.ts';
import type { InputFile } from '../input-file.ts';
import type { ReadOptions } from '../options.ts';
import { planOf } from './read-plan.ts';

/** A larger file gets a database of its own, whose memory is given back at its end. */
const smallBytes = 8 * 1024 * 1024;

/** What cannot be read exactly is refused before the first table. */
export async function* readParquet(file: InputFile, options: ReadOptions): AsyncGenerator<Table> {
  const { connection, close } = await ((await stat(file.path)).size < smallBytes
    ? joinSharedDatabase()
    : openDatabase());
  let count = 0;
  try {
    // Left to itself, DuckDB reads row groups ahead of a slow consumer.
    await connection.run('SET read_ahead_depth = 0');
    const { query, rowCount, fine } = await planOf(connection, file, options.columns ?? {});
    for await (const table of fetchTables(await connection.stream(query), fine)) {
      count += table.count;
      yield table;
    }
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
    close();
  }
}
