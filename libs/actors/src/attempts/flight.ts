import { endsTask, type Report, type StopTask, type Task } from '@spillway/history';
import { chunkBytes, rowsOf } from '@spillway/values';
import type { ActorKind } from '@spillway/graph';
import type { Run } from '../run/run.ts';
import type { RunsFlight } from '../run/flights.ts';

const eventTypes = {
  unplaced: 'attempt.unplaced',
  started: 'attempt.started',
  held: 'attempt.held',
  progress: 'attempt.progressed',
  yielded: 'rows.yielded',
  rows: 'rows.reported',
  returned: 'attempt.returned',
  failed: 'attempt.failed',
  lost: 'attempt.lost',
} as const;

/** An executor's report, as an event. */
export type Reported<T extends Report['type'] = Report['type']> = T extends unknown
  ? {
      readonly type: (typeof eventTypes)[T] | (T extends 'held' ? 'attempt.released' : never);
      readonly report: Extract<Report, { type: T }>;
    }
  : never;

/** Whether the executor must wait until the report is stored, as it must where rows could otherwise pile up in memory. */
function holdsUp(report: Report, task: Task): boolean {
  if (report.type === 'rows') return !report.isLast && (rowsOf(report.value)?.size ?? 0) > chunkBytes / 8;
  return report.type === 'yielded' || (report.type === 'started' && task.isQuarantined);
}

export interface Reportee {
  readonly kind: ActorKind;
  handle(event: Reported): void;
  noteCacheHits(count: number): void;
  /** If it is still taking in earlier reports: resolves when it has. */
  caughtUp?(): Promise<void> | undefined;
}

/** One task, from when it is decided until its last report. Whatever comes after it is over is dropped. */
export class Flight implements RunsFlight {
  rosterPlace = -1;
  isOver = false;
  /** Why a limit or a breaker holds it up, while one does. */
  heldFor: string | undefined;
  private cancelTask: StopTask | undefined;

  constructor(
    private readonly run: Run,
    private readonly actor: Reportee,
  ) {
    run.flights.add(this);
  }

  dispatch(task: Task): void {
    const { run } = this;
    this.cancelTask = run.host.dispatch(task, (report) => {
      run.post(this, report);
      if (!holdsUp(report, task)) return undefined;
      return this.actor.caughtUp?.()?.then(() => run.committed()) ?? run.committed();
    });
  }

  handle(report: Report): void {
    if (this.isOver) return;
    if (endsTask(report)) this.end();
    const isRelease = report.type === 'held' && !report.waitingFor;
    if (report.type === 'held') this.heldFor = report.waitingFor;
    if ('cacheHits' in report) this.actor.noteCacheHits(report.cacheHits ?? 0);
    this.actor.handle({ type: isRelease ? 'attempt.released' : eventTypes[report.type], report } as Reported);
  }

  /** In a drain, one that has not left yet still counts. Otherwise its run would seem only to wait for a timer, and be parked. */
  windDown(isPause: boolean): void {
    if (isPause && (!this.cancelTask || this.actor.kind === 'source')) this.cancel();
    else this.cancelTask?.('afterItsCalls');
  }

  cancel(): void {
    if (this.isOver) return;
    const { cancelTask } = this;
    this.end();
    cancelTask?.();
  }

  private end(): void {
    this.isOver = true;
    this.heldFor = this.cancelTask = undefined;
    this.run.flights.delete(this);
  }
}
