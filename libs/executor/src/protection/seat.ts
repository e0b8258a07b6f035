import type { Cancel } from '@spillway/base';
import type { Job } from '../invoke/job.ts';

/** A wait shorter than this is not worth a word to the supervisor. */
const explainAfterMs = 300;
/** How often a long wait looks whether its reason has changed. */
const explainEveryMs = 2000;

/** An executor's slots, as a task that must wait uses them. */
export interface Slots {
  vacate(): void;
  /** False if none is free. */
  retake(): boolean;
}

/** Keeps a task in its slot only while one of its calls is under way, and tells its supervisor why it is out. */
export class Seat {
  private isSeated = true;
  private calling = 0;
  private waiting = 0;
  private told: string | undefined;
  private cancelTimer: Cancel | undefined;

  constructor(
    private readonly job: Job,
    private readonly slots: Slots,
    private readonly reason: () => string,
  ) {}

  /** For a call that begins now. False if the task has no slot, and none is free. */
  take(): boolean {
    if (!this.isSeated && !this.slots.retake()) return false;
    this.isSeated = true;
    this.calling++;
    this.cancelTimer?.();
    this.cancelTimer = undefined;
    this.tell(undefined);
    return true;
  }

  callEnded(): void {
    this.calling--;
    this.review();
  }

  waitBegan(): void {
    this.waiting++;
    this.review();
  }

  waitEnded(): void {
    if (--this.waiting > 0) return;
    this.cancelTimer?.();
    this.cancelTimer = undefined;
  }

  private review(): void {
    if (this.calling > 0 || this.waiting === 0) return;
    if (this.isSeated) this.slots.vacate();
    this.isSeated = false;
    if (this.cancelTimer) return;
    // The supervisor's worker times a hedge from when the call begins, so it must know of every wait.
    const { hedgeAfterMs, isRowByRow } = this.job.task.protection ?? {};
    if (hedgeAfterMs && !isRowByRow) this.tell(this.told ?? this.reason());
    this.explainIn(explainAfterMs);
  }

  private explainIn(ms: number): void {
    const { clock } = this.job.tools;
    const explain = (): void => {
      this.explainIn(explainEveryMs);
      this.tell(this.reason());
    };
    this.cancelTimer = clock.at(clock.now() + ms, explain, { keepAlive: false });
  }

  private tell(waitingFor: string | undefined): void {
    if (waitingFor === this.told) return;
    this.told = waitingFor;
    void this.job.report({ type: 'held', waitingFor });
  }
}
