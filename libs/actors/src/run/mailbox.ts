import { Fifo } from '@spillway/base';

export interface Recipient<E = never> {
  handle(event: E): void;
}

/** A queue is needed only while events are being delivered, so runs pass one round. */
let spare: Fifo<unknown> | undefined;

/** Delivers the events of one run one at a time, in order, so no actor is re-entered and no chain of nodes deepens the stack. */
export class Mailbox {
  private queue: Fifo<unknown> | undefined;

  post<E>(recipient: Recipient<E>, event: E): void {
    if (this.queue) {
      this.queue.push(recipient);
      this.queue.push(event);
      return;
    }
    const queue = (this.queue = spare ?? new Fifo());
    spare = undefined;
    try {
      recipient.handle(event);
      while (queue.size > 0) (queue.shift() as Recipient<unknown>).handle(queue.shift());
      spare = queue;
    } finally {
      this.queue = undefined;
    }
  }
}
