import TinyQueue from 'tinyqueue';

export interface Appointment {
  time: number;
  /** Breaks ties, so that things happen in the order in which they were asked for. */
  readonly order: number;
  /** Undefined once it is cancelled. */
  callback: (() => void) | undefined;
}

export function compare(a: Appointment, b: Appointment): number {
  return a.time - b.time || a.order - b.order;
}

/** What a virtual clock has yet to do. */
export class Agenda<A extends Appointment = Appointment> {
  private queue = new TinyQueue<A>([], compare);

  /** The earliest that has not been cancelled. */
  get next(): A | undefined {
    const { queue } = this;
    while (queue.length > 0 && !queue.peek()?.callback) queue.pop();
    return queue.peek();
  }

  add(appointment: A): void {
    this.queue.push(appointment);
  }

  take(): A | undefined {
    return this.next && this.queue.pop();
  }

  /** `move` may change the time of each. */
  reschedule(move: (appointment: A) => void): void {
    const { data } = this.queue;
    data.forEach(move);
    this.queue = new TinyQueue(data, compare);
  }
}
