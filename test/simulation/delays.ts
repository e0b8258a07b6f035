import { decodeMessage } from '@spillway/engine';
import { callerPatienceMs } from '@spillway/journal';
import type { Server } from '../../libs/testing/src/engine/server.ts';
import type { Dates } from './dates.ts';
import type { Timeline } from './timeline.ts';

interface Watched {
  readonly timeline: Timeline;
  readonly server: Server;
  readonly dates: Dates;
  readonly mayHaveLostMessages: boolean;
  require(isMet: unknown, violation: () => string): void;
}

/** Checks that a delayed run never starts early, and that it is its wake that starts it. */
export class Delays {
  /** By run, on the calendar. */
  private readonly firstCalledAt = new Map<string, number>();
  private readonly dueAt = new Map<string, number>();
  private readonly parked = new Set<string>();

  constructor(private readonly world: Watched) {}

  /** A submit that began at `began` has resolved. One that ran out of patience may have stored its listing and no wake. */
  accepted(id: string, began: number, delayMs: number): void {
    if (this.world.timeline.calendar.now() - began < callerPatienceMs)
      this.parked.add(id.slice(0, id.lastIndexOf('-')));
    this.requireNotEarly(id, began + delayMs);
  }

  called(id: string): void {
    if (!this.firstCalledAt.has(id)) this.firstCalledAt.set(id, this.world.timeline.calendar.now());
    this.requireNotEarly(id, this.dueAt.get(id) ?? -Infinity);
  }

  requireNotEarly(id: string, dueAt: number): void {
    const { dates } = this.world;
    const earlyMs = dueAt - (this.firstCalledAt.get(id) ?? Infinity);
    this.dueAt.set(id, dueAt);
    // The submitter's reading of the date and the worker's may each be off.
    this.world.require(dates.hasBeenSet || earlyMs <= 2 * dates.errorMs, () => `${id} started ${earlyMs} ms early.`);
  }

  /** A sweep or a waiter has queued the batch, which must not hide that its wake was lost. */
  rescued(batch: string): void {
    const { world } = this;
    const { storage, queues } = world.server;
    if (!this.parked.has(batch) || world.mayHaveLostMessages) return;
    const names = ({ bytes }: { bytes: Uint8Array }): boolean => Buffer.from(bytes).includes(batch);
    const isUntouched = storage.recordsAfter(`journal/${batch}`, 0).length === 1;
    const isOnItsWay = [...queues.messages].some(names) || this.wakes().some(names);
    world.require(!isUntouched || isOnItsWay, () => `The wake of ${batch} was lost.`);
  }

  /** The records of the slots that the timetable names. */
  private wakes(): { bytes: Uint8Array }[] {
    const { storage } = this.world.server;
    const timetable = storage.last('wakes/timetable');
    const { openings = [] } = (timetable ? decodeMessage(timetable.bytes) : {}) as { openings?: [number][] };
    const after = (log: string, sequence: number): { bytes: Uint8Array }[] => {
      const page = storage.recordsAfter(log, sequence);
      return page.length === 0 ? [] : [...page, ...after(log, page.at(-1)?.sequence ?? 0)];
    };
    return openings.flatMap(([slot]) => after(`wakes/${slot}`, 0));
  }
}
