import { Chart, Machine, type Effects, type EventTypeOf } from '@spillway/actors';
import type { NumberedReport } from './job-messages.ts';

export interface Outgoing {
  readonly subject: string;
  readonly payload: object;
  /** Whether it is offered again when its worker is lost. */
  readonly isRepeatable: boolean;
  /** Whether it is the job's last report. */
  isLast(report: unknown): boolean;
  /** The worker waits for a promise before it sends more. */
  hear(report: unknown): Promise<void> | undefined;
  /** With `worker`, which had it and has died or been cut off. Otherwise it was handed back. */
  lost(worker?: string): void;
}

const awaitingAnswer = {
  // A worker took it, but its answer did not arrive.
  'offer.refused': [
    { guard: 'hasReported', target: 'over', actions: ['forget', 'tellLost'] },
    { target: 'over', actions: 'forget' },
  ],
  'job.ended': { target: 'over', actions: 'forget' },
  'job.cancelled': { target: 'withdrawn', actions: 'forget' },
  'sender.closed': { target: 'withdrawn', actions: ['forget', 'tellLost'] },
} as const;

/** A job that is offered to other processes once. Its reports may overtake the answer to the offer. */
export const sentJobChart = new Chart({
  id: 'sentJob',
  initial: 'offered',
  states: {
    offered: {
      on: {
        'offer.accepted': { target: 'accepted', actions: ['noteWorker', 'watchWorker'] },
        'job.recalled': 'recalled',
        ...awaitingAnswer,
      },
    },
    // It is to wind down, but only the answer can say which worker to tell.
    recalled: {
      on: {
        'offer.accepted': { target: 'accepted', actions: ['noteWorker', 'watchWorker', 'windDown'] },
        ...awaitingAnswer,
      },
    },
    accepted: {
      exit: 'forget',
      on: {
        'job.ended': 'over',
        'job.recalled': { actions: 'windDown' },
        'job.lost': { target: 'over', actions: 'tellLost' },
        'job.cancelled': { target: 'over', actions: 'recall' },
        'sender.closed': { target: 'over', actions: ['recall', 'tellLost'] },
      },
    },
    // It is no longer wanted, but only the answer can say from which worker to recall it.
    withdrawn: {
      on: { 'offer.accepted': { target: 'over', actions: ['noteWorker', 'recall'] }, 'offer.refused': 'over' },
    },
    over: { type: 'final' },
  },
});

interface SentJobEvent {
  readonly type: EventTypeOf<typeof sentJobChart.config>;
  /** The one that has accepted it, or that has died with it. */
  readonly worker?: string | undefined;
}

export interface SentJobHost {
  forget(job: number): void;
  watchWorkers(): void;
  recall(job: number, worker: string): void;
  windDown(job: number, worker: string): void;
}

export class SentJob extends Machine<SentJobEvent> implements Effects<typeof sentJobChart.config> {
  worker: string | undefined;
  private lastHeard = 0;

  constructor(
    readonly id: number,
    readonly outgoing: Outgoing,
    private readonly host: SentJobHost,
  ) {
    super(sentJobChart);
  }

  /** Passes on a report, unless it has been heard before. */
  hear({ sequence, report }: NumberedReport): Promise<void> | undefined {
    if (sequence <= this.lastHeard) return undefined;
    this.lastHeard = sequence;
    if (this.outgoing.isLast(report)) this.handle({ type: 'job.ended' });
    return this.outgoing.hear(report);
  }

  hasReported(): boolean {
    return this.lastHeard > 0;
  }

  noteWorker({ worker }: SentJobEvent): void {
    this.worker = worker;
  }

  watchWorker(): void {
    this.host.watchWorkers();
  }

  forget(): void {
    this.host.forget(this.id);
  }

  recall(): void {
    this.host.recall(this.id, this.worker as string);
  }

  windDown(): void {
    this.host.windDown(this.id, this.worker as string);
  }

  tellLost({ worker }: SentJobEvent): void {
    this.outgoing.lost(worker);
  }
}
