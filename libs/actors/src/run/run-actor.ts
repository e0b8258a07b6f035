import { joinRanges, type Failure, type Rostered } from '@spillway/base';
import { makeFailure, type FailurePlace } from '@spillway/failures';
import type { Graph, Node } from '@spillway/graph';
import { isTracing } from '@spillway/history';
import type { ActorEntry, Fault, FinalStatus, LossRecord, Params, TraceParent } from '@spillway/history';
import { defaultSettings } from '@spillway/policy';
import { nothing, type Rows, type Value } from '@spillway/values';
import { Container } from '../body/container.ts';
import type { Effects } from '../kernel/chart.ts';
import { entering, type Frame } from '../kernel/frame.ts';
import { noLosses, type Loss, type Succeeded } from '../kernel/outcome.ts';
import type { Reader, Supervisor } from '../kernel/roles.ts';
import { kinds } from '../nodes/index.ts';
import { runChart } from './chart.ts';
import { RunSpans } from './run-spans.ts';
import { Run, type RunSetup } from './run.ts';
import { resultPathOf } from './rows-so-far.ts';

/** How a revision of a run ended. */
export interface RunEnd<V = Value> {
  readonly status: FinalStatus;
  readonly revision: number;
  readonly value?: V | undefined;
  readonly losses: readonly LossRecord[];
  readonly failure?: Failure | undefined;
}

export interface RunRequest {
  readonly params: Params | undefined;
  /** A time of the steady clock. */
  readonly deadlineAt: number | undefined;
  readonly faults?: readonly Fault[] | undefined;
  /** The caller's span. */
  readonly trace?: TraceParent | undefined;
}

function recordOf({ path, kind, count, failure, letters }: Loss): LossRecord {
  return { path, kind, count, failure, letters };
}

function cancellation(place: FailurePlace): Failure {
  return makeFailure({ kind: 'cancelled', code: 'CANCELLED', message: 'The run was cancelled.' }, place);
}

/** The entry that cancels a run which no worker is supervising. */
export function cancelledEntry(run: number, place: FailurePlace): ActorEntry {
  const { path, at } = place;
  return { type: 'actor', run, path, kind: 'run', state: 'cancelled', at, failure: cancellation(place) };
}

type Notice = Readonly<{ type: 'run.cancelled' | 'run.relinquished' | 'calls.committed' }>;
type PauseRequested = Readonly<{ type: 'pause.requested'; onPaused: () => void }>;

const nobody: Supervisor = { hear: () => undefined };

const outermost: Frame = { params: {}, settings: defaultSettings, callers: [], round: null, deadlineAt: Infinity };

/** The frame of each pipeline's runs that have no params and no settings from the environment. */
const plainFrames = new WeakMap<Graph, Frame>();

function firstFrame(frame: Frame, { graph, environment }: Run): Frame {
  if (frame !== outermost || environment) return entering(frame, graph, environment);
  let plain = plainFrames.get(graph);
  if (!plain) plainFrames.set(graph, (plain = entering(frame, graph, undefined)));
  return plain;
}

/** The root of a run's actors, for one revision. `done` is called once the end is stored. */
export class RunActor extends Container<Notice | PauseRequested> implements Rostered, Effects<typeof runChart.config> {
  rosterPlace = -1;
  private cancellation: Failure | undefined;
  private offered: Rows[] | undefined;
  private onPaused: (() => void) | undefined;

  constructor(
    setup: RunSetup,
    private readonly request: RunRequest,
    private readonly done: (end: RunEnd) => void,
  ) {
    const { graph } = setup;
    super(runChart, {
      run: new Run(setup),
      kinds,
      supervisor: nobody,
      owner: undefined,
      path: graph.name,
      kind: 'run',
      node: graph.body.nodes[0] as Node,
      scope: undefined,
      frame: request.params ? { ...outermost, params: request.params } : outermost,
    });
    if (!isTracing()) return;
    const { id: runId, revision, host, journal } = this.run;
    const spans = new RunSpans({ runId, revision, worker: host.worker }, request.trace ?? this.log.past?.detail.trace);
    this.run.spans = spans;
    journal.afterCommit(() => (spans.isClaimed = true));
  }

  cancel(): void {
    this.send({ type: 'run.cancelled' });
  }

