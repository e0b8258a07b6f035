import type { Failure } from '@spillway/base';
import { makeFailure, recordFailure } from '@spillway/failures';
import type { ActorDetail, Carry, RowWork, Task } from '@spillway/history';
import { decide, type Decision } from '@spillway/policy';
import type { Value } from '@spillway/values';
import { Actor } from '../kernel/actor.ts';
import { Flight, type Reported } from './flight.ts';
import { mostCrashes, mostInARow, Suspicion } from './suspicion.ts';

type Notice = 'attempt.due' | 'timer.rang' | 'turn.granted' | 'restart.due' | 'worker.returned' | 'workers.reviewed';
export type AttemptEvent = Reported | { readonly type: Notice };

const due = { type: 'attempt.due' } as const;

/** An actor that has executors call a handler. It sees to queueing, waiting, and restarts after a lost worker. */
export abstract class Attempting<E extends { readonly type: string } = never> extends Actor<AttemptEvent | E> {
  protected flight: Flight | undefined;
  private restarts = 0;
  /** Unset until it is first restarted. */
  private suspicion: Suspicion | undefined;
  /** How its isolated thread last died. */
  private ownCrash: string | undefined;
  private isQuarantined = false;

  /** Its fan-out lets it go on after a wait. */
  grantTurn(): void {
    this.send({ type: 'turn.granted' });
  }

  wasInterrupted(): boolean {
    return this.resumed !== undefined;
  }

  keepsCrashing(): boolean {
    return this.threadKeepsDying || (this.suspicion?.keepsLosingWorkers ?? false);
  }

  hasLostTooManyWorkers(): boolean {
    return this.suspicion?.hasLostTooMany ?? false;
  }

  tryAgain(): void {
    this.handle(due);
  }

  askForTurn(): void {
    const { supervisor } = this.setup;
    if (supervisor.askForTurn) supervisor.askForTurn(this);
    else this.handle({ type: 'turn.granted' });
  }

  noteWait({ report }: Reported<'unplaced'>): void {
    this.log.note({ waitingFor: report.waitingFor });
  }

  noteStart({ report: { worker } }: Reported<'started'>): void {
    this.noteSuspicion();
    // The handler waits for this entry, so that a crash is known to be this unit's.
    if (this.isQuarantined) this.record({ worker });
    else this.log.note({ worker, ranAt: this.clock.date(), waitingFor: undefined });
  }

  noteWinningHedge({ report: { worker } }: Reported<'started'>): void {
    this.log.note({ worker });
  }

  noteHold({ report }: Reported<'held'>): void {
    this.log.note({ waitingFor: report.waitingFor });
  }

  noteProgress({ report }: Reported<'progress'>): void {
    this.log.note({ progress: report.progress });
  }

  noteCacheHits(cacheHits: number): void {
    this.log.note({ cacheHits });
  }

  noteSuspicion(): void {
    if (this.suspicion) this.log.note(this.suspicion.detail);
  }

  countTakeover(): void {
    const { state, detail } = this.resumed ?? {};
    this.attempt = detail?.attempt ?? 1;
    this.restarts = detail?.restarts ?? 0;
    if (this.restarts > 0) this.suspicion = new Suspicion(detail);
    const worker = this.run.lostSupervisor;
    const crashed = worker !== undefined && (state === 'queued' || state === 'running');
    this.count({ type: 'lost', crashed, worker }, state === 'running');
  }

  countLostWorker({ report }: Reported<'lost'>): void {
    this.count(report, this.state === 'running');
  }

  reviewLostWorkers(): void {
    void this.review();
  }

  awaitLostWorkers(): void {
    const waitingFor = 'its lost workers to come back, or to stay away for a lease';
    this.record({ restarts: this.restarts, waitingFor, ...this.suspicion?.detail });
    this.expect(this.review().then(() => ({ type: 'workers.reviewed' })));
  }

