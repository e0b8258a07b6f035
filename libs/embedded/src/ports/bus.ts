import type { Logger } from '@spillway/base';
import { EngineError, type Bus, type Receiver, type Subscription } from '@spillway/engine';
import { Broadcasts, machineTime } from '../processes/broadcasts.ts';
import { closedError } from '../errors.ts';
import type { TableStore } from '../store/table-store.ts';

type Reply = (bytes: Uint8Array) => void;

interface Subscriber {
  readonly receive: Receiver;
  readonly since: number;
}

/** A subject's subscribers by group. One without a group is a group of its own. */
type Groups = Map<string | Subscriber, Subscriber[]>;

interface Letter {
  readonly subject: string;
  readonly to: Subscriber;
  readonly bytes: Uint8Array;
  readonly reply: Reply;
}

const noReply: Reply = () => undefined;

/** Delivers within this engine. Only broadcasts reach other engines, where each group gets them once more. */
export class EmbeddedBus implements Bus {
  readonly #store: TableStore;
  readonly #logger: Logger;
  readonly #broadcasts: Broadcasts;
  readonly #subjects = new Map<string, Groups>();
  readonly #requests = new Set<(error: EngineError) => void>();
  #outbox: Letter[] = [];
  #state: 'open' | 'closed' = 'open';

  constructor(store: TableStore, logger: Logger) {
    this.#store = store;
    this.#logger = logger;
    this.#broadcasts = new Broadcasts(store);
  }

  publish(subject: string, bytes: Uint8Array): void {
    this.#route(subject, bytes, noReply);
  }

  broadcast(subject: string, bytes: Uint8Array): void {
    if (this.#state === 'closed') return;
    this.publish(subject, bytes);
    this.#broadcasts.send({ subject, bytes, sentAt: machineTime() }).catch((error: unknown) => {
      this.#logger.warn({ subject, err: error }, 'A broadcast did not reach other processes.');
    });
  }

  request(subject: string, bytes: Uint8Array, timeoutMs: number): Promise<Uint8Array> {
    if (this.#state === 'closed') return Promise.reject(closedError(this.#store.dir));
    if (!this.#subjects.has(subject)) {
      return Promise.reject(new EngineError('noResponders', `Nobody subscribes to ${subject}.`));
    }
    return new Promise((resolve, reject) => {
      const settle = (answer: Uint8Array | EngineError): void => {
        clearTimeout(timer);
        this.#requests.delete(settle);
        if (answer instanceof EngineError) reject(answer);
        else resolve(answer);
      };
      const timer = setTimeout(
        () => {
          settle(new EngineError('unavailable', `No answer on ${subject} within ${String(timeoutMs)} ms.`));
        },
        Math.min(timeoutMs, 2 ** 31 - 1),
      );
      this.#requests.add(settle);
      this.#route(subject, bytes, settle);
    });
  }

  subscribe(subject: string, receive: Receiver, group?: string): Subscription {
    const subscriber: Subscriber = { receive, since: machineTime() };
    const key = group ?? subscriber;
    const groups = this.#subjects.get(subject) ?? new Map<string | Subscriber, Subscriber[]>();
    const peers = groups.get(key) ?? [];
    peers.push(subscriber);
    if (this.#state === 'open') this.#subjects.set(subject, groups.set(key, peers));
    return {
      stop: (): void => {
        if (!peers.includes(subscriber)) return;
        peers.splice(peers.indexOf(subscriber), 1);
        if (peers.length === 0) groups.delete(key);
        if (groups.size === 0) this.#subjects.delete(subject);
      },
    };
  }

  flush(): Promise<void> {
    return this.#store.later(() => undefined);
  }

  /** Delivers the broadcasts of other processes. */
  poll(): void {
    for (const { subject, bytes, sentAt } of this.#broadcasts.receive()) this.#route(subject, bytes, noReply, sentAt);
  }

  close(): void {
    this.#state = 'closed';
    this.#subjects.clear();
    this.#outbox = [];
    for (const reject of this.#requests) reject(closedError(this.#store.dir));
  }

  #route(subject: string, bytes: Uint8Array, reply: Reply, sentAt = Infinity): void {
    for (const peers of this.#subjects.get(subject)?.values() ?? []) {
      const to = peers.shift();
      if (!to) continue;
      peers.push(to);
      if (to.since > sentAt) continue;
      // Not a microtask: two subscribers that answer each other would keep timers and I/O from ever running.
      if (this.#outbox.push({ subject, to, bytes, reply }) === 1) setImmediate(this.#deliver);
    }
  }

  readonly #deliver = (): void => {
    const letters = this.#outbox;
    this.#outbox = [];
    for (const { subject, to, bytes, reply } of letters) {
      try {
        to.receive(bytes, reply);
      } catch (error) {
        this.#logger.error({ subject, err: error }, 'A subscriber threw.');
      }
    }
  };
}
