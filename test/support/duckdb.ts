import { DuckDBInstance } from '@duckdb/node-api';

/** The rows of a query, as JSON, from a database of its own. */
export async function duckdb(sql: string): Promise<unknown[][]> {
  const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' });
  const connection = await instance.connect();
  try {
    return (await connection.runAndReadAll(sql)).getRowsJson();
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}

/** The name and the type of each column of a file. */
export async function schemaOf(file: string): Promise<string[]> {
  return (await duckdb(`SELECT column_name || ' ' || column_type FROM (DESCRIBE FROM '${file}')`)).flat() as string[];
}
