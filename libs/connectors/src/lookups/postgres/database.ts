import type * as Pg from 'pg';
import { startServerTimeout } from '../server-timeout.ts';
import { unlessAborted } from '../unless-aborted.ts';
import { failureOf } from './failure.ts';

/** A value as Postgres spells it. */
export type Cell = string | null;

export interface Answer {
  readonly fields: readonly { readonly name: string; readonly dataTypeID: number }[];
  readonly rows: Cell[][];
  readonly rowCount: number | null;
}

/** Runs one statement with these values bound. Without a list of values, it runs any number, and its answer is of no use. */
export type Query = (text: string, values?: readonly (Cell | Buffer)[]) => Promise<Answer>;

/** One connection, held until it is released or dropped. Its queries reject as soon as the signal aborts or the time is up. */
export interface Session {
  readonly query: Query;
  /** Gives the connection back to the pool. */
  readonly release: () => void;
  /** Closes the connection, which stops its statement and takes back its transaction. After `release` it does nothing. */
  readonly drop: () => void;
}

export interface DatabaseOptions {
  readonly url: string;
  /** For each statement. */
  readonly timeoutMs?: number | undefined;
  readonly maxConnections?: number | undefined;
}

export const defaultTimeoutMs = 60_000;
const longestConnectMs = 10_000;

/** The spellings that the readers know, whatever the server's defaults are. */
const spellings = 'SET DateStyle = ISO; SET extra_float_digits = 3; SET bytea_output = hex';

/** pg's own parsers round numbers and shift dates, and any other code in the process can replace them. */
const asText = { getTypeParser: () => (text: string) => text } as Pg.CustomTypesConfig;

export const loadClient = (): Promise<typeof Pg> => import('pg');

/** A pool of connections, which are made when they are needed, and keep no idle process alive. */
export class Database {
  /** What messages call it: the server without credentials, and the table. */
  readonly place: string;
  private pool: Promise<Pg.Pool> | undefined;
  private readonly inFlight = new Set<Promise<unknown>>();
  private readonly prepared = new WeakSet<Pg.PoolClient>();

  constructor(
    private readonly options: DatabaseOptions,
    table?: string,
  ) {
    const { host, searchParams } = new URL(options.url);
    const address = searchParams.get('host') ?? host;
    this.place = `Postgres${address && ` at ${address}`}${table ? `, table ${table}` : ''}`;
    // Loading the client takes longer than an online request may. If it fails, the first connection says so.
    loadClient().catch(() => {});
  }

  /** Runs `work` on a connection of its own. Rejects with a PipelineError, or with the reason of `signal`. */
  async run<T>(signal: AbortSignal | undefined, work: (query: Query) => Promise<T>): Promise<T> {
    const running = this.inSession(signal, work);
    this.inFlight.add(running);
    try {
      return await running;
    } catch (error) {
      throw this.failure(error, signal);
    } finally {
      this.inFlight.delete(running);
    }
  }

  failure(error: unknown, signal: AbortSignal | undefined): unknown {
    return signal?.aborted ? signal.reason : failureOf(this.place, error);
  }

  async open(signal: AbortSignal | undefined): Promise<Session> {
    signal?.throwIfAborted();
    const connecting = (this.pool ??= openPool(this.options)).then((pool) => pool.connect());
    const client = await unlessAborted(connecting, signal).catch((error: unknown) => {
      connecting.then((late) => late.release()).catch(() => {});
      throw error;
    });
    const session = sessionOn(client, this.options.timeoutMs ?? defaultTimeoutMs, signal);
    if (this.prepared.has(client)) return session;
    await session.query(spellings).catch((error: unknown) => {
      session.drop();
      throw error;
    });
    this.prepared.add(client);
    return session;
  }

  async close(): Promise<void> {
    const closing = this.pool;
    this.pool = undefined;
    // A pool that has ended never answers those who still wait for a connection.
    await Promise.allSettled(this.inFlight);
    await (await closing)?.end();
  }

