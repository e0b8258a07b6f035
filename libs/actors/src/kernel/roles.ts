import type { ActorKind, Edge, Node, ResolvedOptions } from '@spillway/graph';
import type { ActorDetail } from '@spillway/history';
import type { Rows, Value } from '@spillway/values';
import type { Nested } from '../rules/failure.ts';
import type { KindRules, RulesOf } from '../rules/kind-rules.ts';
import type { Run } from '../run/run.ts';
import type { Chart } from './chart.ts';
import type { Frame } from './frame.ts';
import type { Lost, Outcome, Succeeded } from './outcome.ts';

// How actors see each other. Each call puts an event in the run's mailbox, except where it says otherwise.

export type StopReason = 'cancelled' | 'abandoned';

/** An actor, to its supervisor. */
export interface Child extends Nested<Child> {
  readonly path: string;
  start(input: Value | undefined): void;
  /** Ends it at once, and all that it supervises, without an outcome. */
  stop(reason: StopReason, detail?: ActorDetail): void;
  /** Ends it at once, since a value that it reads was skipped. */
  skip(): void;
  /** Absent unless its kind can start on the first rows of its input. */
  readonly reader?: RowReader | undefined;
}

export interface RowReader {
  /** Whether what its history holds allows that. */
  readonly mayStartEarly: boolean;
  /** In place of `start`. The input has the first rows. */
  startEarly(input: Value): void;
  send(event: RowsArrived | InputEnded): void;
}

export type RowsArrived = Readonly<{ type: 'rows.arrived'; rows: Rows }>;
/** The whole input. It begins with the rows given so far, unless the node before has started again and given others. */
export type InputEnded = Readonly<{ type: 'input.ended'; input: Value }>;

/** A node, or whoever writes the run's result to a file. The latter may come at any time. */
export type Reader = 'node' | 'caller';

export interface Supervisor {
  hear(child: Child, outcome: Outcome): void;
  /** Who would start on the child's rows before it has ended, if anyone. */
  readerOf?(child: Child): Reader | undefined;
  /** The next rows of the child's result. */
  offer?(child: Child, rows: Rows): void;
  /** A unit gives up its turn while it waits for a retry, and asks for one again when that is due. */
  giveUpTurn?(child: Child): void;
  askForTurn?(child: Child): void;
  /** A unit has settled some rows, without having ended. */
  advanced?(child: Child): void;
}

/** The nodes around an actor, whose results it can read. */
export interface Siblings {
  outcomeOf(node: Node): Succeeded | Lost | undefined;
  /** Undefined if it was skipped or lost, or has not settled. */
  valueAt(edge: Edge): Value | undefined;
  /** Calls back when the node settles. */
  watch(node: Node, callback: () => void): void;
}

/** What the folder of a node kind gives to the registry. */
export interface KindDefinition {
  readonly rules: KindRules;
  readonly chart: Chart;
  readonly actor: new (setup: ActorSetup) => Child;
}

/** The registry of node kinds. */
export interface Kinds {
  readonly rulesOf: RulesOf;
  readonly spawn: (setup: ActorSetup) => Child;
}

export interface ActorSetup {
  readonly run: Run;
  readonly kinds: Kinds;
  readonly supervisor: Supervisor;
  /** The actor whose body or callee its node is in. */
  readonly owner: Child | undefined;
  readonly path: string;
  readonly kind: ActorKind;
  readonly node: Node;
  /** Where the node's refs are read. */
  readonly scope: Siblings | undefined;
  readonly frame: Frame;
  /** For a part, a chunk or a round: what its node has already worked out. */
  readonly inherited?: Inherited;
}

export interface Inherited {
  readonly options: ResolvedOptions;
  readonly endsAt: number;
  /** For its first entry. */
  readonly detail?: ActorDetail | undefined;
  /** The inputs that are not cut. */
  readonly others?: Value | undefined;
  /** The revisions whose failures do not count, as when its node was stopped before its input had ended. */
  readonly forgetsFailuresOf?: readonly number[] | undefined;
}
