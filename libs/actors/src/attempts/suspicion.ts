import type { ActorDetail } from '@spillway/history';

/** One lost worker is usually chance. From the second, the unit is quarantined: it runs beside no other suspect, so that a further crash is its own. */
const lossesBeforeQuarantine = 2;
export const mostCrashes = 3;
/** A worker that comes back was usually only disconnected. But so does one that a handler has blocked until it was given up. */
const inARowBeforeQuarantine = 10;
export const mostInARow = 20;

/**
 * The evidence that a unit kills what runs it. Workers are kept by name, since one that was only disconnected comes back,
 * and is then struck off.
 */
export class Suspicion {
  /** Those lost while they had the unit, and not seen since. Past the first two, only while it was quarantined. */
  lostWorkers: readonly string[];
  /** How often its isolated thread has died. */
  threadDeaths: number;
  /** How often it has lost a worker since its last progress, even one that came back. Past ten, only while it was quarantined. */
  private lossesInARow: number;

  constructor(detail: ActorDetail | undefined) {
    this.lostWorkers = detail?.lostWorkers ?? [];
    this.threadDeaths = detail?.crashes ?? 0;
    this.lossesInARow = detail?.lossesInARow ?? 0;
  }

  get detail(): ActorDetail {
    return { lostWorkers: this.lostWorkers, crashes: this.threadDeaths, lossesInARow: this.lossesInARow };
  }

  get isQuarantined(): boolean {
    return (
      this.lostWorkers.length + this.threadDeaths >= lossesBeforeQuarantine ||
      this.lossesInARow >= inARowBeforeQuarantine
    );
  }

  /** Whether the unit has crashed too often, if all its lost workers have really died. */
  get hasLostTooMany(): boolean {
    return this.lostWorkers.length >= lossesBeforeQuarantine + mostCrashes;
  }

  get keepsLosingWorkers(): boolean {
    return this.lossesInARow >= mostInARow;
  }

  lose(worker: string, wasRunning: boolean): void {
    if (wasRunning || this.lossesInARow < inARowBeforeQuarantine) this.lossesInARow++;
    const counts = wasRunning || this.lostWorkers.length < lossesBeforeQuarantine;
    if (counts && !this.lostWorkers.includes(worker)) this.lostWorkers = [...this.lostWorkers, worker];
  }

  strikeOff(worker: string): void {
    this.lostWorkers = this.lostWorkers.filter((lost) => lost !== worker);
  }

  /** Forgets the crashes so far, so that a long task is not blamed for unrelated ones. Returns whether there were any. */
  forgetCrashes(): boolean {
    const hadCrashes = this.lostWorkers.length > lossesBeforeQuarantine || this.lossesInARow > 0;
    this.lostWorkers = this.lostWorkers.slice(0, lossesBeforeQuarantine);
    this.lossesInARow = 0;
    return hadCrashes;
  }
}
