import type { Body, Edge, Node, ResolvedOptions } from '@spillway/graph';
import type { MinSuccess, Settings } from '@spillway/policy';
import type { Failure, FailureKind } from '@spillway/base';
import type { ActorHistory } from '@spillway/history';
import type { Forecast, PlanBody, Reading } from './forecast.ts';

/** A node with the options and the settings that are in force for it. */
export interface ConfiguredNode {
  readonly node: Node;
  readonly options: ResolvedOptions;
  readonly settings: Settings;
}

/** What a node makes of a failure that it takes: a loss of that kind or, for `exit`, the end of the run. */
export type TakenAs = 'partition' | 'key' | 'fallback' | 'captured' | 'exit';

/** All that a node's result depends on. */
export interface Dependencies {
  /** Whether that includes its input as it was given, which a replay may have edited. */
  readonly hasInput: boolean;
  readonly edges: readonly Edge[];
  /** What it takes from each of `edges`. */
  readonly reading: Reading;
}

/** How many of a node's branches or units must succeed. */
export interface Quorum {
  /** What they are called in the failure of a node that falls short. */
  readonly of: string;
  /** `hasDropped`: whether the node itself took the failure of any. */
  fewest(options: ResolvedOptions, hasDropped: boolean): MinSuccess;
}

/** For a fan-out, which cuts its rows into units that succeed or fail each on their own. */
export interface Units {
  /** Whether a capture around the node takes failed units one by one, while the node goes on with the others. */
  readonly areCaptured: boolean;
  /** Whether the handler is given many rows at a time. */
  isBatched(node: Node): boolean;
  /** Set unless each row gives one row: the row itself if it is `kept`, `many` new ones, or `none`. */
  readonly gives?: 'kept' | 'many' | 'none';
}

export interface PrimaryLimits {
  /** From when the primary starts. `Infinity` if there is no limit. */
  readonly ms: number;
  /** How long before the run's deadline it is given up. */
  readonly reserveMs: number | undefined;
}

/**
 * What sets one kind of node apart. A run, `explain` and the plan of a replay all ask these, and they change nothing.
 * A kind that leaves a rule out takes no failure, and is cancelled when one of its inputs is lost.
 */
export interface KindRules {
  /**
   * What it makes of a failure inside it: of `body`, or else of one of its units. Undefined if it does not take it.
   * An actor asks this when its body fails. A fan-out asks `fateOfUnit`, and `takerOf` looks further out.
   */
  takes?(failure: Failure, self: ConfiguredNode, body?: Body): TakenAs | undefined;
  /** Whether it goes on without `branch`, a node that it needs and that was lost under these settings. */
  takesBranch?(node: Node, branch: Node, settings: Pick<Settings, 'IGNORE_UNION_EXCEPTION'>): boolean;
  /** It waits for all the nodes before it, and runs whatever became of them. It takes none of their failures. */
  readonly readsLosses?: true;
  /** Ask `shortfallOf`. */
  readonly quorum?: Quorum;
  readonly units?: Units;
  /** For a node that runs its body again and again: how often at most, which may be `Infinity`. */
  rounds?(options: ResolvedOptions): number;
  /** For a node that runs its second body if the first fails or is late: when it is late. */
  primaryLimits?(options: ResolvedOptions): PrimaryLimits;
  /** For a node that exists to fail when its input is wrong. */
  readonly check?: { readonly failsAs: FailureKind; readonly callsUserCode: boolean };
  /** Without a handler, it runs another pipeline. */
  readonly runsPipeline?: true;
  /**
   * Set unless its handler is given the input, a row or a batch, and returns the result. A `stream` yields rows. A `fold` adds
   * each row to a total. A `lookup` finds the matches of a key, and a `search` its nearest `k`.
   */
  readonly handlerStyle?: 'stream' | 'fold' | 'lookup' | 'search';
  /** Whether it can start on the first rows of its input. Its actor must then have a `reader`. */
  isRowWise?(node: Node): boolean;

  /**
   * `own`: running it again repeats a side effect, so a replay does that only if it is told to.
   * `inside`: its units or the nodes inside it may have some, and each is judged on its own. `none`: it only reads.
   */
  sideEffects(node: Node): 'own' | 'inside' | 'none';
  /** Where it is not the default of `dependenciesOf`, which is the one to ask. */
  dependsOn?(node: Node): Dependencies;
  /** Whether this failure of the node at `path` stands although what it reads has changed. Ask `reuseOf`. */
  keepsFailure?(failure: Failure, path: string): boolean;
  /** Whether every row that it gave is sure to stay as it was in a replay. By default any may change. */
  onlyAddsRows?(forecast: Forecast): boolean;
  /** Plans the bodies that a replay may run. By default that is each of them, once. */
  planBodies?(forecast: Forecast, planBody: PlanBody): void;
  /** Whether it finished before it got to some of its units, which a replay will run. */
  hasWorkLeft?(past: ActorHistory): boolean;
}

export type RulesOf = (kind: Node['kind']) => KindRules;
