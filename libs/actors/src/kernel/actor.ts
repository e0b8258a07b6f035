import type { Cancel, Clock, Eventually, Failure, Ranges } from '@spillway/base';
import { makeFailure, recordFailure, type FailurePlace } from '@spillway/failures';
import { resolveOptions, type ActorKind, type Edge, type Node, type ResolvedOptions } from '@spillway/graph';
import { isFinalState, type ActorDetail, type ActorHistory, type Finish } from '@spillway/history';
import type { Settings } from '@spillway/policy';
import { Datum, type Value } from '@spillway/values';
import type { ActorLog } from '../journal/run-journal.ts';
import type { KindRules } from '../rules/kind-rules.ts';
import { dependenciesOf, reuseOf } from '../rules/reuse.ts';
import type { Run } from '../run/run.ts';
import type { Chart } from './chart.ts';
import { until, withParams, type Frame } from './frame.ts';
import { Machine } from './machine.ts';
import { noLosses, type Failed, type Loss, type Succeeded } from './outcome.ts';
import type { ActorSetup, Child, Siblings, StopReason } from './roles.ts';

export interface ErrorThrown {
  readonly type: 'error.thrown';
  readonly error: unknown;
}

type Ending = 'succeeded' | 'degraded' | 'skipped' | 'failed' | StopReason;

export type ActorEvent =
  { readonly type: 'actor.started' | 'work.began' | 'deadline.passed' | `work.${Ending}` } | ErrorThrown;

const started = { type: 'actor.started' } as const;
const began = { type: 'work.began' } as const;
const deadlinePassed = { type: 'deadline.passed' } as const;
const endEvents = {
  succeeded: { type: 'work.succeeded' },
  degraded: { type: 'work.degraded' },
  skipped: { type: 'work.skipped' },
  failed: { type: 'work.failed' },
  cancelled: { type: 'work.cancelled' },
  abandoned: { type: 'work.abandoned' },
} as const;

/**
 * A run, node, part, chunk or round. It ends exactly once: by telling its supervisor an outcome, or by being stopped.
 * Its chart says what happens when. This class has the actions and guards of `lifecycle.ts`, and `E` is a kind's own events.
 */
