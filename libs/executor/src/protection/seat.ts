import { Chart, Machine, type Effects, type EventTypeOf } from '@spillway/actors';
import type { Cancel } from '@spillway/base';
import type { Job } from '../invoke/job.ts';
import { enlist, type Waiter } from './waiter.ts';

/** A wait shorter than this is not worth a word to the supervisor. */
const explainAfterMs = 300;
/** How often a long wait looks whether its reason has changed. */
const explainEveryMs = 2000;

/** An executor's slots, as a task that must wait uses them. */
export interface Slots {
  vacate(): void;
  /** If false, the task is now in line for a slot, and `slotGiven` is called at its turn. */
  retake(): boolean;
}

export const seatChart = new Chart({
  id: 'seat',
  initial: 'seated',
  states: {
    seated: {
      on: {
        'call.began': { actions: ['stopExplaining', 'tellResumed'] },
        'calls.changed': [
          { guard: 'isOnlyWaiting', target: 'vacated' },
          { guard: 'hasNoWaits', actions: 'stopExplaining' },
        ],
      },
    },
    vacated: {
      entry: ['vacateSlot', 'startExplaining'],
      on: {
        'slot.regained': 'seated',
        'calls.changed': [{ guard: 'hasNoWaits', actions: 'stopExplaining' }, { actions: 'startExplaining' }],
      },
    },
  },
});

export interface Waits {
  /** What its calls wait for. */
  reason(): string;
  /** Has its rate limit, if it has one, let through the calls that may go. */
  serveLimit(): void;
}

/** Keeps a task in its slot only while one of its calls is under way, and tells its supervisor why it is out. */
export class Seat
  extends Machine<{ readonly type: EventTypeOf<typeof seatChart.config> }, 'seated' | 'vacated'>
  implements Effects<typeof seatChart.config>
{
  private calling = 0;
  private waiting = 0;
  /** The calls that lack nothing but the slot. */
  private readonly awaitingSlot = new Set<Waiter>();
  private told: string | undefined;
  private cancelTimer: Cancel | undefined;

  constructor(
    private readonly job: Job,
    private readonly slots: Slots,
    private readonly waits: Waits,
  ) {
    super(seatChart);
  }

  /** For a call that begins now. False if the task has no slot, and must wait for one. */
  beginCall(): boolean {
    if (this.state === 'vacated') {
      if (!this.slots.retake()) return false;
      this.handle({ type: 'slot.regained' });
    }
    this.calling++;
    this.handle({ type: 'call.began' });
    return true;
  }

  /** Grants the waiter the task's slot, when it has one again. */
  awaitSlot(waiter: Waiter): Cancel {
    return enlist(this.awaitingSlot, waiter);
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
    if (--this.waiting === 0) this.review();
  }

  isOnlyWaiting(): boolean {
    return this.calling === 0 && this.waiting > 0;
  }

  hasNoWaits(): boolean {
    return this.waiting === 0;
  }

  review(): void {
    this.handle({ type: 'calls.changed' });
  }

  vacateSlot(): void {
    this.slots.vacate();
  }

  /** Its calls may have lost their permits while it waited for the slot, and then it leaves again. */
  slotGiven(): void {
    this.handle({ type: 'slot.regained' });
    for (const waiter of this.awaitingSlot) if (waiter.takeSlot()) waiter.answer('granted');
    this.waits.serveLimit();
    this.review();
  }

  startExplaining(): void {
    if (this.cancelTimer) return;
    // The supervisor's worker times a hedge from when the call begins, so it must know of every wait.
    const { hedgeAfterMs, isRowByRow } = this.job.task.protection ?? {};
    if (hedgeAfterMs && !isRowByRow) this.tell(this.told ?? this.waits.reason());
    this.explainIn(explainAfterMs);
  }

  stopExplaining(): void {
    this.cancelTimer?.();
    this.cancelTimer = undefined;
  }

  tellResumed(): void {
    this.tell(undefined);
  }

  private explainIn(ms: number): void {
    const { clock } = this.job.tools;
    const explain = (): void => {
      this.explainIn(explainEveryMs);
      this.tell(this.waits.reason());
    };
    this.cancelTimer = clock.at(clock.now() + ms, explain, { keepAlive: false });
  }

  private tell(waitingFor: string | undefined): void {
    if (waitingFor === this.told) return;
    this.told = waitingFor;
    void this.job.report({ type: 'held', waitingFor });
  }
}
