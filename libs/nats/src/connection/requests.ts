import { EngineError } from '@spillway/engine';
import { createInbox, type Msg, type MsgHdrs, type NatsConnection } from 'nats';

interface Pending {
  readonly subject: string;
  readonly deadline: number;
  resolve(message: Msg): void;
  reject(error: EngineError): void;
}

const SWEEP_MS = 20;
/** A longer pause means that this thread was blocked, which is no fault of the other side. */
const LONGEST_COUNTED_PAUSE_MS = 200;

/** Requests on one inbox and one timer. The client's own cost a timer, a stack trace and several promises each. */
export class Requests {
  readonly #connection: NatsConnection;
  readonly #inbox: string;
  readonly #pending = new Map<number, Pending>();
  #nextId = 0;
  #sweeper: NodeJS.Timeout | undefined;
  #sweptAt = 0;
  #awakeMs = 0;

  constructor(connection: NatsConnection, inboxPrefix: string | undefined) {
    this.#connection = connection;
    this.#inbox = `${createInbox(inboxPrefix)}.`;
    connection.subscribe(`${this.#inbox}*`, { callback: (error, message) => error ?? this.#answered(message) });
  }

  send(subject: string, bytes: Uint8Array, timeoutMs: number, headers?: MsgHdrs): Promise<Msg> {
    return new Promise((resolve, reject) => {
      const id = this.#nextId++;
      this.#connection.publish(subject, bytes, { reply: `${this.#inbox}${id}`, headers });
      if (!this.#sweeper) {
        this.#sweptAt = performance.now();
        this.#sweeper = setInterval(() => this.#sweep(), SWEEP_MS).unref();
      }
      this.#pending.set(id, { subject, deadline: this.#clock() + timeoutMs, resolve, reject });
    });
  }

  /** Rejects every request that waits, or only those sent to `subject`. */
  fail(error: EngineError, subject?: string): void {
    for (const [id, pending] of this.#pending) {
      if (subject !== undefined && pending.subject !== subject) continue;
      this.#pending.delete(id);
      pending.reject(error);
    }
  }

  #answered(message: Msg): void {
    const id = Number(message.subject.slice(this.#inbox.length));
    const pending = this.#pending.get(id);
    if (!pending) return;
    this.#pending.delete(id);
    const status = message.headers?.code;
    if (!status) pending.resolve(message);
    else if (status === 503) pending.reject(new EngineError('noResponders', `Nobody listens on ${pending.subject}.`));
    else pending.reject(new EngineError('unavailable', `NATS answered ${message.headers?.status}.`));
  }

  #clock(): number {
    return this.#awakeMs + Math.min(performance.now() - this.#sweptAt, LONGEST_COUNTED_PAUSE_MS);
  }

  #sweep(): void {
    // Judged by the previous sweep's time, so that the socket has been read since the deadline passed.
    for (const [id, pending] of this.#pending) {
      if (pending.deadline > this.#awakeMs) continue;
      this.#pending.delete(id);
      pending.reject(new EngineError('unavailable', `No answer came from ${pending.subject} in time.`));
    }
    this.#awakeMs = this.#clock();
    this.#sweptAt = performance.now();
    if (this.#pending.size > 0) return;
    clearInterval(this.#sweeper);
    this.#sweeper = undefined;
  }
}
