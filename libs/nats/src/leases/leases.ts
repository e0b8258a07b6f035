import { setTimeout as sleep } from 'node:timers/promises';
import type { Lease } from '@spillway/engine';
import type { Msg } from 'nats';
import { deliveryOf, isRefusal, nanos, Refusal, type JetStream } from '../jetstream/jetstream.ts';
import type { LeaseTable } from './lease-table.ts';
import { eachPart, succeedsWithin } from '../waiting.ts';

const ACK = Buffer.from('+ACK');
const NAK = Buffer.from('-NAK');
const RETRY_MS = 250;
const LAST_CHECK_MS = 1000;

interface Doubt {
  readonly ackSubject: string;
  /** The settlement that waits for the check. */
  word?: Uint8Array | undefined;
}

/**
 * The unsettled leases of one engine. The server goes by the sequence in an ack subject, and a store that has been replaced
 * gives that sequence to another message. So after a reconnection, a lease is settled only once its message has been found.
 */
export class Leases {
  readonly #jetStream: JetStream;
  readonly #stream: string;
  readonly #table: LeaseTable;
  /** With their ack subjects. */
  readonly #held = new Map<Lease, string>();
  readonly #doubts = new Map<Lease, Doubt>();
  #checking: Promise<void> = Promise.resolve();

  constructor(jetStream: JetStream, stream: string, table: LeaseTable) {
    this.#jetStream = jetStream;
    this.#stream = stream;
    this.#table = table;
    jetStream.link.on('reconnected', () => {
      for (const [lease, ackSubject] of this.#held) this.#doubts.set(lease, { ackSubject });
      this.#checking = this.#checking.then(() => this.#checkAll());
    });
  }

  /** The lease is being renewed by the time this returns. */
  hold(message: Msg): Lease {
    const ackSubject = message.reply ?? '';
    const slot = this.#table.take(ackSubject);
    const settle = (word?: Uint8Array): void => {
      if (!this.#held.delete(lease)) return;
      this.#table.free(slot);
      const doubt = this.#doubts.get(lease);
      if (doubt) doubt.word = word;
      else if (word === ACK) this.#jetStream.link.publishWithNext(ackSubject, word);
      else if (word) this.#jetStream.link.publish(ackSubject, word);
    };
    const lease: Lease = {
      id: String(deliveryOf(ackSubject).streamSequence),
      bytes: message.data,
      ack: () => settle(ACK),
      release: (delayMs) => settle(delayMs > 0 ? Buffer.from(`-NAK {"delay":${nanos(delayMs)}}`) : NAK),
      forget: () => settle(),
    };
    this.#held.set(lease, ackSubject);
    return lease;
  }

  async releaseAll(): Promise<void> {
    for (const lease of this.#held.keys()) lease.release(0);
    if (this.#jetStream.link.isConnected) await succeedsWithin(this.#checking, LAST_CHECK_MS);
  }

  /** It ends when the connection is lost, since the next reconnection starts it again. */
  async #checkAll(): Promise<void> {
    while (this.#doubts.size > 0 && this.#jetStream.link.isConnected) {
      const doubts = [...this.#doubts];
      await eachPart(0, doubts.length, (at) => this.#check(...(doubts[at] as [Lease, Doubt]))).catch(() =>
        sleep(RETRY_MS, undefined, { ref: false }),
      );
    }
  }

  async #check(lease: Lease, doubt: Doubt): Promise<void> {
    const isThere = await this.#isStored(doubt.ackSubject);
    if (this.#doubts.get(lease) !== doubt) return;
    this.#doubts.delete(lease);
    if (!isThere) lease.forget();
    else if (doubt.word) this.#jetStream.link.publish(doubt.ackSubject, doubt.word);
  }

  /** A message is told from another with its sequence by the time when it was stored. */
  async #isStored(ackSubject: string): Promise<boolean> {
    const { streamSequence: seq, storedAt } = deliveryOf(ackSubject);
    try {
      const found = await this.#jetStream.call<{ message: { time: string } }>(`STREAM.MSG.GET.${this.#stream}`, {
        seq,
      });
      return Date.parse(found.message.time) === storedAt;
    } catch (error) {
      if (isRefusal(error, Refusal.messageNotFound)) return false;
      throw error;
    }
  }
}
