import type { Lease } from '@spillway/protocol';
import type { Msg } from 'nats';
import { deliveryOf, nanos } from './jetstream.ts';
import type { LeaseTable } from './lease-table.ts';
import type { Link } from './link.ts';

const ACK = Buffer.from('+ACK');
const NAK = Buffer.from('-NAK');

/** The unsettled leases of one engine. */
export class Leases {
  readonly #link: Link;
  readonly #table: LeaseTable;
  readonly #held = new Set<Lease>();

  constructor(link: Link, table: LeaseTable) {
    this.#link = link;
    this.#table = table;
  }

  /** The lease is being renewed by the time this returns. */
  hold(message: Msg): Lease {
    const ackSubject = message.reply ?? '';
    const slot = this.#table.take(ackSubject);
    const settle = (word?: Uint8Array): void => {
      if (!this.#held.delete(lease)) return;
      this.#table.free(slot);
      if (word) this.#link.publish(ackSubject, word);
    };
    const lease: Lease = {
      id: String(deliveryOf(ackSubject).streamSequence),
      bytes: message.data,
      ack: () => settle(ACK),
      release: (delayMs) => settle(delayMs > 0 ? Buffer.from(`-NAK {"delay":${nanos(delayMs)}}`) : NAK),
      forget: () => settle(),
    };
    this.#held.add(lease);
    return lease;
  }

  releaseAll(): void {
    for (const lease of this.#held) lease.release(0);
  }
}
