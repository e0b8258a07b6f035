import { isUtf8 } from 'node:buffer';
import { PipelineError, UsageError } from '@spillway/base';
import { digest, parseJson } from '@spillway/values';
import { toJson } from '../../files/json/to-json.ts';
import { quoted } from '../../files/problems.ts';
import { keyText, type LookupContext } from '../lookup.ts';
import { unlessAborted } from '../unless-aborted.ts';
import { appendOnce, expireMarker } from './append-once.ts';
import { openConnection, preloadClient, type RedisConnection, type Send } from './connection.ts';
import { failureOf, keyReused, mayBeReplaced, replyOf } from './failure.ts';

export interface RedisLookupOptions {
  /** `redis://[user:password@]host[:port][/database]`, or `rediss://` for TLS. */
  readonly url: string;
  /** Put before each key. */
  readonly prefix?: string;
  /** How long the server may take over one batch, connecting included. Default: 5000. */
  readonly timeoutMs?: number;
  /** Each key holds a Redis list with one JSON row in each item, and a lookup gives an array of them. */
  readonly list?: boolean;
}

export interface RedisPutOptions extends LookupContext {
  /** The key expires this long after its last write. */
  readonly ttlSeconds?: number;
  /** For a list: older rows are dropped. */
  readonly keepLast?: number;
  /** For a list: a repeat of the write does nothing, and other rows under the same key are refused. Give `ctx.idempotencyKey`. */
  readonly idempotencyKey?: string;
  /** Takes other rows under the same `idempotencyKey` for a repeat too, as rows that hold the time need. */
  readonly rowsMayChange?: boolean;
}

export interface RedisLookup<Row> {
  /** The rows of the keys that have one, under the keys as they were given. */
  getMany<Key>(keys: readonly Key[], ctx?: LookupContext): Promise<Map<Key, Row>>;
  /** Sets each key's row, or with `list` appends to its rows, in one transaction. */
  putMany(entries: readonly (readonly [key: unknown, row: unknown])[], options?: RedisPutOptions): Promise<void>;
  /** Lets lookups in flight finish, then disconnects. A later lookup connects again. */
  close(): Promise<void>;
}

/** What a key holds: the items of a list, a string, or nothing. */
type Stored = Buffer[] | Buffer | null;

/**
 * A join's batched lookup over JSON values in Redis: one MGET for each batch, connected on first use and again after
 * a failure. Rejects with a PipelineError: `network` in an outage, `permissionDenied` for refused credentials, and
 * `invalidData` for a value that is not JSON or a key of another type.
 */
