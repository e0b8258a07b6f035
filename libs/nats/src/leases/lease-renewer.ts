import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { MessageChannel, Worker } from 'node:worker_threads';
import { EngineError } from '@spillway/engine';
import type { Msg, Subscription } from 'nats';
import { placeOf, safeAuthenticator } from '../connection/connect.ts';
import { fileBehind } from '../connection/credentials.ts';
import type { LeaseRenewerData, LeaseRenewerOrder } from './renewer-messages.ts';
import { LeaseTable, RENEW, renewalsOf } from './lease-table.ts';
import { NO_BYTES, type Link } from '../connection/link.ts';
import { Pulse } from './pulse.ts';
import type { Settings } from '../settings.ts';
import type { ParsedConnection } from '../connection/urls.ts';
import { succeedsWithin } from '../waiting.ts';

const CONFIRM_MS = 10_000;
const RESTART_MS = 250;

/**
 * The main thread's side of the renewer thread, which starts when it is first needed and again if it dies.
 *
 * When the thread has not heard the main thread through NATS for a quarter of a lease, it stops renewing and answering, and the
 * main thread does so instead, if its own connection works. So a process keeps its leases just as long as it can use them.
 */
export class LeaseRenewer {
  readonly leases = new LeaseTable((page) =>
    this.#thread?.postMessage({ kind: 'renew', page } satisfies LeaseRenewerOrder),
  );
  readonly #link: Link;
  readonly #options: ParsedConnection;
  readonly #settings: Settings;
  readonly #answers = new Map<string, { readonly order: LeaseRenewerOrder; readonly subscription: Subscription }>();
  readonly #renewals = renewalsOf(this.leases.pages);
  readonly #pulse: Pulse;
  readonly #pulseSubject: string;
  readonly #beatEveryMs: number;
  #beating: NodeJS.Timeout | undefined;
  readonly #confirmations = new Map<number, () => void>();
  #nextId = 0;
  #thread: Worker | undefined;
  #isClosed = false;

  constructor(link: Link, options: ParsedConnection, settings: Settings) {
    this.#link = link;
    this.#beatEveryMs = Math.min(settings.leaseMs / 16, settings.stuckMs / 8, 1000);
    this.#pulse = new Pulse(Math.floor(settings.leaseMs / 4 / this.#beatEveryMs));
    this.#pulseSubject = link.newInbox();
    // At once, since a handler may block this thread before the next beat.
    link.on('reconnected', () => this.#thread && link.publish(this.#pulseSubject, NO_BYTES));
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
    const order: LeaseRenewerOrder = { kind: 'answer', key, subject, bytes: new Uint8Array(bytes) };
    const standIn = ({ reply }: Msg): void => {
      if (reply && this.#pulse.isUnheard) this.#link.publish(reply, bytes);
    };
    const replaced = this.#answers.get(key);
    this.#answers.set(key, { order, subscription: this.#link.subscribe(subject, standIn) });
    replaced?.subscription.unsubscribe();
    this.#thread?.postMessage(order);
  }

  async close(isConnected: boolean): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#beating);
    for (const { subscription } of this.#answers.values()) subscription.unsubscribe();
    this.#thread?.postMessage({ kind: 'leave' } satisfies LeaseRenewerOrder);
    if (isConnected) await this.#confirmed(1000);
    await this.#thread?.terminate();
  }

  async #confirmed(timeoutMs: number): Promise<boolean> {
    const thread = this.#thread;
    if (!thread) return false;
    const id = this.#nextId++;
    const confirmation = new Promise<void>((resolve) => this.#confirmations.set(id, resolve));
    thread.postMessage({ kind: 'confirm', id } satisfies LeaseRenewerOrder);
    const ended = await succeedsWithin(confirmation, timeoutMs);
    this.#confirmations.delete(id);
    return ended && this.#thread === thread;
  }

  #start(): void {
    if (this.#thread || this.#isClosed) return;
    const { leaseMs, stuckMs, logger } = this.#settings;
    const credentialFile = fileBehind(this.#options.authenticator);
    const signer = this.#options.authenticator && !credentialFile ? this.#openSigner() : undefined;
    const workerData: LeaseRenewerData = {
      options: { ...withoutFunctions(this.#options), name: `${this.#options.name}-renewer` },
      credentialFile,
      signer,
      pulse: { mostUnheard: this.#pulse.mostUnheard, cells: this.#pulse.cells, subject: this.#pulseSubject },
      renewEveryMs: leaseMs / 8,
      stuckMs,
    };
    const transferList = signer ? [signer.port] : [];
    const thread = new Worker(entryPath(), { execArgv: [], workerData, transferList });
    this.#beating ??= setInterval(() => this.#beat(), this.#beatEveryMs).unref();

    thread.on('message', (id: number) => this.#confirmations.get(id)?.());
    thread.on('error', (error) => logger.error({ err: error }, 'The thread that renews leases failed; restarting it'));
    thread.on('exit', () => {
      this.#thread = undefined;
      for (const end of this.#confirmations.values()) end();
      setTimeout(() => this.#start(), RESTART_MS).unref();
    });
    for (const page of this.leases.pages) thread.postMessage({ kind: 'renew', page } satisfies LeaseRenewerOrder);
    for (const { order } of this.#answers.values()) thread.postMessage(order);
    this.#thread = thread;
  }

  #beat(): void {
    const link = this.#link;
    this.#pulse.beat();
    // Word goes out only after a round trip, so that a connection which only sends does not pass for a working one.
    link.ping().then(
      () => {
        link.publish(this.#pulseSubject, NO_BYTES);
        if (this.#pulse.isUnheard) for (const subject of this.#renewals()) link.publish(subject, RENEW);
      },
      () => undefined,
    );
  }

  /** The channel closes by itself when the thread ends. */
  #openSigner(): LeaseRenewerData['signer'] {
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

/** Threads run built JavaScript. Found by the package's name, it is there also when this file is run from source or bundled. */
function entryPath(): string {
  return join(dirname(createRequire(import.meta.url).resolve('spillway')), 'lease-renewer.entry.js');
}

function withoutFunctions(options: ParsedConnection): ParsedConnection {
  const plain = (object: object): object =>
    Object.fromEntries(Object.entries(object).filter(([, value]) => typeof value !== 'function'));
  return {
    ...plain(options),
    servers: options.servers,
    authenticator: undefined,
    tls: options.tls && plain(options.tls),
  };
}
