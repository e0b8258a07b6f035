import { isIP } from 'node:net';
import { startServerTimeout } from '../server-timeout.ts';

/** Sends commands together, and gives their replies. */
export type Send = (commands: readonly string[][]) => Promise<unknown[]>;

/** One connection, used until anything goes wrong with it. */
export interface RedisConnection {
  readonly isUsable: boolean;
  /** Waits for the connection and runs `batch`. Rejects if the server takes over the time limit for all that. */
  run<T>(batch: (send: Send) => Promise<T>): Promise<T>;
  /** Takes no more batches, and disconnects when those in flight have ended. */
  close(): Promise<void>;
}

class NoAnswer extends Error {}

interface Client {
  sendCommand(command: string[]): Promise<unknown>;
}

const loadClient = (): Promise<typeof import('@redis/client')> => import('@redis/client');

/** Loading the client takes longer than an online request may. If it fails, the first connection says so. */
export function preloadClient(): void {
  loadClient().catch(() => {});
}

async function connect(url: string, signal: AbortSignal, onError: () => void): Promise<Client> {
  const { createClient, RESP_TYPES } = await loadClient();
  signal.throwIfAborted();
  const client = createClient({
    url,
    // RESP2 works with every server version and proxy.
    RESP: 2,
    // Retrying is the policy's decision; the client would queue commands while it tried.
    socket: { reconnectStrategy: false, connectTimeout: 0, signal, ...serverNameOf(url) },
    commandOptions: { timeout: undefined },
  });
  client.on('error', onError);
  await client.connect();
  // The time limit's timer keeps the process alive while a command is out.
  client.unref();
  return client.withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer });
}

/** Neither the client nor Node names the host in a TLS handshake, and servers that share an address need that. */
function serverNameOf(url: string): { readonly servername?: string } {
  const { protocol, hostname } = new URL(url);
  return protocol === 'rediss:' && !isIP(hostname.replace(/[[\]]/g, '')) ? { servername: hostname } : {};
}

export function openConnection(url: string, timeoutMs: number): RedisConnection {
  const controller = new AbortController();
  const { signal } = controller;
  const pending = new Set<Promise<unknown>>();
  let isRetired = false;
  const ready = connect(url, signal, () => (isRetired = true));
  ready.catch(() => controller.abort());

  return {
    get isUsable() {
      return !isRetired && !signal.aborted;
    },
    async run(batch) {
      // A server that has stopped answering would hold up every later command too, so the socket goes.
      const cancelTimeout = startServerTimeout(timeoutMs, () =>
        controller.abort(new NoAnswer(`no answer in ${timeoutMs} ms`)),
      );
      const reply = ready.then((client) =>
        batch((commands) => Promise.all(commands.map((command) => client.sendCommand(command)))),
      );
      pending.add(reply);
      try {
        return await reply;
      } catch (error) {
        throw signal.reason instanceof NoAnswer ? signal.reason : error;
      } finally {
        cancelTimeout();
        pending.delete(reply);
      }
    },
    async close() {
      isRetired = true;
      await Promise.allSettled(pending);
      controller.abort();
    },
  };
}
