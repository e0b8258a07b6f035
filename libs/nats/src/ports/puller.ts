import type { Consumer, Consumption, Lease } from '@spillway/engine';
import type { Msg, Subscription } from 'nats';
import { nanos } from '../jetstream/jetstream.ts';
import type { Leases } from '../leases/leases.ts';
import type { Link } from '../connection/link.ts';

export interface Source {
  /** Where pulls are sent. */
  readonly subject: string;
  readonly leaseMs: number;
  /** Sets the server's consumer up again, if it is gone or has another length of lease. */
  restore(): Promise<void>;
}

/** Carries one pull at a time, so that a message's age is known: it was sent after `pulledAt`. */
interface Inbox {
  readonly subject: string;
  readonly subscription: Subscription;
  pulledAt: number;
  awaited: number;
}

const LARGEST_PULL = 8;
const RETRY_MS = 250;
/** How long past its expiry a pull may stay unanswered before it counts as lost. */
const OVERDUE_MS = 1000;
/** The part of a lease that may pass before it is read from the socket. The renewer needs a quarter more to renew it. */
const FRESH_SHARE = 0.6;

/** Keeps one small pull open while the consumer has room. */
export class Puller implements Consumption {
  readonly #link: Link;
  readonly #leases: Leases;
  readonly #source: Source;
  readonly #consumer: Consumer;
  readonly #expiryMs: number;
  readonly #watchdog: NodeJS.Timeout;
  readonly #reconnected = (): void => this.#startAfresh();
  #inbox: Inbox;
  #arrived: Lease[] = [];
  /** Messages taken since the consumer was last full or the queue empty. */
  #streak = 0;
  #consumerState: 'ready' | 'doubted' | 'restoring' = 'ready';
  #stopped: Promise<void> | undefined;

  constructor(link: Link, leases: Leases, source: Source, consumer: Consumer) {
    this.#link = link;
    this.#leases = leases;
    this.#source = source;
    this.#consumer = consumer;
    this.#expiryMs = Math.min(source.leaseMs / 4, 1000);
    this.#inbox = this.#openInbox();
    this.#watchdog = setInterval(() => setImmediate(() => this.#check()), RETRY_MS).unref();
    link.on('reconnected', this.#reconnected);
  }

  resume(): void {
    const inbox = this.#inbox;
    if (this.#stopped || inbox.awaited > 0 || this.#arrived.length > 0 || !this.#link.isConnected) return;
    if (!this.#consumer.hasRoom()) {
      this.#streak = 0;
      return;
    }
    // Pulls grow only while the consumer keeps up, so it overshoots its room by a quarter at most.
    inbox.awaited = Math.min(LARGEST_PULL, 1 + (this.#streak >> 2));
    inbox.pulledAt = performance.now();
    const pull = `{"batch":${inbox.awaited},"expires":${nanos(this.#expiryMs)}}`;
    this.#link.publish(this.#source.subject, Buffer.from(pull), inbox.subject);
  }

  stop(): Promise<void> {
    clearInterval(this.#watchdog);
    this.#link.off('reconnected', this.#reconnected);
    return (this.#stopped ??= this.#link.drain(this.#inbox.subscription));
  }

  #openInbox(): Inbox {
    const subject = this.#link.newInbox();
    const subscription = this.#link.subscribe(subject, (message) =>
      message.reply ? this.#delivered(inbox, message) : this.#ended(inbox, message),
    );
    const inbox: Inbox = { subject, subscription, pulledAt: 0, awaited: 0 };
    return inbox;
  }

  #delivered(inbox: Inbox, message: Msg): void {
    inbox.awaited--;
    // It lay unread while this thread was blocked, and may be another worker's by now. The server will send it again.
    if (performance.now() - inbox.pulledAt > this.#source.leaseMs * FRESH_SHARE) return;
    // Handed over after the whole frame is read, so that every lease in it is safe before a handler can block.
    if (this.#arrived.push(this.#leases.hold(message)) === 1) queueMicrotask(() => this.#handOver());
  }

  #handOver(): void {
    for (const lease of this.#arrived) {
      try {
        if (this.#stopped) lease.release(0);
        else this.#consumer.receive(lease);
      } catch (error) {
        this.#link.logger.error({ err: error }, 'A consumer threw');
        lease.release(this.#source.leaseMs);
      }
    }
    this.#streak += this.#arrived.length;
    this.#arrived = [];
    this.resume();
  }

  #ended(inbox: Inbox, status: Msg): void {
    inbox.awaited = 0;
    this.#streak = 0;
    // Anything but an expiry is a change of leader or a lost consumer. The watchdog pulls again, after a pause.
    if (status.headers?.code === 408) this.resume();
    else this.#restore();
  }

  #check(): void {
    if (this.#consumerState === 'doubted') this.#restore();
    const { awaited, pulledAt } = this.#inbox;
    if (awaited > 0 && performance.now() - pulledAt > this.#expiryMs + OVERDUE_MS) this.#startAfresh();
    else this.resume();
  }

  #startAfresh(): void {
    if (this.#stopped || !this.#link.isConnected) return;
    void this.#link.drain(this.#inbox.subscription);
    this.#inbox = this.#openInbox();
    this.#restore();
    this.resume();
  }

  #restore(): void {
    if (this.#stopped || this.#consumerState === 'restoring') return;
    this.#consumerState = 'restoring';
    this.#source.restore().then(
      () => (this.#consumerState = 'ready'),
      (error: unknown) => {
        this.#consumerState = 'doubted';
        this.#link.logger.debug({ err: error }, 'A queue is not ready');
      },
    );
  }
}