export abstract class Actor<E extends { readonly type: string } = never>
  extends Machine<E | ActorEvent>
  implements Child
{
  // The constructor sets these. Without `declare`, each would first be set to undefined, for every actor.
  declare readonly setup: ActorSetup;
  declare readonly run: Run;
  declare readonly path: string;
  declare readonly node: Node;
  declare frame: Frame;
  declare options: ResolvedOptions;
  declare protected readonly log: ActorLog;
  protected input: Value | undefined;
  protected outcome: Succeeded | Failed | undefined;
  /** When `deadlineMs` runs out. */
  protected endsAt = Infinity;
  protected attempt = 1;
  /** The detail of its last entry; null if the journal already has that. */
  protected lastDetail: ActorDetail | null | undefined;
  private cancelDeadline: Cancel | undefined;
  private cancelTimer: Cancel | undefined;

  constructor(chart: Chart, setup: ActorSetup) {
    super(chart);
    const { run, inherited } = setup;
    this.setup = setup;
    this.run = run;
    this.path = setup.path;
    this.node = setup.node;
    this.frame = setup.frame;
    this.options = inherited?.options ?? setup.node.options;
    this.log = run.journal.logFor(this, run, inherited?.detail);
  }

  get kind(): ActorKind {
    return this.setup.kind;
  }

  get owner(): Child | undefined {
    return this.setup.owner;
  }

  get settings(): Settings {
    return this.frame.settings;
  }

  start(input: Value | undefined): void {
    this.input = input && this.edited(input);
    this.send(started);
  }

  stop(reason: StopReason, detail?: ActorDetail): void {
    this.lastDetail = detail;
    this.handle(endEvents[reason]);
  }

  skip(): void {
    this.handle(endEvents.skipped);
  }

  /** Puts an event in the run's mailbox. Whatever comes from outside the actor's own actions goes this way. */
  send(event: E | ActorEvent): void {
    this.run.post(this, event);
  }

  /** All that its result depends on. */
  reads(): (Value | string | undefined)[] {
    const { scope } = this.setup;
    if (!scope) return [this.input];
    const { hasInput, edges } = dependenciesOf(this.rules, this.node);
    if (edges.length === 0 && hasInput) return [this.input];
    return [...(hasInput ? [this.input] : []), ...glance(scope, edges)];
  }

  hasResultToReuse(): boolean {
    const { past } = this.log;
    if (!past?.finished) return false;
    const { journal, revision } = this.run;
    const { stamp, failed, losses, revision: finishedIn } = past.finished;
    if ((failed ?? losses) && this.setup.inherited?.forgetsFailuresOf?.includes(finishedIn)) return false;
    const readsTheSame = (): boolean => stamp === journal.stampOf(this.reads());
    const replaysInside = journal.replaysInside(this.path);
    return reuseOf(this.rules, this.node, past, { number: revision, replaysInside, readsTheSame }) !== undefined;
  }

  /** A handler that blocks the thread can keep the deadline's timer from telling. */
  isOverdue(): boolean {
    return this.endsAt < Infinity && this.now > this.endsAt;
  }

  isOutOfTime(): boolean {
    return this.endsAt < Infinity && this.now >= this.endsAt;
  }

  setVariables(): void {
    const { variables } = this.node;
    if (!variables || this.setup.inherited) return;
    this.frame = withParams(this.frame, { ...this.frame.params, ...variables }, this.run.environment);
  }

  reuseResult(): void {
    const { finished, state } = this.log.past as ActorHistory;
    const outcome = this.run.journal.outcomeOf(finished as Finish) as Succeeded | Failed;
    // It is recorded again only if something else, such as being cancelled, has been said of it since.
    if (state !== finished?.state) return this.end(outcome);
    [this.outcome, this.lastDetail] = [outcome, null];
    this.handle(endEvents[endingOf(outcome)]);
  }

  /** Reads the options that are params or refs, and sets the deadline. */
  configure(): void {
    const { inherited, scope } = this.setup;
    this.run.spans?.start(this.path, this.kind);
    if (!inherited && this.node.dynamic.length > 0) {
      const read = (edge: Edge): unknown => {
        const value = scope?.valueAt(edge);
        return value instanceof Datum && value.isInMemory ? value.load() : [];
      };
      this.options = resolveOptions(this.node, this.frame.params, read);
    }
    const { deadlineMs } = this.options;
    const endsAt = inherited?.endsAt ?? (deadlineMs ? this.startedAt() + deadlineMs : Infinity);
    if (endsAt < Infinity) this.setDeadline(endsAt);
    this.handle(began);
  }

  failWithError({ error }: ErrorThrown): void {
    this.setFailure(recordFailure(error, this.here()));
  }

  failAsOverdue(): void {
    this.setFailure(this.overrun());
  }

  stopWork(): void {
    this.cancelDeadline?.();
    this.clearTimer();
    this.stopChildren(this.state === 'cancelled' ? 'cancelled' : 'abandoned');
  }

  clearTimer(): void {
    this.cancelTimer?.();
    this.cancelTimer = undefined;
  }

  recordEnd(): void {
    const { outcome, state, lastDetail } = this;
    if (lastDetail !== null) this.log.write(state, lastDetail);
    this.run.spans?.end(this.path, state, outcome?.type === 'failed' ? outcome.failure : undefined);
  }

  tellSupervisor(): void {
    if (this.outcome) this.setup.supervisor.hear(this, this.outcome);
  }

  /** Stops whatever it has going on. */
  protected stopChildren(_reason: StopReason): void {}

  protected override recover(error: unknown): void {
    if (this.hasEnded) super.recover(error);
    else this.handle({ type: 'error.thrown', error });
  }

  protected get rules(): KindRules {
    return this.setup.kinds.rulesOf(this.node.kind);
  }

  /** Its history, if that is of this revision: it was at work when its worker was replaced. */
  protected get resumed(): ActorHistory | undefined {
    const { past } = this.log;
    return past?.revision === this.run.revision && !isFinalState(past.state) ? past : undefined;
  }

  /** The time of the timer that its last worker left. */
  protected get resumedTimerAt(): number | undefined {
    const { detail, updatedAt = 0 } = this.resumed ?? {};
    return detail?.timerAt && this.clock.timeOf(detail.timerAt, updatedAt);
  }

  protected get clock(): Clock {
    return this.run.host.clock;
  }

  protected get now(): number {
    return this.clock.now();
  }

  protected edited(input: Value): Value {
    return this.log.edited(input);
  }

  protected here(): FailurePlace {
    const place = { path: this.path, attempt: this.attempt, worker: this.run.host.worker, at: this.clock.date() };
    const { origin } = this.node.options;
    return origin === undefined ? place : { ...place, origin };
  }

  protected overrun(): Failure {
    const message = `It did not finish within its deadlineMs of ${this.options.deadlineMs} ms.`;
    return makeFailure({ kind: 'timeout', code: 'NODE_DEADLINE', message, imposed: true }, this.here());
  }

  /** Records the state that it is in, or is going to. */
  protected record(detail?: ActorDetail): void {
    this.log.write(this.nextState, detail);
  }

  protected setDeadline(endsAt: number): void {
    this.endsAt = endsAt;
    this.frame = until(this.frame, endsAt);
    this.cancelDeadline = this.run.postAt(endsAt, this, deadlinePassed);
  }

  /** Replaces its timer. */
  protected setTimer(time: number, event: E): void {
    this.clearTimer();
    if (time < Infinity) this.cancelTimer = this.run.postAt(time, this, event);
  }

  /** Handles the event once it is at hand. If its promise rejects, that is an `error.thrown`. */
  protected expect(event: Eventually<E>): void {
    if (!(event instanceof Promise)) return this.handle(event);
    const arrive = (arrived: E | ErrorThrown): void => {
      this.run.awaiting--;
      this.send(arrived);
    };
    this.run.awaiting++;
    event.then(arrive, (error: unknown) => arrive({ type: 'error.thrown', error }));
  }

  /** Records a chunk that it has made, so that its memory is freed. Resolves with whether to go on. */
  protected async store(chunk: Datum): Promise<boolean> {
    if (this.hasEnded) return false;
    this.run.journal.refOf(chunk);
    await this.run.committed();
    return !this.hasEnded;
  }

  /** For the action of a transition to a final state. `absorbed` is a failure that it went on without. */
  protected setOutcome(outcome: Succeeded | Failed, absorbed?: Failure): void {
    this.lastDetail = this.log.finish(outcome, absorbed);
    this.outcome = outcome;
  }

  /** As `setOutcome`, for a failure of its own, which leaves a letter. */
  protected setFailure(failure: Failure, losses = noLosses, input = this.input): void {
    this.setOutcome(this.ownFailure(failure, losses, input));
  }

  /** Sets the outcome, and raises the event that leads to the final state for it. */
  protected end(outcome: Succeeded | Failed, absorbed?: Failure): void {
    this.setOutcome(outcome, absorbed);
    this.handle(endEvents[endingOf(outcome)]);
  }

  protected succeed(value: Value | undefined, losses = noLosses): void {
    this.end({ type: 'succeeded', value, losses });
  }

  /** The outcome when too few of its parts succeeded. Their letters resume it. */
  protected shortOf(failure: Failure, letters: Ranges, losses = noLosses): Failed {
    if (letters.length === 0) return this.ownFailure(failure, losses);
    this.run.announce(this.node, failure);
    return this.failed(failure, letters, losses);
  }

  /** Adds to its history a failure that will not be retried. */
  protected giveUpOn(failure: Failure): void {
    this.log.remember(failure);
    this.run.announce(this.node, failure);
  }

  protected leaveLetter(failure: Failure, input = this.input): Ranges {
    return this.log.leaveLetter(failure, input);
  }

  private startedAt(): number {
    const { resumed } = this;
    if (!resumed) return this.now;
    const date = resumed.startedAt + resumed.pausedMs;
    return this.clock.timeOf(date, date);
  }

  private ownFailure(failure: Failure, losses: readonly Loss[], input = this.input): Failed {
    this.giveUpOn(failure);
    return { ...this.failed(failure, this.leaveLetter(failure, input), losses), input };
  }

  private failed(failure: Failure, letters: Ranges, losses: readonly Loss[]): Failed {
    return { type: 'failed', failure, letters, input: this.input, round: this.frame.round, halts: false, losses };
  }
}

function endingOf(outcome: Succeeded | Failed): Ending {
  if (outcome.type === 'failed') return 'failed';
  if (outcome.losses.length > 0) return 'degraded';
  return outcome.value ? 'succeeded' : 'skipped';
}

/** Each value, or else why there is none. */
export function glance(scope: Siblings, edges: readonly Edge[]): (Value | string)[] {
  return edges.map((edge) => scope.valueAt(edge) ?? scope.outcomeOf(edge.node)?.type ?? 'unsettled');
}
