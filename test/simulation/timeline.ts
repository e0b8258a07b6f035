import type { Cancel, SteadyClock } from '@spillway/base';
import { Agenda, type Appointment } from '../../libs/testing/src/agenda.ts';

interface Event extends Appointment {
  readonly isByCalendar: boolean;
}

const mostEvents = 1_000_000;

/** Virtual time, in milliseconds since the simulation began. One event runs at a time, with all its microtasks. */
export class Timeline implements SteadyClock {
  /** The time of day, which is what processes see. */
  readonly calendar: SteadyClock = {
    now: () => this.time + this.offset,
    at: (time, callback) => this.add(time - this.offset, callback, true),
    soon: (callback) => this.soon(callback),
  };
  private time = 0;
  private offset = Date.UTC(2030, 0, 1);
  private count = 0;
  private readonly agenda = new Agenda<Event>();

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
    this.agenda.reschedule((event) => (event.time -= event.isByCalendar ? ms : 0));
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
    const event = this.agenda.take();
    if (!event) throw new Error('Nothing is left to happen.');
    this.time = Math.max(this.time, event.time);
    event.callback?.();
  }

  private add(time: number, callback: () => void, isByCalendar: boolean): Cancel {
    const event: Event = { time: Math.max(Math.ceil(time), this.time), order: this.count++, isByCalendar, callback };
    this.agenda.add(event);
    return () => void (event.callback = undefined);
  }
}