  private async inSession<T>(signal: AbortSignal | undefined, work: (query: Query) => Promise<T>): Promise<T> {
    const session = await this.open(signal);
    try {
      const result = await work(session.query);
      session.release();
      return result;
    } catch (error) {
      // After any other failure, such as a write to what has become a replica, a new connection may do better.
      if (failureOf(this.place, error).kind === 'invalidData')
        await session.query('ROLLBACK').then(session.release, () => {});
      throw error;
    } finally {
      session.drop();
    }
  }
}

async function openPool({ url, timeoutMs = defaultTimeoutMs, maxConnections = 4 }: DatabaseOptions): Promise<Pg.Pool> {
  const pg = await loadClient();
  const connectMs = Math.min(timeoutMs, longestConnectMs);

  /** The pool's own time limit would also count the wait for a free connection. */
  class Client extends pg.Client {
    constructor(config?: string | Pg.ClientConfig) {
      super(config);
      const cancelTimeout = startServerTimeout(connectMs, () => this.connection.stream.destroy(noAnswer(connectMs)));
      this.once('connect', cancelTimeout).once('end', cancelTimeout);
      // A login that the client gives up would leave its socket open.
      this.connection.once('error', () => this.connection.stream.destroy());
      // The query that is out, or the next, rejects with the same error.
      this.on('error', () => {});
    }
  }

  return new pg.Pool({
    Client,
    connectionString: url,
    max: maxConnections,
    allowExitOnIdle: true,
    // A statement is sent without waiting for the answer to the one before it.
    pipeline: true,
    keepAlive: true,
    keepAliveInitialDelayMillis: 30_000,
    fallback_application_name: 'spillway',
    types: asText,
    // The pool has already dropped an idle connection that broke.
  }).on('error', () => {});
}

function noAnswer(ms: number): Error {
  return new Error(`no answer in ${ms} ms`);
}

function sessionOn(client: Pg.PoolClient, timeoutMs: number, signal: AbortSignal | undefined): Session {
  let held: Pg.PoolClient | undefined = client;
  let queriesOut = 0;

  function release(isBroken = false): void {
    signal?.removeEventListener('abort', onAbort);
    held?.release(isBroken);
    held = undefined;
  }
  /** The query that is out rejects with `reason`. */
  function drop(reason?: Error): void {
    if (!held) return;
    if (queriesOut > 0) {
      void cancelStatement(client);
      client.connection.stream.destroy(reason);
    }
    release(true);
  }
  const onAbort = (): void => drop();
  signal?.addEventListener('abort', onAbort);

  const query: Query = async (text, values) => {
    signal?.throwIfAborted();
    // The extended protocol takes one statement only.
    const config = { text, values, rowMode: 'array', queryMode: values && 'extended' } as Pg.QueryArrayConfig;
    const cancelTimeout = startServerTimeout(timeoutMs, () => drop(noAnswer(timeoutMs)));
    queriesOut++;
    try {
      return await client.query<Cell[]>(config);
    } finally {
      queriesOut--;
      cancelTimeout();
    }
  };
  return { query, release: () => release(), drop: () => drop() };
}

/** What pg has for this, but leaves out of its types. */
type Cancellable = Pg.PoolClient & { readonly processID: number; readonly secretKey: number };
type Canceller = Pg.Connection & {
  connect(portOrPath: number | string, host?: string): void;
  cancel(processID: number, secretKey: number): void;
};

/** A server does not notice a closed connection while it works or waits for a lock. */
async function cancelStatement(client: Pg.PoolClient): Promise<void> {
  const { host, port, processID, secretKey } = client as Cancellable;
  const connection = new (await loadClient()).Connection() as Canceller;
  const timer = setTimeout(() => connection.stream.destroy(), 1000);
  connection.on('error', () => {}).on('end', () => clearTimeout(timer));
  connection.on('connect', () => connection.cancel(processID, secretKey));
  if (host.startsWith('/')) connection.connect(`${host}/.s.PGSQL.${port}`);
  else connection.connect(port, host);
}
