import { isUtf8 } from 'node:buffer';
import { PipelineError, UsageError, type FailureKind } from '@spillway/protocol';
import { parseJson } from '../files/json/parse-json.ts';
import { toJson } from '../files/json/to-json.ts';
import { quoted } from '../files/problems.ts';
import { keyText, type LookupContext } from './lookup.ts';
import { appendOnce } from './redis-append-once.ts';
import { openConnection, preloadClient, unlessAborted, type RedisConnection } from './redis-connection.ts';

export interface RedisLookupOptions {
  /** `redis://[user:password@]host[:port][/database]`, or `rediss://` for TLS. */
  readonly url: string;
  /** Put before each key. */
  readonly prefix?: string;
  /** How long one batch may take, connecting included. Default: 5000. */
  readonly timeoutMs?: number;
  /** Each key holds a Redis list with one JSON row in each item, and a lookup gives an array of them. */
  readonly list?: boolean;
}

export interface RedisPutOptions extends LookupContext {
  /** The key expires this long after its last write. */
  readonly ttlSeconds?: number;
  /** For a list: older rows are dropped. */
  readonly keepLast?: number;
  /** For a list: a write whose key was used in the last day does nothing. Give `ctx.idempotencyKey`. */
  readonly idempotencyKey?: string;
}

export interface RedisLookup<Row> {
  /** The rows of the keys that have one, under the keys as they were given. */
  getMany<Key>(keys: readonly Key[], ctx?: LookupContext): Promise<Map<Key, Row>>;
  /** Sets each key's row, or with `list` appends to its rows, in one transaction. */
  putMany(entries: readonly (readonly [key: unknown, row: unknown])[], options?: RedisPutOptions): Promise<void>;
  /** Lets lookups in flight finish, then disconnects. A later lookup connects again. */
  close(): Promise<void>;
}

/**
 * A join's batched lookup over JSON values in Redis: one MGET for each batch, connected on first use and again after
 * a failure. Rejects with a PipelineError: `network` in an outage, `permissionDenied` for refused credentials, and
 * `invalidData` for a value that is not JSON.
 */
export function redisLookup<Row = Record<string, unknown>>(options: RedisLookupOptions): RedisLookup<Row> {
  const { url, prefix = '', timeoutMs = 5000, list = false } = options;
  const server = serverOf(url);
  if (!(timeoutMs > 0 && timeoutMs < 2 ** 31))
    throw new UsageError('redisLookup: timeoutMs must be from 1 to 2147483647.');
  preloadClient();
  let connection: RedisConnection | undefined;

  function send(commands: readonly string[][], signal: AbortSignal | undefined): Promise<unknown[]> {
    if (!connection || connection.isBroken) connection = openConnection(url, timeoutMs);
    const replies = connection.send(commands).catch((error: unknown) => Promise.reject(failureOf(server, error)));
    return unlessAborted(replies, signal);
  }

  return {
    async getMany<Key>(keys: readonly Key[], ctx?: LookupContext) {
      ctx?.signal?.throwIfAborted();
      const rows = new Map<Key, Row>();
      if (keys.length === 0) return rows;
      const names = keys.map((key) => prefix + keyText(key));
      const commands = list ? names.map((name) => ['LRANGE', name, '0', '-1']) : [['MGET', ...names]];
      const replies = await send(commands, ctx?.signal);
      ((list ? replies : replies[0]) as (Buffer[] | Buffer | null)[]).forEach((found, index) => {
        const parse = (bytes: Buffer): unknown => rowOf(server, names[index] as string, bytes);
        const row = Array.isArray(found) ? (found.length > 0 ? found.map(parse) : null) : found && parse(found);
        if (row !== null) rows.set(keys[index] as Key, row as Row);
      });
      return rows;
    },
    async putMany(entries, { ttlSeconds, keepLast, idempotencyKey, signal } = {}) {
      signal?.throwIfAborted();
      checkCounts({ ttlSeconds, keepLast });
      if (entries.length === 0) return;
      const writes = entries.map(([key, row]) => [list ? 'RPUSH' : 'SET', prefix + keyText(key), toJson(row)]);
      for (const name of new Set(writes.map(([, name = '']) => name))) {
        if (list && keepLast) writes.push(['LTRIM', name, String(-keepLast), '-1']);
        if (ttlSeconds) writes.push(['EXPIRE', name, String(ttlSeconds)]);
      }
      if (list && idempotencyKey !== undefined) {
        await send([appendOnce(`${prefix}spillway:written:${idempotencyKey}`, writes)], signal);
        return;
      }
      const replies = await send([['MULTI'], ...writes, ['EXEC']], signal);
      // A command that fails inside a transaction is a value in its reply.
      const refusal = (replies.at(-1) as unknown[]).find((reply) => reply instanceof Error);
      if (refusal) throw failureOf(server, refusal);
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

const refusals: [RegExp, FailureKind, string][] = [
  [
    /^(NOAUTH|WRONGPASS|NOPERM|DENIED|ERR .*(AUTH|password))/,
    'permissionDenied',
    'refused access. Check the user and password in the URL, and their rights',
  ],
  [/^(LOADING|BUSY|TRYAGAIN|MASTERDOWN|CLUSTERDOWN|ERR max number)/, 'network', 'is not ready for lookups'],
  [
    /^(MOVED|ASK|CROSSSLOT)/,
    'logic',
    'is part of a Redis Cluster, which is not supported. Use a single server or a proxy',
  ],
  [/^WRONGTYPE/, 'invalidData', 'has a key that does not hold a list. Use another prefix'],
  [/^(READONLY|OOM|MISCONF|NOREPLICAS)/, 'network', 'takes no writes now'],
  [/^ERR DB index/, 'logic', 'has no such database. Correct the number in the URL'],
  [/^ERR\b/, 'unknown', 'refused the lookup'],
];

/** The server's own text is left out, as is the cause: an "unknown command" reply repeats the arguments of AUTH. */
function failureOf(server: string, error: unknown): PipelineError {
  const { code, message } = error as NodeJS.ErrnoException;
  const refusal = refusals.find(([reply]) => reply.test(message));
  if (refusal) {
    const word = message.replace(/ .*/s, '');
    return new PipelineError(`${server} ${refusal[2]} (${word}).`, { kind: refusal[1], code: word });
  }
  return new PipelineError(`${server} cannot be reached: ${code ?? message}.`, {
    kind: 'network',
    code: code ?? 'REDIS_UNAVAILABLE',
  });
}
