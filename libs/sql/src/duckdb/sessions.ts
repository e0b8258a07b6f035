import type { DuckDBConnection, DuckDBInstance, DuckDBPreparedStatement } from '@duckdb/node-api';
import { openInstance } from '@spillway/connectors/duckdb';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';

export const macros: Readonly<Record<string, string>> = {
  ip: '(a, b) AS list_inner_product(a::DOUBLE[], b::DOUBLE[])',
  // The lists of one item name a value, so that it is worked out once and not for each element.
  l2_norm: `(v) AS list_transform([v::DOUBLE[]], lambda "spillway:v": list_transform(
    [coalesce(nullif(sqrt(list_inner_product("spillway:v", "spillway:v")), 0), 1)],
    lambda "spillway:size": list_transform("spillway:v", lambda "spillway:x": "spillway:x" / "spillway:size")
  ))[1][1]`,
  array_contains_any: '(a, b) AS list_has_any(a, b)',
  array_contains_all: '(a, b) AS list_has_all(a, b)',
};

/** The clocks tick in whole milliseconds, which is what a table keeps. */
const clocks = ['now', 'get_current_timestamp', 'transaction_timestamp', 'current_localtimestamp'].map(
  (name) => [name, `() AS date_trunc('millisecond', system.main.${name}())`] as const,
);

/** A connection, and the statements that it has prepared. One query uses it at a time. */
export class Session {
  private readonly statements = new LRUCache<string, DuckDBPreparedStatement>({
    max: 256,
    dispose: (statement) => statement.destroySync(),
  });

  constructor(readonly connection: DuckDBConnection) {}

  async prepared(sql: string): Promise<DuckDBPreparedStatement> {
    let statement = this.statements.get(sql);
    if (!statement) this.statements.set(sql, (statement = await this.connection.prepare(sql)));
    return statement;
  }
}

async function openLocked(): Promise<DuckDBInstance> {
  // An internal error in one query would otherwise fail every later one, for as long as the process lives.
  const instance = await openInstance({ enable_external_access: 'false', disable_database_invalidation: 'true' });
  const connection = await instance.connect();
  const definitions = [...Object.entries(macros), ...clocks].map(([name, body]) => `CREATE MACRO ${name}${body};`);
  const settings = ["TimeZone = 'UTC'", 'errors_as_json = true', 'lock_configuration = true'];
  await connection.run([...definitions, ...settings.map((setting) => `SET GLOBAL ${setting};`)].join('\n'));
  connection.closeSync();
  return instance;
}

let database: Promise<DuckDBInstance> | undefined;
const idle: Session[] = [];
/** A query holds one of Node's pool threads. One is left for files and name lookups. */
const inTurn = pLimit(Math.max(1, (Number.parseInt(process.env.UV_THREADPOOL_SIZE ?? '') || 4) - 1));

/** Lends a session of the process's one database. An abort interrupts its query, and rejects with the signal's reason. */
export function withSession<T>(work: (session: Session) => Promise<T>, signal?: AbortSignal): Promise<T> {
  return inTurn(async () => {
    const session = idle.pop() ?? (await openSession());
    let repeating: NodeJS.Timeout | undefined;
    // DuckDB forgets an interrupt that comes just before a query starts.
    const interrupt = (): void => void (repeating = setInterval(() => session.connection.interrupt(), 2));
    signal?.addEventListener('abort', interrupt);
    try {
      signal?.throwIfAborted();
      return await work(session);
    } catch (error) {
      signal?.throwIfAborted();
      throw error;
    } finally {
      signal?.removeEventListener('abort', interrupt);
      clearInterval(repeating);
      // An interrupt may have stopped a rollback, or be waiting for the next query.
      if (repeating) session.connection.closeSync();
      else idle.push(session);
    }
  });
}

async function openSession(): Promise<Session> {
  const connection = await (await (database ??= openLocked())).connect();
  return new Session(connection);
}
