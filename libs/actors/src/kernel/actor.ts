import { resolveOptions, type Edge, type Node, type ResolvedOptions } from '@spillway/graph';
import type { Cancel, Clock, Eventually, Failure, Ranges } from '@spillway/base';
import { makeFailure, recordFailure, type FailurePlace } from '@spillway/failures';
import { isFinalState, type ActorDetail, type ActorHistory, type ActorKind, type Stamp } from '@spillway/history';
import { Datum, rowCount, type Value } from '@spillway/values';
import { charts } from './charts.ts';
import { until, withParams, type Frame } from './frame.ts';
import type { Message } from './mailbox.ts';
import { noLosses, type Failed, type Loss, type Lost, type Outcome, type Succeeded } from './outcome.ts';
import type { Run } from '../run/run.ts';
import type { Scope } from './scope.ts';

/** What would take a failure. `exit` is a capture with `exitOnError`. */
export type Absorber = 'union' | 'timein' | 'partition' | 'capture' | 'exit';

export type StopReason = 'cancelled' | 'abandoned';

export interface Supervisor {
  hear(child: Actor, outcome: Outcome): void;
  /** The nearest thing, from here outward, that would take this failure of `child`. */
  absorberOf(child: Actor, failure: Failure): Absorber | undefined;
  /** A fan-out lends the child's turn to others while the child waits for a retry, and must give it one back. */
  lend?(child: Actor): void;
  reclaim?(child: Actor, resume: () => void): void;
  /** The child has got on, without having ended. */
  advanced?(): void;
}

/** Where an actor stands. */
export interface Place {
  readonly run: Run;
  readonly supervisor: Supervisor;
  readonly path: string;
  readonly kind: ActorKind;
  readonly node: Node;
  /** Where the node's refs are read. */
  readonly scope: Scope | undefined;
  readonly frame: Frame;
  /** For a part, a chunk or a round: what its node has already worked out. */
  readonly inherited?: {
    readonly options: ResolvedOptions;
    readonly endsAt: number;
    readonly detail?: ActorDetail | undefined;
  };
}

/**
 * A run, node, part, chunk or round. It ends exactly once: by telling its supervisor an outcome, or by being stopped.
 * Takeover and replay both start it afresh, and it uses the result in its history if that still stands.
 */
export abstract class Actor {
  state = 'pending';
  hasEnded = false;
  readonly run: Run;
  readonly path: string;
  readonly node: Node;
  frame: Frame;
  protected readonly past: ActorHistory | undefined;
  protected options: ResolvedOptions;
  protected input: Value | undefined;
  /** When `deadlineMs` runs out. */
  protected endsAt = Infinity;
  protected cancelDeadline: Cancel | undefined;
  protected attempt = 1;
  private failures: Failure[] | undefined;
  private letter: number | undefined;
  private unrecorded: ActorDetail | undefined;
  private isNoted = false;
  private cancelTimer: Cancel | undefined;

  constructor(protected readonly place: Place) {
    this.run = place.run;
    this.path = place.path;
    this.node = place.node;
    this.frame = place.frame;
    this.options = place.inherited?.options ?? place.node.options;
    this.unrecorded = place.inherited?.detail;
    this.past = place.run.ledger?.history.actors.get(place.path);
    this.letter = this.past?.detail.letter;
  }

  start(input: Value | undefined): void {
    this.tell(() => {
      this.input = input;
      this.configureFrame();
      this.takeEdit();
      if (this.past?.finished && this.stands(this.past)) return this.restore(this.past);
      this.run.spans?.start(this.path, this.place.kind);
      this.configure();
      this.begin();
    });
  }

  /** Ends it, and all that it supervises, without an outcome. */
  stop(reason: StopReason, detail?: ActorDetail): void {
    if (this.hasEnded) return;
    this.release(reason);
    this.enter(`work.${reason}`, detail);
    this.run.spans?.end(this.path, this.state);
  }

  /** Ends it unstarted, since a value that it reads was skipped. */
  skip(): void {
    this.enter('work.skipped');
  }

  /** What would take a failure inside one of its bodies. */
  absorberInside(failure: Failure): Absorber | undefined {
    return this.place.supervisor.absorberOf(this, failure);
  }

  /** Puts a message in its mailbox. */
  tell(message: Message): void {
    this.run.post(this, message);
  }

  /** One that arrives after the end is dropped; one that throws fails the actor. */
  receive(message: Message): void {
    if (this.hasEnded) return;
    try {
      message();
    } catch (error) {
      this.fail(recordFailure(error, this.here()));
    }
  }

  protected abstract begin(): void;

  /** Stops whatever it has going on. */
  protected halt(_reason: StopReason): void {}

  /** `deadlineMs` has run out. */
  protected expire(failure: Failure): void {
    this.fail(failure);
  }

  /** Its history, if that is of this revision: it was at work when its worker was replaced. */
  protected get resumed(): ActorHistory | undefined {
    return this.past?.revision === this.run.revision && !isFinalState(this.past.state) ? this.past : undefined;
  }

