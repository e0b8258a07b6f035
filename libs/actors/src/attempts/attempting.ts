import { decide, type Decision } from '@spillway/policy';
import type { Cancel, Failure } from '@spillway/base';
import { makeFailure, recordFailure } from '@spillway/failures';
import { endsTask, type ActorDetail, type Report, type RowWork, type Task } from '@spillway/history';
import type { Value } from '@spillway/values';
import { Actor } from '../kernel/actor.ts';
import { mostCrashes, mostInARow, Suspicion } from './suspicion.ts';

/** What a subclass hears of an attempt: the reports that carry results. */
export type Result = Extract<Report, { type: 'yielded' | 'rows' | 'returned' | 'failed' }>;

type Loss = Omit<Extract<Report, { type: 'lost' }>, 'type'>;

/** An actor that has executors call a handler. It sees to queueing, waiting, and restarts after a lost worker. */
export abstract class Attempting extends Actor {
  /** For a part or a chunk: the inputs that are not cut. */
  others: Value | undefined;
  /** Why a limit or a breaker holds up its attempt, while one does. */
  protected heldFor: string | undefined;
  private restarts = 0;
  /** Unset until it is first restarted. */
  private suspicion: Suspicion | undefined;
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
    if (this.restarts > 0) this.suspicion = new Suspicion(detail);
    const worker = this.run.lostSupervisor;
    const crashed = worker !== undefined && (state === 'queued' || state === 'running');
    this.restart({ crashed, worker }, state === 'running');
  }

  protected dispatch(input: Value, detail: ActorDetail, rows?: RowWork): void {
    const { run, node, frame, options, attempt, restarts, suspicion } = this;
    this.enter('attempt.queued', suspicion ? { ...detail, restarts, ...suspicion.detail } : detail);
    const flight: typeof this.flight = {};
    this.setFlight(flight);
    const isQuarantined = suspicion?.mustRunApart ?? false;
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
        isQuarantined,
        isIsolated: options.isolate,
        trace: run.spans?.at(this.path),
        faults: run.faultsAt(this.path),
        protection:
          options.rateLimit || options.breaker || options.hedgeAfterMs ? this.protection(isQuarantined) : undefined,
        input,
        others: this.others,
        rows,
      };
      flight.cancel = run.host.dispatch(task, (report) => {
        this.tell(() => this.flight === flight && this.hearReport(report, isQuarantined));
        const holdsUp = report.type === 'yielded' || (report.type === 'started' && isQuarantined);
        return holdsUp ? run.committed() : undefined;
      });
    });
  }

  /** Called when the work makes progress, which shows that it is not what killed its workers. */
  protected clearSuspicion(): void {
    if (this.suspicion?.forgetCrashes()) this.note(this.suspicion.detail);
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
  private protection(isQuarantined: boolean): Task['protection'] {
    const isUrgent = this.frame.hasFallback === true || !this.run.ledger;
    return {
      isUrgent,
      hedgeAfterMs: isQuarantined ? undefined : this.options.hedgeAfterMs,
      isRowByRow: this.isRowByRow,
    };
  }

  private setFlight(flight: typeof this.flight): void {
    this.run.attempting += Number(flight !== undefined) - Number(this.flight !== undefined);
    this.flight = flight;
    this.heldFor = undefined;
  }

  private hearReport(report: Report, isQuarantined: boolean): void {
    if (endsTask(report)) this.setFlight(undefined);
    switch (report.type) {
      case 'unplaced':
        return this.note({ waitingFor: report.waitingFor });
      case 'started':
        if (this.suspicion) this.note(this.suspicion.detail);
        if (isQuarantined) return this.enter('attempt.started', { worker: report.worker });
        // A hedge has won.
        if (this.state === 'running') return this.note({ worker: report.worker });
        return this.note({ worker: report.worker, ranAt: this.clock.date(), waitingFor: undefined }, 'attempt.started');
      case 'held':
        return this.hold(report.waitingFor);
      case 'progress':
        return this.note({ progress: report.progress });
      case 'lost':
        return this.restart(report, this.state === 'running');
      default:
        return this.hearResult(report);
    }
  }

  private hold(waitingFor: string | undefined): void {
    this.heldFor = waitingFor;
    if (waitingFor) this.note({ waitingFor }, 'attempt.queued');
    else if (this.state === 'queued') this.note({ waitingFor }, 'attempt.started');
  }

  private restart({ crashed, worker, ownCrash }: Loss, wasRunning: boolean): void {
    if (crashed) this.restarts++;
    if (this.restarts === 0) return this.tryAgain();
    const suspicion = (this.suspicion ??= new Suspicion(undefined));
    if (ownCrash !== undefined && ++suspicion.threadDeaths >= mostCrashes)
      return this.failAsCrashed(`Its thread died ${mostCrashes} times (${ownCrash})`);
    if (crashed && worker !== undefined) suspicion.lose(worker, wasRunning);
    if (suspicion.keepsLosingWorkers) {
      const advice =
        "Look for a handler that blocks its thread for minutes, and give it isolate: true, or mend the workers' network";
      return this.failAsCrashed(`It lost its worker ${mostInARow} times in a row`, advice);
    }
    const reviews = suspicion.lostWorkers.map((lost) => this.review(suspicion, lost));
    if (!suspicion.hasLostTooMany) return this.tryAgain();
    const waitingFor = 'its lost workers to come back, or to stay away for a lease';
    this.enter('attempt.queued', { restarts: this.restarts, waitingFor, ...suspicion.detail });
    void Promise.all(reviews).then(() =>
      this.tell(() =>
        suspicion.hasLostTooMany
          ? this.failAsCrashed(`Its worker died ${mostCrashes} times while running it apart from other suspects`)
          : this.tryAgain(),
      ),
    );
  }

  /** Strikes the worker off if it turns out to be alive. */
  private async review(suspicion: Suspicion, worker: string): Promise<void> {
    if (await this.run.host.hasDied(worker)) return;
    suspicion.strikeOff(worker);
    // In any other state, an entry would replace its timer or its reason to wait. The next attempt records it then.
    this.tell(() => this.state === 'running' && this.note(suspicion.detail));
  }

  private failAsCrashed(
    deaths: string,
    advice = 'Look for an exit, a native crash or a lack of memory in its handler',
  ): void {
    const message = `${deaths}. ${advice}, then replay it.`;
    this.fail(makeFailure({ kind: 'crashed', code: 'WORKER_CRASHED', message }, this.here()));
  }
}
