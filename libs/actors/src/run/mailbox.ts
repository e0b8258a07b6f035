import { Fifo, type Clock } from '@spillway/base';

export interface Recipient<E = never> {
  handle(event: E): void;
}

/** A queue is needed only while events are being delivered, so runs pass one round. */
let spare: Fifo<unknown> | undefined;

/** Delivers the events of one run one at a time, in order, so no actor is re-entered and no chain of nodes deepens the stack. */
export class Mailbox {
  private queue: Fifo<unknown> | undefined;
  private deliveryDate = 0;

  constructor(private readonly clock: Pick<Clock, 'date'>) {}

  /** The events of one delivery share a reading of the clock. No handler runs between them. */
  date(): number {
    return this.queue ? (this.deliveryDate ||= this.clock.date()) : this.clock.date();
  }

  post<E>(recipient: Recipient<E>, event: E): void {
    if (this.queue) {
      this.queue.push(recipient);
      this.queue.push(event);
      return;
    }
    const queue = (this.queue = spare ?? new Fifo());
    spare = undefined;
    this.deliveryDate = 0;
    try {
      recipient.handle(event);
      while (queue.size > 0) (queue.shift() as Recipient<unknown>).handle(queue.shift());
      spare = queue;
    } finally {
      this.queue = undefined;
    }
  }
}
