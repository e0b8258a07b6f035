import { DuckDBInstance, type DuckDBConnection } from '@duckdb/node-api';
import duckdb from '@duckdb/node-bindings';

export interface Database {
  readonly connection: DuckDBConnection;
  readonly close: () => void;
}

type Settings = Readonly<Record<string, string>>;

const usualSettings: Settings = {
  autoinstall_known_extensions: 'false',
  autoload_known_extensions: 'false',
  temp_directory: '',
  threads: '1',
  // A query spins while it waits for these to read a file.
  async_threads: '0',
};

const readerSettings: Settings = { enable_external_file_cache: 'false' };

/** A private database that fetches nothing, leaves no files, and runs each query on the thread that asks. */
export async function openInstance(settings?: Settings): Promise<DuckDBInstance> {
  return new DuckDBInstance(await openForBindings(settings));
}

/** By their settings. */
const spares = new Map<Settings | undefined, Promise<duckdb.Database>>();

/** The same, for work that DuckDB's client has no method for. */
export function openForBindings(settings?: Settings): Promise<duckdb.Database> {
  const spare = spares.get(settings);
  spares.delete(settings);
  return spare ?? openNew(settings);
}

/** Starts on the next database with these settings, by default a reader's. It opens on another thread. */
export function openAhead(settings = readerSettings): void {
  const spare = openForBindings(settings);
  // A failure is reported to whoever takes it.
  spare.catch(() => undefined);
  spares.set(settings, spare);
}

function openNew(settings?: Settings): Promise<duckdb.Database> {
  const config = duckdb.create_config();
  for (const [name, value] of Object.entries({ ...usualSettings, ...settings })) duckdb.set_config(config, name, value);
  return duckdb.open(':memory:', config);
}

/** With no file cache, which would keep a whole file, it holds one row group. A memory limit would only refuse wide ones. */
export async function openDatabase(): Promise<Database> {
  const instance = await openInstance(readerSettings);
  const connection = await instance.connect();
  // It would fill a larger buffer while its reader waits, and then rest while the reader works.
  await connection.run(`SET max_streaming_buffer_size = '1KB'`);
  return {
    connection,
    close() {
      connection.closeSync();
      instance.closeSync();
    },
  };
}

let shared: Promise<DuckDBInstance> | undefined;

/** For work too small to be worth the 20 ms that a new database takes. This one stays open. */
export async function joinSharedDatabase(): Promise<Database> {
  const connection = await (await (shared ??= openInstance(readerSettings))).connect();
  return { connection, close: () => connection.closeSync() };
}

export function sqlText(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

export function sqlName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}
