import { createRequire } from 'node:module';
import { MessageChannel, Worker } from 'node:worker_threads';
import { EngineError } from '@spillway/protocol';
import type { ConnectionOptions } from 'nats';
import { destroyAbandonedSockets } from './abandoned-sockets.ts';
import { placeOf, safeAuthenticator } from './connect.ts';
import { fileBehind } from './credentials.ts';
import { keep, type KeeperData, type KeeperOrder } from './keeper-thread.ts';
import { LeaseTable } from './lease-table.ts';
import type { Settings } from './settings.ts';
import type { ParsedConnection } from './urls.ts';
import { succeedsWithin } from './waiting.ts';

const CONFIRM_MS = 10_000;
const RESTART_MS = 250;

/** The main thread's side of the keeper thread, which starts when it is first needed and again if it dies. */
export class Keeper {
  readonly leases = new LeaseTable((page) => this.#thread?.postMessage({ kind: 'renew', page } satisfies KeeperOrder));
  readonly #options: ParsedConnection;
  readonly #settings: Settings;
  readonly #answers = new Map<string, KeeperOrder>();
  readonly #confirmations = new Map<number, () => void>();
  #nextId = 0;
  #thread: Worker | undefined;
  #isClosed = false;

  constructor(options: ParsedConnection, settings: Settings) {
    this.#options = options;
    this.#settings = settings;
  }

  /** Resolves once the thread is connected and the server has seen its subscriptions. */
  async ready(): Promise<void> {
    this.#start();
    if (await this.#confirmed(CONFIRM_MS)) return;
    if (this.#isClosed) throw new EngineError('closed', 'The engine is closed.');
    throw new EngineError(
      'unavailable',
      `${placeOf(this.#options)} cannot be reached by the thread that renews leases.`,
    );
  }

  answer(key: string, subject: string, bytes: Uint8Array): void {
    // Copied, since posting a view clones the whole buffer behind it.
    const order: KeeperOrder = { kind: 'answer', key, subject, bytes: new Uint8Array(bytes) };
    this.#answers.set(key, order);
    this.#thread?.postMessage(order);
  }

  async close(isConnected: boolean): Promise<void> {
    this.#isClosed = true;
    this.#thread?.postMessage({ kind: 'leave' } satisfies KeeperOrder);
    if (isConnected) await this.#confirmed(1000);
    await this.#thread?.terminate();
  }

  async #confirmed(timeoutMs: number): Promise<boolean> {
    const thread = this.#thread;
    if (!thread) return false;
    const id = this.#nextId++;
    const confirmation = new Promise<void>((resolve) => this.#confirmations.set(id, resolve));
    thread.postMessage({ kind: 'confirm', id } satisfies KeeperOrder);
    const ended = await succeedsWithin(confirmation, timeoutMs);
    this.#confirmations.delete(id);
    return ended && this.#thread === thread;
  }

  #start(): void {
    if (this.#thread || this.#isClosed) return;
    const { leaseMs, stuckMs, logger } = this.#settings;
    const credentialFile = fileBehind(this.#options.authenticator);
    const signer = this.#options.authenticator && !credentialFile ? this.#openSigner() : undefined;
    const pulse = new Int32Array(new SharedArrayBuffer(4));
    const workerData: KeeperData = {
      options: { ...withoutFunctions(this.#options), name: `${this.#options.name}-keeper` },
      credentialFile,
      signer,
      pulse,
      renewEveryMs: leaseMs / 8,
      stuckMs,
    };
    const transferList = signer ? [signer.port] : [];
    const thread = new Worker(threadSource(), { eval: true, execArgv: [], workerData, transferList });
    const pulsing = setInterval(() => Atomics.add(pulse, 0, 1), Math.min(stuckMs / 8, 1000)).unref();

    thread.on('message', (id: number) => this.#confirmations.get(id)?.());
    thread.on('error', (error) => logger.error({ err: error }, 'The thread that renews leases failed; restarting it'));
    thread.on('exit', () => {
      clearInterval(pulsing);
      this.#thread = undefined;
      for (const end of this.#confirmations.values()) end();
      setTimeout(() => this.#start(), RESTART_MS).unref();
    });
    for (const page of this.leases.pages) thread.postMessage({ kind: 'renew', page } satisfies KeeperOrder);
    for (const order of this.#answers.values()) thread.postMessage(order);
    this.#thread = thread;
  }

  /** The channel closes by itself when the thread ends. */
  #openSigner(): KeeperData['signer'] {
    const { port1, port2 } = new MessageChannel();
    const signal = new Int32Array(new SharedArrayBuffer(4));
    const authenticate = safeAuthenticator(this.#options, (error) =>
      this.#settings.logger.warn({ err: error }, 'The NATS authenticator failed'),
    );
    port1.on('message', (nonce: string | undefined) => {
      port1.postMessage(authenticate(nonce));
      Atomics.add(signal, 0, 1);
      Atomics.notify(signal, 0);
    });
    return { port: port2, signal };
  }
}

function threadSource(): string {
  const client = JSON.stringify(createRequire(import.meta.url).resolve('nats'));
  // A bundler that keeps function names wraps inner functions in calls to `__name`.
  return `const __name = (target) => target;
    (${keep.toString()})(require(${client}), require('node:worker_threads'), require('node:fs'), ${destroyAbandonedSockets.toString()});`;
}

function withoutFunctions(options: ConnectionOptions): ConnectionOptions {
  const plain = (object: object): object =>
    Object.fromEntries(Object.entries(object).filter(([, value]) => typeof value !== 'function'));
  return { ...plain(options), authenticator: undefined, tls: options.tls && plain(options.tls) };
}
