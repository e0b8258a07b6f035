import { Fifo } from '@spillway/base';

export type Message = () => void;

export interface Recipient {
  receive(message: Message): void;
}

/** A queue is needed only while messages are being delivered, so runs pass one round. */
let spare: Fifo<Recipient | Message> | undefined;

/** Delivers the messages of one run one at a time, in order, so no actor is re-entered and no chain of nodes deepens the stack. */
export class Mailbox {
  private queue: Fifo<Recipient | Message> | undefined;

  post(recipient: Recipient, message: Message): void {
    if (this.queue) {
      this.queue.push(recipient);
      this.queue.push(message);
      return;
    }
    const queue = (this.queue = spare ?? new Fifo());
    spare = undefined;
    try {
      recipient.receive(message);
      while (queue.size > 0) (queue.shift() as Recipient).receive(queue.shift() as Message);
      spare = queue;
    } finally {
      this.queue = undefined;
    }
  }
}
