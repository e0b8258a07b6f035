import type { RunEnd } from '@spillway/actors';

/** Whoever waits for the end of a run. */
export interface Waiter {
  resolve(end: RunEnd): void;
  reject(error: unknown): void;
}

/** Those who wait for the runs of one batch. It holds on to nobody who has been answered. */
export class Waiters {
  /** How many runs are waited for. */
  size = 0;
  private readonly byRun: (Waiter | undefined)[] = [];

  get runs(): number[] {
    return Object.keys(this.byRun)
      .map(Number)
      .filter((run) => this.byRun[run]);
  }

  add(run: number, waiter: Waiter): void {
    const earlier = this.byRun[run];
    if (!earlier) this.size++;
    this.byRun[run] = earlier ? Group.of(earlier, waiter) : waiter;
  }

  /** For one who no longer waits. */
  remove(run: number, waiter: Waiter): void {
    const present = this.byRun[run];
    if (present === waiter || (present instanceof Group && present.remove(waiter) === 0)) this.take(run);
  }

  take(run: number): Waiter | undefined {
    const waiter = this.byRun[run];
    if (!waiter) return undefined;
    this.byRun[run] = undefined;
    this.size--;
    return waiter;
  }
}

class Group implements Waiter {
  private constructor(private readonly members: Set<Waiter>) {}

  static of(earlier: Waiter, waiter: Waiter): Group {
    const group = earlier instanceof Group ? earlier : new Group(new Set([earlier]));
    group.members.add(waiter);
    return group;
  }

  /** Returns how many are left. */
  remove(waiter: Waiter): number {
    this.members.delete(waiter);
    return this.members.size;
  }

  resolve(end: RunEnd): void {
    for (const member of this.members) member.resolve(end);
  }

  reject(error: unknown): void {
    for (const member of this.members) member.reject(error);
  }
}