  failAsCrashed(): void {
    const lookForCrash = 'Look for an exit, a native crash or a lack of memory in its handler';
    const [deaths, advice] = this.threadKeepsDying
      ? [`Its thread died ${mostCrashes} times (${this.ownCrash})`, lookForCrash]
      : this.suspicion?.keepsLosingWorkers
        ? [
            `It lost its worker ${mostInARow} times in a row`,
            "Look for a handler that blocks its thread for minutes, and give it isolate: true, or mend the workers' network",
          ]
        : [`Its worker died ${mostCrashes} times while running it apart from other suspects`, lookForCrash];
    const message = `${deaths}. ${advice}, then replay it.`;
    this.setFailure(makeFailure({ kind: 'crashed', code: 'WORKER_CRASHED', message }, this.here()));
  }

  /** Whether an attempt makes a call for each row, rather than one in all. */
  protected get isRowByRow(): boolean {
    return false;
  }

  /** Records the attempt, and sends it out once that is stored. In a run that is pausing, it stays queued. */
  protected dispatch(input: Value, detail: ActorDetail, rows?: RowWork, carry?: Carry): void {
    const { run, node, frame, options, attempt, restarts, suspicion } = this;
    this.record(suspicion ? { ...detail, restarts, ...suspicion.detail } : detail);
    if (run.flights.isClosed) return;
    const flight = (this.flight = new Flight(run, this));
    const isQuarantined = (this.isQuarantined = suspicion?.isQuarantined ?? false);
    run.journal.afterCommit(() => {
      // Past the deadline, a supervisor's timer is about to stop this actor.
      const isLate = frame.deadlineAt < Infinity && frame.deadlineAt < this.now;
      if (flight.isOver || (isLate && !run.doomedAt)) return;
      flight.dispatch({
        pipeline: node.body.graph.name,
        node: node.key,
        shape: node.shape,
        runId: run.id,
        revision: run.revision,
        path: this.path,
        isDurable: run.journal.isDurable,
        params: frame.params,
        salt: run.journal.salt,
        attempt,
        timeoutMs: options.timeoutMs ?? frame.settings.NODE_EXEC_TIMEOUT,
        deadlineAt: frame.deadlineAt,
        pool: options.pool ?? 'default',
        version: run.journal.version,
        isQuarantined,
        isIsolated: options.isolate,
        trace: run.spans?.at(this.path),
        faults: run.faultsAt(this.path),
        protection: options.rateLimit || options.breaker || options.hedgeAfterMs ? this.protection() : undefined,
        input,
        others: this.setup.inherited?.others,
        rows,
        carry,
      });
    });
  }

  /** Called when the work makes progress, which shows that it is not what killed its workers. */
  protected clearSuspicion(): void {
    if (this.suspicion?.forgetCrashes()) this.noteSuspicion();
  }

  protected waitUntil(time: number, detail?: ActorDetail): void {
    this.record(Object.assign({ timerAt: this.clock.dateOf(time) }, detail));
    this.setup.supervisor.giveUpTurn?.(this);
    this.setTimer(time, { type: 'timer.rang' });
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

  protected override stopChildren(): void {
    this.flight?.cancel();
  }

  private get threadKeepsDying(): boolean {
    return this.ownCrash !== undefined && (this.suspicion?.threadDeaths ?? 0) >= mostCrashes;
  }

  /** A suspect is not hedged, since it may take a second worker with it. */
  private protection(): Task['protection'] {
    const isUrgent = this.frame.hasFallback === true || !this.run.journal.isDurable;
    const hedgeAfterMs = this.isQuarantined ? undefined : this.options.hedgeAfterMs;
    return { isUrgent, hedgeAfterMs, isRowByRow: this.isRowByRow };
  }

  private count({ crashed, worker, ownCrash }: Reported<'lost'>['report'], wasRunning: boolean): void {
    if (crashed) this.restarts++;
    if (this.restarts > 0) {
      const suspicion = (this.suspicion ??= new Suspicion(undefined));
      this.ownCrash = ownCrash;
      if (ownCrash !== undefined) suspicion.threadDeaths++;
      if (crashed && worker !== undefined) suspicion.lose(worker, wasRunning);
    }
    this.handle({ type: 'restart.due' });
  }

  /** Strikes off each lost worker that turns out to be alive. */
  private async review(): Promise<void> {
    const check = async (worker: string): Promise<void> => {
      if (await this.run.host.hasDied(worker)) return;
      this.suspicion?.strikeOff(worker);
      this.send({ type: 'worker.returned' });
    };
    await Promise.all(this.suspicion?.lostWorkers.map(check) ?? []);
  }
}
