import { EventEmitter } from 'node:events';
import type { Logger } from '@spillway/base';
import { EngineError } from '@spillway/engine';
import { createInbox, Events, type Msg, type MsgHdrs, type NatsConnection, type Status, type Subscription } from 'nats';
import { destroyAbandonedSockets } from './abandoned-sockets.ts';
import { placeOf } from './connect.ts';
import { Requests } from './requests.ts';
import type { ParsedConnection } from './urls.ts';
import { succeedsWithin } from '../waiting.ts';

/** How long the server has to answer. */
export const ANSWER_MS = 5000;
export const NO_BYTES = new Uint8Array(0);

/** How long a message that is in no hurry waits for another to share a write with. */
const RIDE_WAIT_MS = 5;
const HEADER_ROOM_BYTES = 1024;
const LARGEST_MESSAGE_BYTES = 8 * 1024 * 1024;

/** One header, ready to send. The client only calls `encode`, and its own header class is slow to fill. */
export function header(name: string, value: string | number): MsgHdrs {
  return { encode: () => Buffer.from(`NATS/1.0\r\n${name}: ${value}\r\n\r\n`) } as unknown as MsgHdrs;
}

/** The main thread's connection, with failures as `EngineError`s. */
export class Link extends EventEmitter<{ reconnected: [] }> {
  readonly place: string;
  readonly logger: Logger;
  readonly #connection: NatsConnection;
  readonly #inboxPrefix: string | undefined;
  readonly #requests: Requests;
  readonly #destroySocket: () => void;
  readonly #riders: [subject: string, bytes: Uint8Array][] = [];
  readonly #riderTimer = setTimeout(() => this.#sendRiders(), RIDE_WAIT_MS).unref();
  #maxPayload: number;
  #state: 'connected' | 'reconnecting' | 'closed' = 'connected';

  constructor(connection: NatsConnection, options: ParsedConnection, logger: Logger) {
    super();
    this.setMaxListeners(0);
    this.place = placeOf(options);
    this.logger = logger;
    this.#maxPayload = connection.info?.max_payload ?? LARGEST_MESSAGE_BYTES;
    this.#connection = connection;
    this.#inboxPrefix = options.inboxPrefix;
    this.#requests = new Requests(connection, options.inboxPrefix);
    this.#destroySocket = destroyAbandonedSockets(connection);
    void this.#watch();
  }

  get isConnected(): boolean {
    return this.#state === 'connected';
  }

  /** The most that one message may carry beside its headers. It can change with a reconnection. */
  get maxBytes(): number {
    this.#maxPayload = this.#connection.info?.max_payload ?? this.#maxPayload;
    return Math.min(this.#maxPayload, LARGEST_MESSAGE_BYTES) - HEADER_ROOM_BYTES;
  }

  newInbox(): string {
    return createInbox(this.#inboxPrefix);
  }

  /** Dropped during an outage, as the client would drop it at its next attempt to connect. */
  publish(subject: string, bytes: Uint8Array, reply?: string, headers?: MsgHdrs): void {
    this.#sendRiders();
    if (this.#state === 'connected') this.#connection.publish(subject, bytes, { reply, headers });
  }

  /** As `publish`, but it goes just before the next message, or soon if there is none. A write of its own costs a system call. */
  publishWithNext(subject: string, bytes: Uint8Array): void {
    if (this.#state === 'connected' && this.#riders.push([subject, bytes]) === 1) this.#riderTimer.refresh();
  }

  request(subject: string, bytes: Uint8Array, timeoutMs: number, headers?: MsgHdrs): Promise<Msg> {
    if (this.#state !== 'connected') return Promise.reject(this.#outage());
    this.#sendRiders();
    return this.#requests.send(subject, bytes, timeoutMs, headers);
  }

  subscribe(subject: string, receive: (message: Msg) => void, queue?: string): Subscription {
    if (this.#state === 'closed') throw this.#outage();
    return this.#connection.subscribe(subject, {
      queue,
      callback: (refusal, message) => {
        // An exception that reached the client would end its read loop for good.
        try {
          if (!refusal) receive(message);
        } catch (error) {
          this.logger.error({ err: error, subject }, 'A receiver threw');
        }
      },
    });
  }

  /** Ends a subscription once what the server has already sent to it is delivered. Never rejects. */
  async drain(subscription: Subscription): Promise<void> {
    if (this.#state === 'connected') await succeedsWithin(subscription.drain(), ANSWER_MS);
    else subscription.unsubscribe();
  }

  /** Resolves when the server has answered. It has no timeout: it rejects only if the connection is lost. */
  ping(): Promise<void> {
    this.#sendRiders();
    return this.#state === 'connected' ? this.#connection.flush() : Promise.reject(this.#outage());
  }

  async flush(): Promise<void> {
    if (!(await succeedsWithin(this.ping(), ANSWER_MS))) throw this.#outage();
  }

  /** Has everything that rests on the server's state set up again, as after a reconnection. */
  startAfresh(): void {
    if (this.#state === 'connected') this.emit('reconnected');
  }

  async close(): Promise<void> {
    this.#sendRiders();
    if (this.#state === 'connected') await succeedsWithin(this.#connection.flush(), 2000);
    this.#state = 'closed';
    this.#requests.fail(this.#outage());
    await succeedsWithin(this.#connection.close(), 500);
    this.#destroySocket();
  }

  #sendRiders(): void {
    if (this.#riders.length === 0) return;
    for (const [subject, bytes] of this.#riders.splice(0)) this.publish(subject, bytes);
  }

  #outage(): EngineError {
    return this.#state === 'closed'
      ? new EngineError('closed', 'The engine is closed.')
      : new EngineError('unavailable', `${this.place} cannot be reached.`);
  }

  async #watch(): Promise<void> {
    for await (const status of this.#connection.status()) {
      if (this.#state !== 'closed') this.#changed(status);
    }
  }

  #changed({ type, data, permissionContext: denied }: Status): void {
    if (type === Events.Disconnect) {
      this.#state = 'reconnecting';
      this.#riders.length = 0;
      this.logger.warn({ server: data }, 'Lost the connection to NATS; reconnecting');
      this.#requests.fail(this.#outage());
    } else if (type === Events.Reconnect) {
      this.#state = 'connected';
      this.logger.info({ server: data }, 'Reconnected to NATS');
      this.emit('reconnected');
    } else if (denied) {
      const message = `This NATS user is denied a ${denied.operation} to ${denied.subject}.`;
      this.logger.error({ ...denied }, message);
      const error = new EngineError('unavailable', message, { cause: new Denial(denied.subject) });
      this.#requests.fail(error, denied.operation === 'publish' ? denied.subject : undefined);
    } else if (type === Events.Error) {
      this.logger.warn({ code: data }, 'NATS reported an error');
    }
  }
}

/** The cause of an `EngineError` when the server's permissions forbid the call. Its message is the subject. */
export class Denial extends Error {}
