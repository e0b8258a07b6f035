import type { Cancel, Clock } from '@spillway/protocol';

interface Event {
  time: number;
  readonly order: number;
  readonly isByCalendar: boolean;
  callback: (() => void) | undefined;
}

const mostEvents = 1_000_000;

function compare(a: Event, b: Event): number {
  return a.time - b.time || a.order - b.order;
}

/** Virtual time, in milliseconds since the simulation began. One event runs at a time, with all its microtasks. */
export class Timeline implements Clock {
  /** The time of day, which is what processes see. */
  readonly calendar: Clock = {
    now: () => this.time + this.offset,
    at: (time, callback) => this.add(time - this.offset, callback, true),
    soon: (callback) => this.soon(callback),
  };
  private time = 0;
  private offset = Date.UTC(2030, 0, 1);
  private count = 0;
  private readonly heap: Event[] = [];

  now(): number {
    return this.time;
  }

  at(time: number, callback: () => void): Cancel {
    return this.add(time, callback, false);
  }

  soon(callback: () => void): void {
    this.add(this.time, callback, false);
  }

  /** Moves the calendar alone, so that a long timer comes due without an hour of polling. */
  leap(ms: number): void {
    this.offset += ms;
    for (const event of this.heap) if (event.isByCalendar) event.time -= ms;
    this.heap.sort(compare);
  }

  /** Rejects with whatever an event throws. */
  runUntil(isOver: () => boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      // A tick that is asked for by a microtask runs once no microtask is left.
      const afterMicrotasks = (): void => process.nextTick(step);
      const settled = Promise.resolve();
      const step = (): void => {
        if (isOver()) return resolve();
        try {
          this.runNext();
          void settled.then(afterMicrotasks);
        } catch (error) {
          reject(error);
        }
      };
      void settled.then(afterMicrotasks);
    });
  }

  private runNext(): void {
    if (this.count > mostEvents) throw new Error(`It is spinning: ${mostEvents} events by ${this.time} ms.`);
    let event = this.take();
    while (!event.callback) event = this.take();
    this.time = Math.max(this.time, event.time);
    event.callback();
  }

  private add(time: number, callback: () => void, isByCalendar: boolean): Cancel {
    const { heap } = this;
    const event: Event = { time: Math.max(Math.ceil(time), this.time), order: this.count++, isByCalendar, callback };
    let at = heap.length;
    for (; at > 0 && compare(event, heap[(at - 1) >> 1] as Event) < 0; at = (at - 1) >> 1)
      heap[at] = heap[(at - 1) >> 1] as Event;
    heap[at] = event;
    return () => void (event.callback = undefined);
  }

  private take(): Event {
    const { heap } = this;
    const first = heap[0];
    const last = heap.pop();
    if (!first || !last) throw new Error('Nothing is left to happen.');
    let at = 0;
    for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
      if (child + 1 < heap.length && compare(heap[child + 1] as Event, heap[child] as Event) < 0) child++;
      if (compare(last, heap[child] as Event) < 0) break;
      heap[at] = heap[child] as Event;
    }
    if (heap.length > 0) heap[at] = last;
    return first;
  }
}
