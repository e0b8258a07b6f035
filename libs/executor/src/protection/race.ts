import { Chart, Machine, type Effects } from '@spillway/actors';
import type { Cancel, Clock } from '@spillway/base';
import { endsTask, type Report, type Reporter } from '@spillway/history';

export type Won = Extract<Report, { type: 'returned' | 'rows' }>;

export function isResult(report: Report): report is Won {
  return (
    report.type === 'returned' || (report.type === 'rows' && report.places.length > 0 && report.failed.length === 0)
  );
}

export interface RaceRules {
  readonly clock: Clock;
  readonly afterMs: number;
  /** Starts the hedge away from `worker`. Undefined if the node has had its share. */
  hedge(worker: string, report: Reporter): Cancel | undefined;
  won(): void;
}

const callDecides = { target: '.over', actions: ['stopHedging', 'tellOutcome'] } as const;
const failureDecides = { target: 'over', actions: ['stopHedging', 'tellKeptFailure'] } as const;

/** A call and its hedge. The first result wins. A failure is no result: it is told only if the other gives none either. */
export const raceChart = new Chart({
  id: 'hedge',
  initial: 'alone',
  on: {
    'call.returned': callDecides,
    'call.failed': callDecides,
    'hedge.returned': { target: '.over', actions: ['stopHedging', 'tellWin'] },
    'race.cancelled': { target: '.over', actions: 'stopHedging' },
  },
  states: {
    alone: {
      on: {
        'call.began': { actions: ['stopHedging', 'startTimer'] },
        // Waiting for a limit or a breaker is not slowness.
        'call.held': { actions: 'stopHedging' },
        'timer.rang': { actions: 'askForHedge' },
        'hedge.sent': 'hedgeWaiting',
      },
    },
    hedgeWaiting: { on: { 'hedge.began': 'bothRunning', 'hedge.failed': 'hedgeFailed' } },
    bothRunning: {
      on: {
        'call.failed': { target: 'callFailed', actions: 'keepFailure' },
        'hedge.held': 'hedgeWaiting',
        'hedge.failed': 'hedgeFailed',
      },
    },
    callFailed: { on: { 'hedge.held': failureDecides, 'hedge.failed': failureDecides } },
    hedgeFailed: {},
    over: { type: 'final' },
  },
});

type Timed = { readonly type: 'call.began' | 'timer.rang'; readonly worker: string; readonly afterMs: number };
type CallEnded = { readonly type: 'call.returned' | 'call.failed'; readonly tell: () => void };
type HedgeReturned = { readonly type: 'hedge.returned'; readonly report: Won };
type Notice = 'call.held' | 'hedge.sent' | 'hedge.began' | 'hedge.held' | 'hedge.failed' | 'race.cancelled';

export class Race
  extends Machine<Timed | CallEnded | HedgeReturned | { readonly type: Notice }>
  implements Effects<typeof raceChart.config>
{
  /** The hedge has won. The caller stops the first call. */
  onWin: (report: Won, worker: string | undefined) => void = () => undefined;
  private hedgeWorker: string | undefined;
  private tellFailure: (() => void) | undefined;
  /** Stops the timer, or else the hedge. */
  private stop: Cancel | undefined;

  constructor(private readonly rules: RaceRules) {
    super(raceChart);
  }

  callBegan(worker: string, afterMs = this.rules.afterMs): void {
    this.handle({ type: 'call.began', worker, afterMs });
  }

  callHeld(): void {
    this.handle({ type: 'call.held' });
  }

  /** Calls `tell` if, and when, the first call's outcome is the one that counts. */
  callEnded(hasResult: boolean, tell: () => void): void {
    this.handle({ type: hasResult ? 'call.returned' : 'call.failed', tell });
  }

  cancel(): void {
    this.handle({ type: 'race.cancelled' });
  }

  startTimer({ worker, afterMs }: Timed): void {
    const { clock } = this.rules;
    this.stop = clock.at(clock.now() + afterMs, () => this.handle({ type: 'timer.rang', worker, afterMs }));
  }

  askForHedge({ worker, afterMs }: Timed): void {
    this.stop = this.rules.hedge(worker, (report) => {
      this.hearHedge(report);
      return undefined;
    });
    if (this.stop) this.handle({ type: 'hedge.sent' });
    // Other calls may yet earn it a hedge. Ever less often, since it may hang for good.
    else this.callBegan(worker, 2 * afterMs);
  }

  stopHedging(): void {
    this.stop?.();
  }

  tellOutcome({ tell }: CallEnded): void {
    tell();
  }

  keepFailure({ tell }: CallEnded): void {
    this.tellFailure = tell;
  }

  tellKeptFailure(): void {
    this.tellFailure?.();
  }

  tellWin({ report }: HedgeReturned): void {
    this.rules.won();
    this.onWin(report, this.hedgeWorker);
  }

  private hearHedge(report: Report): void {
    if (isResult(report)) return this.handle({ type: 'hedge.returned', report });
    if (report.type === 'started') {
      this.hedgeWorker = report.worker;
      this.handle({ type: 'hedge.began' });
    } else if (report.type === 'held') this.handle({ type: report.waitingFor ? 'hedge.held' : 'hedge.began' });
    else if (endsTask(report)) this.handle({ type: 'hedge.failed' });
  }
}
