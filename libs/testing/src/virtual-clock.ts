import type { Cancel, SteadyClock } from '@spillway/base';
import { Agenda, compare, type Appointment } from './agenda.ts';
import { clearTimeout, realNow, setImmediate, setTimeout } from './real-time.ts';
import { outsideCalls, type RealWork } from './real-work.ts';

/** Polls are on time for this long after anything has happened, which is enough for them to see it. */
const attentiveMs = 300;
/** How often, in real time, it looks whether handlers are still at work. */
const lookEveryMs = 10;
/** How long, in real time, `advance` waits at its end for handlers that are at work. */
const lastWaitMs = 1000;

interface Goal {
  readonly time: number;
  readonly reached: () => void;
}

/**
 * Time that stands still until someone waits, and then leaps to whatever is due next. While a handler does real work it
 * goes no faster than real time. It has no real timer unless someone waits.
 */
export class VirtualClock implements SteadyClock {
  /** For timers that only look whether something has happened. They never keep time going, and may be very late. */
  readonly polling: SteadyClock = {
    now: () => this.time,
    at: (time, callback) => this.add(this.polls, time, callback),
    soon: (callback) => this.soon(callback),
  };
  /** For timers whose effects, if they have any, are followed by `stir`. */
  readonly quiet: SteadyClock = { ...this.polling, at: (time, callback) => this.add(this.timers, time, callback) };
  private readonly timers = new Agenda();
  private readonly polls = new Agenda();
  private goals: Goal[] = [];
  private count = 0;
  private waiters = 0;
  private pending = 0;
  private isAwake = false;
  private attentiveUntil = 0;
  private movedAt = 0;
  private look: NodeJS.Timeout | undefined;

  constructor(
    private time: number,
    private readonly work: RealWork,
  ) {
    work.onEnd = () => this.stir();
  }

  now(): number {
    return this.time;
  }

  at(time: number, callback: () => void, options?: { readonly keepAlive: boolean }): Cancel {
    if (options?.keepAlive === false) return this.polling.at(time, callback);
    return this.quiet.at(time, () => {
      this.stir();
      callback();
    });
  }

  soon(callback: () => void): void {
    this.pending++;
    outsideCalls(() =>
      setImmediate(() => {
        this.pending--;
        this.wake();
        callback();
      }),
    );
  }

  /** Lets time go on until `awaited` has settled. */
  runFor(awaited: Promise<unknown>): void {
    const leave = (): void => {
      this.waiters--;
      this.wake();
    };
    this.waiters++;
    awaited.then(leave, leave);
    this.movedAt = realNow();
    this.stir();
  }

  /** Resolves when all that is due within `ms` has happened. */
  advance(ms: number): Promise<void> {
    return new Promise((reached) => {
      this.goals = [...this.goals, { time: this.time + ms, reached }].sort((a, b) => a.time - b.time);
      this.movedAt = realNow();
      this.stir();
    });
  }

  /** Something has happened that a poll may be waiting for. */
  stir(): void {
    this.attentiveUntil = this.time + attentiveMs;
    this.wake();
  }

  private add(agenda: Agenda, time: number, callback: () => void): Cancel {
    const appointment: Appointment = { time, order: this.count++, callback };
    if (time < Infinity) agenda.add(appointment);
    this.wake();
    return () => void (appointment.callback = undefined);
  }

  private wake(): void {
    if (this.isAwake) return;
    this.isAwake = true;
    outsideCalls(() => setImmediate(() => this.step()));
  }

  private step(): void {
    this.isAwake = false;
    clearTimeout(this.look);
    if (this.pending > 0) return;
    const [timer, poll] = [this.timers.next, this.polls.next];
    const isPollDue = poll && Math.max(poll.time, this.time) <= this.attentiveUntil;
    const agenda = isPollDue && (!timer || compare(poll, timer) < 0) ? this.polls : this.timers;
    const dueAt = agenda.next?.time ?? Infinity;
    if (dueAt > this.time) {
      this.move(dueAt);
      return;
    }
    this.wake();
    agenda.take()?.callback?.();
  }

  private move(dueAt: number): void {
    const [goal] = this.goals;
    const time = Math.min(dueAt, goal?.time ?? Infinity);
    if (time === Infinity || (!goal && this.waiters === 0)) return;
    const isAtGoal = time <= this.time;
    const workedMs = realNow() - Math.max(this.movedAt, this.work.changedAt);
    const leftMs = (isAtGoal ? lastWaitMs : time - this.time) - workedMs;
    if (leftMs > 0 && this.work.isUnderWay) {
      this.look = setTimeout(() => this.wake(), Math.min(leftMs, lookEveryMs));
      return;
    }
    if (isAtGoal) this.goals.shift()?.reached();
    this.time = time;
    this.movedAt = realNow();
    if (time === goal?.time) this.stir();
    else this.wake();
  }
}
