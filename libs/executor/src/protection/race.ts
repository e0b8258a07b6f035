import type { Cancel, Clock } from '@spillway/base';
import { endsTask, type Report, type Reporter } from '@spillway/history';

export type Won = Extract<Report, { type: 'returned' | 'rows' }>;

export function isResult(report: Report): report is Won {
  return report.type === 'returned' || (report.type === 'rows' && report.places.length > 0);
}

export interface RaceRules {
  readonly clock: Clock;
  readonly afterMs: number;
  /** Starts the hedge away from `worker`. Undefined if the node has had its share. */
  hedge(worker: string, report: Reporter): Cancel | undefined;
  won(): void;
}

/** A call and its hedge. The first result wins. A failure is no result: it is told only if the other gives none either. */
export class Race {
  /** The hedge has won. The caller stops the first call. */
  onWin: (report: Won, worker: string | undefined) => void = () => undefined;
  private phase: 'alone' | 'hedgeWaiting' | 'hedgeRunning' | 'hedgeFailed' | 'over' = 'alone';
  private hedgeWorker: string | undefined;
  private tellFailure: (() => void) | undefined;
  /** Stops the timer, or else the hedge. */
  private stop: Cancel | undefined;

  constructor(private readonly rules: RaceRules) {}

  callBegan(worker: string, afterMs = this.rules.afterMs): void {
    const { clock } = this.rules;
    if (this.phase !== 'alone') return;
    this.stop?.();
    this.stop = clock.at(clock.now() + afterMs, () => {
      this.stop = this.rules.hedge(worker, (report) => {
        this.hearHedge(report);
        return undefined;
      });
      if (this.stop) this.phase = 'hedgeWaiting';
      // Other calls may yet earn it a hedge. Ever less often, since it may hang for good.
      else this.callBegan(worker, 2 * afterMs);
    });
  }

  /** The call waits for a limit or a breaker, which is not slowness. */
  callHeld(): void {
    if (this.phase === 'alone') this.stop?.();
  }

  /** Calls `tell` if, and when, the first call's outcome is the one that counts. */
  callEnded(hasResult: boolean, tell: () => void): void {
    if (this.phase === 'over') return;
    if (!hasResult && this.phase === 'hedgeRunning') return void (this.tellFailure = tell);
    this.cancel();
    tell();
  }

  cancel(): void {
    this.phase = 'over';
    this.stop?.();
  }

  private hearHedge(report: Report): void {
    if (this.phase === 'over') return;
    if (isResult(report)) {
      this.cancel();
      this.rules.won();
      return this.onWin(report, this.hedgeWorker);
    }
    if (report.type === 'started') [this.phase, this.hedgeWorker] = ['hedgeRunning', report.worker];
    else if (report.type === 'held') this.phase = report.waitingFor ? 'hedgeWaiting' : 'hedgeRunning';
    else if (endsTask(report)) this.phase = 'hedgeFailed';
    if (this.tellFailure) this.callEnded(false, this.tellFailure);
  }
}
