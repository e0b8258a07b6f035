import { decide, type Decision } from '@spillway/policy';
import { endsTask, makeFailure, recordFailure } from '@spillway/protocol';
import type { ActorDetail, Cancel, Failure, Report, RowWork, Task, Value } from '@spillway/protocol';
import { Actor } from './actor.ts';

/** One lost worker is usually chance. From the second, the unit runs apart, so that a further crash is its own. */
const restartsBeforeApart = 2;
const mostCrashes = 3;

/** What a subclass hears of an attempt: the reports that carry results. */
export type Result = Extract<Report, { type: 'yielded' | 'rows' | 'returned' | 'failed' }>;

/** An actor that has executors call a handler. It sees to queueing, waiting, and restarts after a lost worker. */
export abstract class Attempting extends Actor {
  /** For a part or a chunk: the inputs that are not cut. */
  others: Value | undefined;
  /** Why a limit or a breaker holds up its attempt, while one does. */
  protected heldFor: string | undefined;
  private restarts = 0;
  private crashes = 0;
  /** Stands for the current attempt: what comes from any other is late. */
  private flight: { cancel?: Cancel } | undefined;

  /** Makes the next attempt. */
  protected abstract tryAgain(): void;

  protected abstract hearResult(result: Result): void;

  /** Whether an attempt makes a call for each row, rather than one in all. */
  protected get isRowByRow(): boolean {
    return false;
  }

  /** Takes up where the last worker left off. */
  protected resume(): void {
    const { state = 'pending', detail } = this.resumed ?? {};
    this.restarts = detail?.restarts ?? 0;
    this.crashes = detail?.crashes ?? 0;
    this.restart(this.run.afterCrash && (state === 'queued' || state === 'running'), state === 'running');
  }

  protected dispatch(input: Value, detail: ActorDetail, rows?: RowWork): void {
    const { run, node, frame, options, attempt, restarts, crashes } = this;
    this.enter('attempt.queued', restarts > 0 ? { ...detail, restarts, crashes } : detail);
    const flight: typeof this.flight = {};
    this.setFlight(flight);
    const apart = restarts >= restartsBeforeApart;
    run.afterCommit(() => {
      // Past the deadline, a supervisor's timer is about to stop this actor.
      const isLate = frame.deadlineAt < Infinity && frame.deadlineAt < this.now;
      if (this.flight !== flight || (isLate && !run.doomedAt)) return;
      const task = {
        pipeline: node.body.graph.name,
        node: node.key,
        shape: node.shape,
        runId: run.id,
        revision: run.revision,
        path: this.path,
        isDurable: run.ledger !== undefined,
        params: frame.params,
        salt: run.salt,
        attempt,
        timeoutMs: options.timeoutMs ?? frame.settings.NODE_EXEC_TIMEOUT,
        deadlineAt: frame.deadlineAt,
        pool: options.pool ?? 'default',
        version: run.ledger?.history.replay?.version,
        apart,
        isIsolated: options.isolate,
        trace: run.spans?.at(this.path),
        faults: run.faultsAt(this.path),
        protection: options.rateLimit || options.breaker || options.hedgeAfterMs ? this.protection(apart) : undefined,
        input,
        others: this.others,
        rows,
      };
      flight.cancel = run.host.dispatch(task, (report) => {
        this.tell(() => this.flight === flight && this.hearReport(report, apart));
        const holdsUp = report.type === 'yielded' || (report.type === 'started' && apart);
        return holdsUp ? run.committed() : undefined;
      });
    });
  }

  /** Work that gets on between the deaths of its workers is not what kills them. A thread's death is never in doubt. */
  protected clearSuspicion(): void {
    if (this.crashes === 0 || this.options.isolate) return;
    this.crashes = 0;
    this.note({ crashes: 0 });
  }

  /** Waits without holding a slot, or its turn in a fan-out. */
  protected waitUntil(timerAt: number, detail: ActorDetail, next: () => void): void {
    const { supervisor } = this.place;
    this.enter('retry.scheduled', Object.assign({ timerAt: this.clock.dateOf(timerAt) }, detail));
    supervisor.lend?.(this);
    this.setTimer(timerAt, () => (supervisor.reclaim ? supervisor.reclaim(this, () => this.tell(next)) : next()));
  }

  /** A predicate that throws is a fault in the definition, and must not hide the failure that it was asked about. */
  protected decide(failure: Failure): { decision: Decision; failure: Failure } {
    try {
      return { decision: decide(this.options, failure, this.run.host.random), failure };
    } catch (error) {
      const thrown = recordFailure(error, this.here());
      const message = `A predicate in its policy threw "${thrown.message}" when asked about: ${failure.message}`;
      return { decision: { kind: 'raise' }, failure: { ...thrown, kind: 'definition', message, cause: failure } };
    }
  }

  protected override halt(): void {
    this.flight?.cancel?.();
    this.setFlight(undefined);
  }

  /** A suspect is not hedged, since it may take a second worker with it. */
  private protection(apart: boolean): Task['protection'] {
    const isUrgent = this.frame.hasFallback === true || !this.run.ledger;
    return { isUrgent, hedgeAfterMs: apart ? undefined : this.options.hedgeAfterMs, isRowByRow: this.isRowByRow };
  }

  private setFlight(flight: typeof this.flight): void {
    this.run.attempting += Number(flight !== undefined) - Number(this.flight !== undefined);
    this.flight = flight;
    this.heldFor = undefined;
  }

  private hearReport(report: Report, apart: boolean): void {
    if (endsTask(report)) this.setFlight(undefined);
    switch (report.type) {
      case 'unplaced':
        return this.note({ waitingFor: report.waitingFor });
      case 'started':
        if (apart) return this.enter('attempt.started', { worker: report.worker });
        // A hedge has won.
        if (this.state === 'running') return this.note({ worker: report.worker });
        return this.note({ worker: report.worker, ranAt: this.clock.date(), waitingFor: undefined }, 'attempt.started');
      case 'held':
        return this.hold(report.waitingFor);
      case 'progress':
        return this.note({ progress: report.progress });
      case 'lost':
        return this.restart(report.crashed, this.state === 'running', report.ownCrash);
      default:
        return this.hearResult(report);
    }
  }

  private hold(waitingFor: string | undefined): void {
    this.heldFor = waitingFor;
    if (waitingFor) this.note({ waitingFor }, 'attempt.queued');
    else if (this.state === 'queued') this.note({ waitingFor }, 'attempt.started');
  }

  private restart(crashed: boolean, wasRunning: boolean, ownCrash?: string): void {
    if (ownCrash !== undefined || (crashed && wasRunning && this.restarts >= restartsBeforeApart)) this.crashes++;
    if (crashed) this.restarts++;
    if (this.crashes < mostCrashes) return this.tryAgain();
    const deaths =
      ownCrash === undefined
        ? `Its worker died ${mostCrashes} times while running it apart from other suspects`
        : `Its thread died ${mostCrashes} times (${ownCrash})`;
    const message = `${deaths}. Look for an exit, a native crash or a lack of memory in its handler, then replay it.`;
    this.fail(makeFailure({ kind: 'crashed', code: 'WORKER_CRASHED', message }, this.here()));
  }
}
