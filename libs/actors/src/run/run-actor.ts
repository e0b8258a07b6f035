import type { Graph, Node } from '@spillway/graph';
import { defaultSettings } from '@spillway/policy';
import { joinRanges, type Failure, type Rostered } from '@spillway/base';
import { makeFailure, type FailurePlace } from '@spillway/failures';
import { isTracing } from '@spillway/history';
import type { ActorEntry, Fault, FinalStatus, LossRecord, Params, TraceParent } from '@spillway/history';
import { nothing, type Value } from '@spillway/values';
import type { Actor, Place, Supervisor } from '../kernel/actor.ts';
import { AsyncCallActor, CallActor } from '../nodes/call/actor.ts';
import { CaptureActor } from '../nodes/capture/actor.ts';
import { Container } from '../kernel/container.ts';
import { entering, until, type Frame } from '../kernel/frame.ts';
import { JoinActor } from '../nodes/join/actor.ts';
import { LoopActor } from '../nodes/loop/actor.ts';
import { LossesActor } from '../nodes/losses/actor.ts';
import { MapActor } from '../nodes/map/actor.ts';
import { noLosses, type Loss, type Outcome } from '../kernel/outcome.ts';
import { PartitionActor } from '../nodes/partition/actor.ts';
import { Run, type RunSetup } from './run.ts';
import { RunSpans } from './run-spans.ts';
import { StepActor } from '../nodes/step/actor.ts';
import { TimeinActor } from '../nodes/timein/actor.ts';
import { UnionActor } from '../nodes/union/actor.ts';
import { WhenActor } from '../nodes/when/actor.ts';

const actorClasses: Partial<Record<Node['kind'], new (place: Place) => Actor>> = {
  union: UnionActor,
  partition: PartitionActor,
  map: MapActor,
  mapBatches: MapActor,
  join: JoinActor,
  vectorJoin: JoinActor,
  timein: TimeinActor,
  when: WhenActor,
  loop: LoopActor,
  capture: CaptureActor,
  call: CallActor,
  losses: LossesActor,
};

function spawn(place: Place): Actor {
  return new (place.node.options.async ? AsyncCallActor : (actorClasses[place.node.kind] ?? StepActor))(place);
}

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

const nobody: Supervisor = { hear: () => undefined, absorberOf: () => undefined };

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
export class RunActor extends Container implements Rostered {
  rosterPlace = -1;

  constructor(
    setup: RunSetup,
    private readonly request: RunRequest,
    private readonly done: (end: RunEnd) => void,
  ) {
    const { graph } = setup;
    super({
      run: new Run(setup, spawn),
      supervisor: nobody,
      path: graph.name,
      kind: 'run',
      node: graph.body.nodes[0] as Node,
      scope: undefined,
      frame: request.params ? { ...outermost, params: request.params } : outermost,
    });
    if (!isTracing()) return;
    const { id: runId, revision, host } = this.run;
    const spans = new RunSpans({ runId, revision, worker: host.worker }, request.trace ?? this.past?.detail.trace);
    this.run.spans = spans;
    this.run.afterCommit(() => (spans.isClaimed = true));
  }

  cancel(): void {
    this.tell(() => {
      const failure = cancellation(this.here());
      // A replay that has healed all its letters needs another, or nothing could resume it.
      if (this.run.revision > 1 && this.run.ledger?.history.openLetters === 0) this.leaveLetter(failure);
      this.stop('cancelled', { failure });
      this.conclude({ status: 'cancelled', revision: this.run.revision, losses: [], failure });
    });
  }

  /** Stops all work and says nothing more, since another worker has the run or will have it. */
  relinquish(): void {
    this.tell(() => {
      this.run.ledger = undefined;
      this.run.spans?.handOver();
      this.stop('cancelled');
    });
  }

  protected begin(): void {
    const { run, past } = this;
    run.environment = past ? past.detail.environment : run.host.environment();
    // A replay comes long after the caller has stopped waiting.
    run.deadlineAt = this.endsAt = (run.revision === 1 ? this.request.deadlineAt : undefined) ?? Infinity;
    run.faults = run.revision === 1 ? this.request.faults : undefined;
    const { worker } = run.host;
    const detail = run.environment ? { worker, environment: run.environment } : { worker };
    const trace = run.spans && !this.request.trace && !past?.detail.trace && run.spans.at(this.path);
    this.enter('body.started', trace ? { ...detail, trace } : detail);
    const frame = until(firstFrame(this.frame, run), this.endsAt);
    if (this.endsAt < Infinity) {
      if (this.now >= this.endsAt) return this.expire(this.overrun());
      this.watchDeadline();
    }
    this.runBody(run.graph.body, { entry: this.input, frame }, (outcome) =>
      this.end(outcome.type === 'succeeded' && !outcome.value ? { ...outcome, value: nothing } : outcome),
    );
  }

  protected override overrun(): Failure {
    const message = 'The run did not finish before its deadline.';
    return makeFailure({ kind: 'deadline', code: 'RUN_DEADLINE', message }, this.here());
  }

  protected override expire(failure: Failure): void {
    this.halt('cancelled');
    super.expire(failure);
  }

  protected override end(outcome: Outcome): void {
    const { ledger, revision } = this.run;
    const failed = outcome.type === 'failed' ? outcome : undefined;
    super.end(outcome);
    if (ledger && (revision > 1 || ledger.history.openLetters > 0)) {
      const standing = joinRanges([failed?.letters ?? [], ...outcome.losses.map((loss) => loss.letters)]);
      ledger.reopen(standing);
      // A run that failed has not been everywhere, so it cannot say that the other letters are of no more use.
      if (!failed) ledger.abandonInside(this.path, standing);
    }
    const losses = outcome.losses.length > 0 ? outcome.losses.map(recordOf) : noLosses;
    const value = outcome.type === 'succeeded' ? outcome.value : undefined;
    this.conclude({ status: this.state as FinalStatus, revision, value, losses, failure: failed?.failure });
  }

  private conclude(end: RunEnd): void {
    // Its nodes' values need not wait for the write.
    this.inner = undefined;
    this.run.afterCommit(() => this.done(end));
  }
}
