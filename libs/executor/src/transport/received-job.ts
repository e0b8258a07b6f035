import { Chart, Machine, type Effects, type EventTypeOf } from '@spillway/actors';
import { sleep, type Clock } from '@spillway/base';
import type { StopTask } from '@spillway/history';
import type { Bundles } from './bundles.ts';
import { senderSubject, type NumberedReport, type PeerReply } from './job-messages.ts';

const sendAgainAfterMs = 100;

/** A job that was taken from another process. It is dropped when that process no longer wants it, or is gone. */
export const receivedJobChart = new Chart({
  id: 'receivedJob',
  initial: 'working',
  states: {
    working: {
      on: {
        'work.ended': 'reporting',
        'job.recalled': { actions: 'windDownWork' },
        'worker.closed': { target: 'reporting', actions: 'stopWork' },
        'job.dropped': { target: 'over', actions: 'stopWork' },
      },
    },
    reporting: { entry: 'releaseWork', on: { 'result.delivered': 'over', 'job.dropped': 'over' } },
    over: { type: 'final', entry: 'forget' },
  },
});

export interface ReceivedJobHost {
  readonly clock: Clock;
  readonly reports: Bundles<NumberedReport, PeerReply>;
  forget(job: ReceivedJob): void;
}

export class ReceivedJob
  extends Machine<{ readonly type: EventTypeOf<typeof receivedJobChart.config> }>
  implements Effects<typeof receivedJobChart.config>
{
  cancelWork: StopTask | undefined;
  private sequence = 0;
  private sending: Promise<void> | undefined;

  constructor(
    readonly from: string,
    readonly id: number,
    readonly isTakenOver: boolean,
    private readonly host: ReceivedJobHost,
  ) {
    super(receivedJobChart);
  }

  send(report: object, isLast: boolean): Promise<void> {
    const numbered = this.numbered(report);
    if (isLast) this.handle({ type: 'work.ended' });
    const deliver = async (): Promise<void> => {
      while (!this.hasEnded) {
        try {
          const { forgotten } = await this.host.reports.add(senderSubject(this.from), numbered);
          if (forgotten.includes(this.id)) this.handle({ type: 'job.dropped' });
          else if (isLast) this.handle({ type: 'result.delivered' });
          break;
        } catch {
          await sleep(this.host.clock, sendAgainAfterMs);
        }
      }
      if (this.sending === sending) this.sending = undefined;
    };
    const sending = (this.sending ?? Promise.resolve()).then(deliver);
    return (this.sending = sending);
  }

  mention(report: object): void {
    if (!this.sending) this.host.reports.add(senderSubject(this.from), this.numbered(report)).catch(() => undefined);
  }

  windDownWork(): void {
    this.cancelWork?.('afterItsCalls');
  }

  stopWork(): void {
    this.cancelWork?.();
  }

  /** The discarded tables of the receiver's map would otherwise keep all of the work's data alive. */
  releaseWork(): void {
    this.cancelWork = undefined;
  }

  forget(): void {
    this.host.forget(this);
  }

  private numbered(report: object): NumberedReport {
    return { job: this.id, sequence: ++this.sequence, report };
  }
}
