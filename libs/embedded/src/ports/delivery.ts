import type { Logger } from '@spillway/base';
import type { Consumer, Lease } from '@spillway/engine';
import { buckets } from '../store/buckets.ts';
import { messageOf } from '../errors.ts';
import { QueueReader, returnMessage, type Message } from './messages.ts';
import type { Operation, TableStore } from '../store/table-store.ts';

/** How many messages are delivered before timers and I/O get a turn. */
const burst = 64;
/** Without it, the process that gave a message back could be the first to wake for it every time. */
const jitterMs = 10;

export interface DeliveryOptions {
  readonly store: TableStore;
  readonly logger: Logger;
  readonly leaseMs: number;
}

/** Feeds one queue to this engine's consumers, in turn. */
export class Delivery {
  readonly #options: DeliveryOptions;
  readonly #queue: string;
  readonly #member: number;
  readonly #reader: QueueReader;
  readonly #consumers = new Set<Consumer>();
  #state: 'open' | 'closed' = 'open';
  #wakeUp: NodeJS.Immediate | undefined;
  #dueTimer: NodeJS.Timeout | undefined;
  /** Damage fails every poll in the same way, and is logged once. */
  #lastFailure: string | undefined;

  constructor(options: DeliveryOptions, queue: string, member: number) {
    this.#options = options;
    this.#queue = queue;
    this.#member = member;
    this.#reader = new QueueReader(queue, (id) => options.store.isSettled(id));
  }

  get hasConsumers(): boolean {
    return this.#consumers.size > 0;
  }

  add(consumer: Consumer): void {
    if (this.#state === 'closed') return;
    this.#consumers.add(consumer);
    this.deliverSoon();
  }

  remove(consumer: Consumer): void {
    this.#consumers.delete(consumer);
    if (!this.hasConsumers) clearTimeout(this.#dueTimer);
  }

  deliverSoon(): void {
    this.#wakeUp ??= setImmediate(() => {
      this.#wakeUp = undefined;
      this.deliver();
    });
  }

  /** Never throws: what fails is logged, and tried again at the next poll. */
  deliver(): void {
    try {
      for (let count = 0; count < burst; count++) if (!this.#deliverOne()) return;
      this.deliverSoon();
    } catch (error) {
      this.#reader.reset();
      if (messageOf(error) === this.#lastFailure) return;
      this.#lastFailure = messageOf(error);
      this.#options.logger.error({ queue: this.#queue, err: error }, 'A queued message could not be delivered.');
    }
  }

  close(): void {
    this.#state = 'closed';
    clearImmediate(this.#wakeUp);
    for (const consumer of this.#consumers) this.remove(consumer);
  }

  #deliverOne(): boolean {
    const consumer = this.#nextWithRoom();
    if (!consumer) return false;
    const message = this.#options.store.now((tables) => this.#reader.take(tables, this.#member));
    if (typeof message !== 'object') {
      // Its sender delivers it as soon as it is on disk. If the sender has died, a later poll does.
      if (message === 'unsynced') this.#options.store.syncAndLookAgain();
      this.#waitForReturns();
      return false;
    }
    this.#lastFailure = undefined;
    // To the back of the line.
    this.#consumers.delete(consumer);
    this.#consumers.add(consumer);
    const lease = this.#leaseOf(message);
    try {
      consumer.receive(lease);
    } catch (error) {
      this.#options.logger.error({ queue: this.#queue, err: error }, 'A consumer threw.');
      lease.release(this.#options.leaseMs);
    }
    return true;
  }

  #nextWithRoom(): Consumer | undefined {
    for (const consumer of this.#consumers) if (consumer.hasRoom()) return consumer;
    return undefined;
  }

  #waitForReturns(): void {
    clearTimeout(this.#dueTimer);
    const waitMs = this.#reader.nextDueAt - performance.now();
    if (waitMs === Infinity) return;
    this.#dueTimer = setTimeout(
      () => {
        this.deliver();
      },
      Math.max(waitMs, 1) + Math.random() * jitterMs,
    );
  }

  #leaseOf({ id, bytes }: Message): Lease {
    let state: 'held' | 'settled' = 'held';
    const settle = (operation: Operation<unknown>): void => {
      if (state === 'settled' || this.#state === 'closed') return;
      state = 'settled';
      this.#settle(operation);
    };
    const release = (delayMs: number): void => {
      settle((tables) => {
        returnMessage(tables, this.#member, id, delayMs);
        this.deliverSoon();
      });
    };
    return {
      id: String(id),
      bytes,
      ack: (): void => {
        settle((tables) => tables.remove(buckets.held(this.#member), id));
      },
      release,
      // Nothing renews a lease here, so this acts out its expiry.
      forget: (): void => {
        release(this.#options.leaseMs);
      },
    };
  }

  #settle(operation: Operation<unknown>): void {
    this.#options.store.later(operation).catch((error: unknown) => {
      if (this.#state === 'closed') return;
      this.#options.logger.warn({ queue: this.#queue, err: error }, 'A lease could not be settled. Trying again.');
      setTimeout(() => {
        this.#settle(operation);
      }, 1000).unref();
    });
  }
}
