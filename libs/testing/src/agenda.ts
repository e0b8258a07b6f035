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

/** What a virtual clock has yet to do, as a heap. */
export class Agenda<A extends Appointment = Appointment> {
  private readonly heap: A[] = [];

  /** The earliest that has not been cancelled. */
  get next(): A | undefined {
    while (this.heap[0] && !this.heap[0].callback) this.removeFirst();
    return this.heap[0];
  }

  add(appointment: A): void {
    const { heap } = this;
    let at = heap.length;
    for (; at > 0 && compare(appointment, heap[(at - 1) >> 1] as A) < 0; at = (at - 1) >> 1)
      heap[at] = heap[(at - 1) >> 1] as A;
    heap[at] = appointment;
  }

  take(): A | undefined {
    const { next } = this;
    if (next) this.removeFirst();
    return next;
  }

  /** `move` may change the time of each. */
  reschedule(move: (appointment: A) => void): void {
    this.heap.forEach(move);
    this.heap.sort(compare);
  }

  private removeFirst(): void {
    const { heap } = this;
    const last = heap.pop() as A;
    let at = 0;
    for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
      if (child + 1 < heap.length && compare(heap[child + 1] as A, heap[child] as A) < 0) child++;
      if (compare(last, heap[child] as A) < 0) break;
      heap[at] = heap[child] as A;
    }
    if (heap.length > 0) heap[at] = last;
  }
}
