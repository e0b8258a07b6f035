import { DuckDBInstance, type DuckDBConnection } from '@duckdb/node-api';

export interface Database {
  readonly connection: DuckDBConnection;
  readonly close: () => void;
}

/** A private database that fetches nothing, leaves no files and stays small. */
export async function openDatabase(): Promise<Database> {
  const instance = await DuckDBInstance.create(':memory:', {
    autoinstall_known_extensions: 'false',
    autoload_known_extensions: 'false',
    // It would keep the whole file in memory.
    enable_external_file_cache: 'false',
    memory_limit: '512MiB',
    temp_directory: '',
    threads: '1',
  });
  const connection = await instance.connect();
  return {
    connection,
    close() {
      connection.closeSync();
      instance.closeSync();
    },
  };
}

export function sqlText(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

export function sqlName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}