  protected get clock(): Clock {
    return this.run.host.clock;
  }

  protected get now(): number {
    return this.clock.now();
  }

  /** The time of the timer that its last worker left. */
  protected get resumedTimerAt(): number | undefined {
    const { detail, updatedAt = 0 } = this.resumed ?? {};
    return detail?.timerAt && this.clock.timeOf(detail.timerAt, updatedAt);
  }

  /** Whether `endsAt` has passed, which a handler that blocks the thread can keep its timer from telling. */
  protected get isOverdue(): boolean {
    return this.endsAt < Infinity && this.now > this.endsAt;
  }

  protected here(): FailurePlace {
    const place = { path: this.path, attempt: this.attempt, worker: this.run.host.worker, at: this.clock.date() };
    const { origin } = this.node.options;
    return origin === undefined ? place : { ...place, origin };
  }

  /** Moves along its chart, and records the new state. */
  protected enter(event: string, detail?: ActorDetail): void {
    this.move(event);
    this.record(detail);
  }

  protected record(detail?: ActorDetail): void {
    const { ledger } = this.run;
    if (!ledger) return;
    const { path, state } = this;
    const entry = {
      type: 'actor',
      run: ledger.run,
      path,
      kind: this.place.kind,
      state,
      at: this.clock.date(),
    } as const;
    ledger.recorder.appendState(entry, this.unrecorded, detail);
    this.unrecorded = undefined;
  }

  /** As `enter` or `record`, for what only inspection needs: it goes with the next entry, or on its own if none comes. */
  protected note(detail: ActorDetail, event?: string): void {
    if (event) this.move(event);
    if (!this.run.ledger) return;
    this.unrecorded = this.unrecorded ? { ...this.unrecorded, ...detail } : detail;
    if (this.isNoted) return;
    this.isNoted = true;
    this.run.ledger.recorder.later(() => {
      this.isNoted = false;
      if (this.unrecorded && !this.hasEnded) this.record();
    });
  }

  /** Replaces its timer. */
  protected setTimer(time: number, message: () => void): void {
    this.cancelTimer?.();
    this.cancelTimer = time === Infinity ? undefined : this.run.setTimer(time, () => this.tell(message));
  }

  /** Goes on with `value` once it is at hand, unless the actor has ended by then. */
  protected with<T>(value: Eventually<T>, next: (value: T) => void): void {
    if (!(value instanceof Promise)) return next(value);
    this.run.awaiting++;
    value
      .finally(() => this.run.awaiting--)
      .then(
        (loaded) => this.tell(() => next(loaded)),
        (error: unknown) => this.tell(() => this.fail(recordFailure(error, this.here()))),
      );
  }

  /** Records a chunk that it has made, so that its memory is freed. Resolves with whether to go on. */
  protected async store(chunk: Datum): Promise<boolean> {
    if (this.hasEnded) return false;
    this.run.ledger?.idOf(chunk);
    await this.run.committed();
    return !this.hasEnded;
  }

  protected succeed(value: Value | undefined, losses = noLosses): void {
    this.end({ type: 'succeeded', value, losses });
  }

  /** Ends with a failure of its own, which leaves a letter. */
  protected fail(failure: Failure, input = this.input, losses = noLosses): void {
    this.giveUpOn(failure);
    this.end({ ...this.failed(failure, this.leaveLetter(failure, input), losses), input });
  }

  /** Ends because too few of its parts succeeded. Their letters resume it. */
  protected fallShort(failure: Failure, letters: Ranges, losses = noLosses): void {
    if (letters.length === 0) return this.fail(failure, this.input, losses);
    this.run.announce(this.node, failure);
    this.end(this.failed(failure, letters, losses));
  }

  /** Adds to its history a failure that will not be retried. */
  protected giveUpOn(failure: Failure): void {
    this.remember(failure);
    this.run.announce(this.node, failure);
  }

  protected remember(failure: Failure): void {
    // Each row of a chunk has a history of its own.
    (this.failures ??= this.place.kind === 'chunk' ? [] : [...(this.past?.failures ?? [])]).push(failure);
  }

  protected leaveLetter(failure: Failure, input = this.input): Ranges {
    const trouble = { input: undefined, failures: this.failures ?? [failure], letter: this.letter };
    const letters = this.run.ledger?.openLetters(this.path, [trouble], failure, input).numbers ?? [];
    this.letter = letters[0];
    this.unrecorded = { ...this.unrecorded, letter: this.letter };
    return letters;
  }

  protected end(outcome: Outcome, failure?: Failure): void {
    this.release('abandoned');
    if (outcome.type === 'lost') this.enter('work.cancelled');
    else this.enter(eventFor(outcome), this.run.ledger && this.lastDetail(outcome, failure));
    this.report(outcome);
  }

