import { UsageError, type Logger } from '@spillway/base';
import type { ConnectionOptions } from 'nats';

export interface NatsEngineOptions {
  /** A URL, which may hold `user:password@` or `token@`, a comma-separated list of them, or the client's options. */
  readonly connection: string | ConnectionOptions;
  /** Engines in different namespaces share nothing. Default `spillway`. */
  readonly namespace?: string;
  /** The JetStream domain that holds the streams, such as a hub's when connecting to its leaf node. */
  readonly jetstreamDomain?: string;
  /** Copies of each stream. Default: 3 on a cluster, 1 on a lone server; existing streams keep theirs. */
  readonly replicas?: number;
  /** How long a dead or frozen worker keeps its messages. Use one value throughout a namespace. Default 20 s. */
  readonly leaseMs?: number;
  /** A main thread blocked for longer than this loses its leases and stops answering probes. Default 10 minutes. */
  readonly stuckMs?: number;
  /** The capacity of the namespace, divided among its streams. Lowering it deletes nothing. Default: the account's limit, or what was set before. */
  readonly maxBytes?: number;
  readonly logger: Logger;
}

export interface Settings extends NatsEngineOptions {
  readonly namespace: string;
  readonly leaseMs: number;
  readonly stuckMs: number;
}

const DAY_MS = 86_400_000;

/** Fills in the defaults. Throws a `UsageError` for a value that cannot work. */
export function settingsFrom(options: NatsEngineOptions): Settings {
  const { namespace = 'spillway', leaseMs = 20_000, stuckMs = 600_000 } = options;
  if (typeof namespace !== 'string' || namespace === '') {
    throw new UsageError('NATS: namespace is empty or not text. Give it a name, or leave it out to use "spillway".');
  }
  if (options.jetstreamDomain !== undefined && !/^[^\s\p{Cc}.*>]{1,255}$/u.test(options.jetstreamDomain)) {
    throw new UsageError(
      `NATS: jetstreamDomain is ${JSON.stringify(options.jetstreamDomain)}. ` +
        "Give the domain from the server's jetstream block, which has no space, dot, * or >.",
    );
  }
  requireWhole('replicas', options.replicas, 1, 5);
  requireWhole('leaseMs', leaseMs, 100, DAY_MS);
  requireWhole('stuckMs', stuckMs, 100, Number.MAX_SAFE_INTEGER);
  requireWhole('maxBytes', options.maxBytes, 65_536, Number.MAX_SAFE_INTEGER);
  return { ...options, namespace, leaseMs, stuckMs };
}

function requireWhole(name: string, value: number | undefined, least: number, most: number): void {
  if (value === undefined || (Number.isInteger(value) && value >= least && value <= most)) return;
  const range = most === Number.MAX_SAFE_INTEGER ? `of ${least} or more` : `from ${least} to ${most}`;
  throw new UsageError(`NATS: ${name} is ${value}. Set it to a whole number ${range}.`);
}