export function redisLookup<Row = Record<string, unknown>>(options: RedisLookupOptions): RedisLookup<Row> {
  const { url, prefix = '', timeoutMs = 5000, list = false } = options;
  const server = serverOf(url);
  if (!(timeoutMs > 0 && timeoutMs < 2 ** 31))
    throw new UsageError('redisLookup: timeoutMs must be from 1 to 2147483647.');
  preloadClient();
  let connection: RedisConnection | undefined;

  /** After a failover an open connection still leads to the old primary, so a batch that it refuses gets a new one. */
  async function run<T>(batch: (send: Send) => Promise<T>, mayReconnect = true): Promise<T> {
    const used = connection?.isUsable ? connection : (connection = openConnection(url, timeoutMs));
    try {
      return await used.run(batch);
    } catch (error) {
      if (!mayReconnect || !mayBeReplaced(error)) throw failureOf(server, error);
      void used.close();
      return run(batch, false);
    }
  }

  async function checkTypes(send: Send, names: readonly string[]): Promise<void> {
    const expected = list ? 'list' : 'string';
    const types = (await send(names.map((name) => ['TYPE', name]))).map(String);
    const at = types.findIndex((type) => type !== expected && type !== 'none');
    if (at === -1) return;
    throw new PipelineError(
      `${server}: the key ${quoted(names[at] as string)} holds a ${types[at]}, not a ${expected} (WRONGTYPE). Use another prefix, or store its rows as JSON in a ${expected}.`,
      { kind: 'invalidData', code: 'WRONGTYPE' },
    );
  }

  async function readStrings(send: Send, names: readonly string[]): Promise<Stored[]> {
    const [values] = (await send([['MGET', ...names]])) as [Stored[]];
    // MGET answers for a key of another type as it does for a missing one.
    const missed = names.filter((_, at) => values[at] === null);
    if (missed.length === 0) return values;
    const [existing] = await send([['EXISTS', ...missed]]);
    if (existing !== 0) await checkTypes(send, missed);
    return values;
  }

  async function readLists(send: Send, names: readonly string[]): Promise<Stored[]> {
    try {
      return (await send(names.map((name) => ['LRANGE', name, '0', '-1']))) as Stored[];
    } catch (error) {
      // The refusal names neither the key nor its type.
      if (replyOf(error).startsWith('WRONGTYPE')) await checkTypes(send, names);
      throw error;
    }
  }

  async function transact(names: readonly string[], writes: string[][], signal?: AbortSignal): Promise<void> {
    const replies = await run(async (send) => {
      // SET would replace a key of any type, and EXPIRE would have it deleted.
      await checkTypes(send, names);
      return signal?.aborted ? [] : send([['MULTI'], ...writes, ['EXEC']]);
    });
    // A command that fails inside a transaction is a value in its reply.
    const refusal = replies.flat().find((reply) => reply instanceof Error);
    if (refusal) throw failureOf(server, refusal);
  }

  /** Resolves before the marker is given its lifetime, so that the caller cannot fail once that has been sent. */
  function append(
    names: readonly string[],
    writes: string[][],
    rowsDigest: string,
    options: RedisPutOptions,
  ): Promise<void> {
    const { idempotencyKey = '', rowsMayChange, signal } = options;
    const marker = `${prefix}spillway:written:${idempotencyKey}`;
    return new Promise((resolve, reject) => {
      run(async (send) => {
        await checkTypes(send, names);
        if (signal?.aborted) return;
        const written = String(await send([appendOnce(marker, rowsDigest, writes)]));
        if (signal?.aborted) return;
        // The markers of 0.1.0 are empty.
        if (written !== rowsDigest && written !== '' && !rowsMayChange) throw keyReused(server);
        resolve();
        await send([expireMarker(marker)]);
      }).catch(reject);
    });
  }

  return {
    async getMany<Key>(keys: readonly Key[], ctx?: LookupContext) {
      ctx?.signal?.throwIfAborted();
      const rows = new Map<Key, Row>();
      if (keys.length === 0) return rows;
      const names = keys.map((key) => prefix + keyText(key));
      const reading = run((send) => (list ? readLists : readStrings)(send, names));
      (await unlessAborted(reading, ctx?.signal)).forEach((found, index) => {
        const parse = (bytes: Buffer): unknown => rowOf(server, names[index] as string, bytes);
        const row = Array.isArray(found) ? (found.length > 0 ? found.map(parse) : null) : found && parse(found);
        if (row !== null) rows.set(keys[index] as Key, row as Row);
      });
      return rows;
    },
    async putMany(entries, options = {}) {
      const { ttlSeconds, keepLast, idempotencyKey, signal } = options;
      signal?.throwIfAborted();
      checkCounts({ ttlSeconds, keepLast });
      if (entries.length === 0) return;
      const puts = entries.map(([key, row]) => [list ? 'RPUSH' : 'SET', prefix + keyText(key), toJson(row)]);
      const names = [...new Set(puts.map(([, name = '']) => name))];
      const writes = [...puts];
      for (const name of names) {
        if (list && keepLast) writes.push(['LTRIM', name, String(-keepLast), '-1']);
        if (ttlSeconds) writes.push(['EXPIRE', name, String(ttlSeconds)]);
      }
      const writing =
        list && idempotencyKey !== undefined
          ? append(names, writes, digest(puts), options)
          : transact(names, writes, signal);
      await unlessAborted(writing, signal);
    },
    async close() {
      const closing = connection;
      connection = undefined;
      await closing?.close();
    },
  };
}

/** The server's name for messages, without credentials. */
function serverOf(url: string): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (
    parsed?.host &&
    /^rediss?:$/.test(parsed.protocol) &&
    /^\/?\d*$/.test(parsed.pathname) &&
    !/[?#]|%(?![\da-f]{2})/i.test(url)
  ) {
    return `Redis at ${parsed.host}`;
  }
  throw new UsageError(
    'redisLookup: url is not like redis://user:password@host:6379/0. Percent-encode any special characters in the password.',
  );
}

/** Redis would refuse a fraction only after it had written the rows, and take a negative number as an order to delete. */
function checkCounts(counts: Readonly<Record<string, number | undefined>>): void {
  for (const [name, count] of Object.entries(counts)) {
    if (count === undefined || (Number.isSafeInteger(count) && count > 0)) continue;
    throw new UsageError(`putMany: ${name} is ${count}. Give a whole number from 1, or leave it out.`);
  }
}

function rowOf(server: string, key: string, bytes: Buffer): unknown {
  try {
    if (isUtf8(bytes)) return parseJson(bytes.toString());
  } catch {
    // The parser's message would quote the value.
  }
  throw new PipelineError(`${server}: the value of ${quoted(key)} is not JSON. Store the row as JSON text.`, {
    kind: 'invalidData',
    code: 'INVALID_JSON',
  });
}