  /** All that its result depends on. */
  protected reads(): (Value | string | undefined)[] {
    const { node, place } = this;
    if (node.handler || !place.scope) return [this.input];
    const sources = node.dynamic.flatMap(([, source]) => ('node' in source ? [source] : []));
    return [this.input, ...place.scope.glance([...sources, ...node.bodies.flatMap((body) => body.imports)])];
  }

  protected stands({ finished, hasRestarted }: ActorHistory): boolean {
    const { ledger, revision } = this.run;
    if (!finished || !ledger || hasRestarted) return false;
    if (finished.revision === revision) return true;
    if (ledger.replaysInside(this.path)) return false;
    return finished.stamp === this.stamp() || (!finished.failed && this.node.options.onReplay === 'skip');
  }

  /** The input that a replay has put in place of its own, for as long as its own stays the same. */
  protected takeEdit(): void {
    const { ledger } = this.run;
    if (!ledger || !this.past || !this.input) return;
    const given = ledger.editFor(this.letter);
    const earlier = this.past.detail.edit;
    if (!given && !earlier) return;
    const inPlaceOf = ledger.stampOf([this.input]);
    if (given) this.unrecorded = { ...this.unrecorded, edit: { value: ledger.refOf(given), inPlaceOf } };
    this.input = given ?? (earlier?.inPlaceOf === inPlaceOf ? ledger.valueOf(earlier.value) : this.input);
  }

  protected overrun(): Failure {
    const message = `It did not finish within its deadlineMs of ${this.options.deadlineMs} ms.`;
    return makeFailure({ kind: 'timeout', code: 'NODE_DEADLINE', message, imposed: true }, this.here());
  }

  /** Sets the timer for `endsAt`. */
  protected watchDeadline(): void {
    this.cancelDeadline = this.run.setTimer(this.endsAt, () => this.tell(() => this.expire(this.overrun())));
  }

  private move(event: string): void {
    this.state = charts[this.place.kind].next(this.state, event);
    this.hasEnded = isFinalState(this.state);
  }

  private configureFrame(): void {
    const { variables } = this.node;
    if (!variables || this.place.inherited) return;
    this.frame = withParams(this.frame, { ...this.frame.params, ...variables }, this.run.environment);
  }

  private configure(): void {
    const { inherited, scope } = this.place;
    if (!inherited && this.node.dynamic.length > 0) {
      const read = (edge: Edge): unknown => {
        const value = scope?.valueAt(edge);
        return value instanceof Datum && !value.blob ? value.load() : [];
      };
      this.options = resolveOptions(this.node, this.frame.params, read);
    }
    const { deadlineMs } = this.options;
    this.endsAt = inherited?.endsAt ?? (deadlineMs ? this.startedAt() + deadlineMs : Infinity);
    if (this.endsAt === Infinity) return;
    this.frame = until(this.frame, this.endsAt);
    this.watchDeadline();
  }

  private startedAt(): number {
    const date = this.resumed?.startedAt;
    return date === undefined ? this.now : this.clock.timeOf(date, date);
  }

  private stamp(): Stamp {
    return this.run.ledger?.stampOf(this.reads()) ?? 0;
  }

  protected restore(past: ActorHistory): void {
    const outcome = this.run.ledger?.outcomeOf(past.finished as NonNullable<ActorHistory['finished']>) as
      Succeeded | Failed;
    // It is recorded again only if something else, such as being cancelled, has been said of it since.
    if (past.state !== past.finished?.state) return this.end(outcome);
    this.move(eventFor(outcome));
    this.report(outcome);
  }

  private lastDetail(outcome: Succeeded | Failed, absorbed: Failure | undefined): ActorDetail | undefined {
    const { ledger } = this.run;
    if (!ledger) return undefined;
    const finish = ledger.finishOf(outcome, this.stamp(), this.node.shape);
    const isStillLost =
      outcome.type === 'failed' ? outcome.letters[0] === this.letter : outcome.losses[0]?.letters[0] === this.letter;
    if (this.letter && !isStillLost) ledger.close([this.letter], 'replayed');
    const failure = outcome.type === 'failed' ? outcome.failure : absorbed;
    const rowsOut = this.place.kind === 'chunk' ? undefined : rowCount(outcome.value);
    return failure || rowsOut !== undefined ? { finish, failure, rowsOut } : { finish };
  }

  private failed(failure: Failure, letters: Ranges, losses: readonly Loss[]): Failed {
    return { type: 'failed', failure, letters, input: this.input, round: this.frame.round, halts: false, losses };
  }

  private release(reason: StopReason): void {
    this.cancelDeadline?.();
    this.cancelTimer?.();
    this.halt(reason);
  }

  private report(outcome: Succeeded | Failed | Lost): void {
    this.run.spans?.end(this.path, this.state, outcome.type === 'failed' ? outcome.failure : undefined);
    this.place.supervisor.hear(this, outcome);
  }
}

function eventFor(outcome: Succeeded | Failed): string {
  if (outcome.type === 'failed') return 'work.failed';
  if (outcome.losses.length > 0) return 'work.degraded';
  return outcome.value ? 'work.succeeded' : 'work.skipped';
}