  /** `onPaused` is called as the pause is recorded, and never if the run ends first. The actor is of no use after that. */
  pause(onPaused: () => void): void {
    this.send({ type: 'pause.requested', onPaused });
  }

  /** Stops all work and says nothing more, since another worker has the run or will have it. */
  relinquish(): void {
    this.send({ type: 'run.relinquished' });
  }

  recordStart(): void {
    const { run, request } = this;
    const { past } = this.log;
    run.environment = past ? past.detail.environment : run.host.environment();
    // A replay comes long after the caller has stopped waiting.
    run.deadlineAt = ((run.revision === 1 ? request.deadlineAt : undefined) ?? Infinity) + (past?.pausedMs ?? 0);
    run.faults = run.revision === 1 ? request.faults : undefined;
    const { worker } = run.host;
    const resultPath = run.journal.isDurable ? resultPathOf(run.graph, kinds.rulesOf) : undefined;
    const plain = resultPath ? { worker, resultPath } : { worker };
    const detail = run.environment ? { environment: run.environment, ...plain } : plain;
    const trace = run.spans && !request.trace && !past?.detail.trace && run.spans.at(this.path);
    this.record(trace ? { ...detail, trace } : detail);
  }

  runBody(): void {
    const { run } = this;
    this.frame = firstFrame(this.frame, run);
    if (run.deadlineAt < Infinity) {
      if (this.now >= run.deadlineAt) return this.handle({ type: 'deadline.passed' });
      this.setDeadline(run.deadlineAt);
    }
    this.startBody(run.graph.body, this.input);
  }

  override get resultReader(): Reader | undefined {
    return this.run.host.earlyResults.isRead(this.run.id) ? 'caller' : undefined;
  }

  override offerRows({ rows }: { readonly rows: Rows }): void {
    (this.offered ??= []).push(rows);
    this.run.host.earlyResults.offer(this.run.id, this.offered);
  }

  override endAsBody({ outcome }: { readonly outcome: Succeeded }): void {
    this.end(outcome.value ? outcome : { ...outcome, value: nothing });
  }

  windDownForPause({ onPaused }: PauseRequested): void {
    this.onPaused = onPaused;
    this.record();
    // Outside the mailbox, so that all that follows from the last results is recorded too.
    this.run.flights.close(() => this.run.journal.afterCommit(() => this.send({ type: 'calls.committed' })));
  }

  recordPause(): void {
    this.run.journal.takeNotes();
    this.record();
  }

  tellPaused(): void {
    this.onPaused?.();
  }

  cancelBody(): void {
    this.stopChildren('cancelled');
  }

  failAsCancelled(): void {
    const failure = (this.cancellation = cancellation(this.here()));
    // A replay that has healed all its letters needs another, or nothing could resume it.
    if (this.run.revision > 1 && !this.run.journal.hasOpenLetters) this.leaveLetter(failure);
    this.lastDetail = { failure };
  }

  letGo(): void {
    this.run.journal.detach();
    this.run.spans?.handOver();
  }

  settleLetters(): void {
    const { journal, revision } = this.run;
    const { outcome } = this;
    if (!outcome || (outcome.type === 'succeeded' && revision === 1 && !journal.hasOpenLetters)) return;
    const own = outcome.type === 'failed' ? outcome.letters : [];
    const standing = joinRanges([own, ...outcome.losses.map((loss) => loss.letters)]);
    journal.reopen(standing);
    // A run that failed has not been everywhere, so it cannot say that the other letters are of no more use.
    if (outcome.type === 'succeeded') journal.abandonInside(this.path, standing);
  }

  answer(): void {
    const { outcome, run } = this;
    const end = {
      status: this.state as FinalStatus,
      revision: run.revision,
      value: outcome?.type === 'succeeded' ? outcome.value : undefined,
      losses: outcome?.losses.length ? outcome.losses.map(recordOf) : noLosses,
      failure: outcome?.type === 'failed' ? outcome.failure : this.cancellation,
    };
    // Its nodes' values need not wait for the write.
    this.inner = this.offered = undefined;
    run.journal.afterCommit(() => this.done(end));
  }

  protected override overrun(): Failure {
    const message = 'The run did not finish before its deadline.';
    return makeFailure({ kind: 'deadline', code: 'RUN_DEADLINE', message }, this.here());
  }
}
