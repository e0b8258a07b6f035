import type { Breaker, ActorKind, LimitTerms, Pipeline } from '@spillway/graph';
import type { FailureKind } from '@spillway/base';
import type { LossKind, Params } from '@spillway/history';

export interface ExplainOptions {
  /** As for a run. They come before the environment's switches. */
  readonly params?: Params;
  /** As for a run. */
  readonly deadlineMs?: number;
  /** The kind of failure to suppose. Default `'network'`. */
  readonly kind?: FailureKind;
  /** Those that it calls by name. */
  readonly pipelines?: readonly Pipeline[];
}

/** What becomes of some trouble at one node of a durable run, if all else succeeds at once. */
export interface Fate {
  /** The kind of the handler's failure. */
  readonly kind: FailureKind;
  readonly retries: number;
  /** From the first call until it is given up, at most. Absent if that has no bound. */
  readonly afterMs?: number;
  /** The node whose time limit ends it, before its own retries or timeouts would. */
  readonly cutShortBy?: string;
  /** The unions, partitions and joins that fail in turn, for too few survivors. */
  readonly fallsShort: readonly string[];
  /**
   * The timeins and choices that are kept waiting until their `deadlineMs` runs out, and fail, or until only their `reserveMs` is
   * left, and fall back. Absent if there are none.
   */
  readonly overdue?: readonly string[];
  /** How the run ends. `succeeded` is for a child run, whose failure its caller never sees. */
  readonly status: 'succeeded' | 'degraded' | 'failed' | 'hangs';
  /** How a degraded run counts it. */
  readonly loss?: LossKind;
  /** The nodes that absorb it or, for a failed run, the capture that exits. */
  readonly by: readonly string[];
}

/** An upper bound on a time, or the reason that there is none. Waits for slots, rate limits and breakers are not counted. */
export type WorstCase = { readonly ms: number } | { readonly ms?: undefined; readonly unbounded: string };

export interface NodeExplanation {
  /** As in a run, without the numbers of partitions and rounds. */
  readonly path: string;
  readonly kind: ActorKind;
  readonly origin?: string;
  /** The path of the container or call that it is in, and which side of it: `primary`, `fallback`, `ifTrue` or `ifFalse`. */
  readonly container?: string;
  readonly side?: string;
  /** The paths of the nodes that it waits for. The path of a container, or the pipeline's name, stands for its input. */
  readonly reads: readonly string[];
  readonly worstCase: WorstCase;
  /**
   * If one call keeps failing: for one row, batch, key, partition or round, among many that succeed. Absent for a node that
   * only arranges others.
   */
  readonly fails?: Fate;
  /** If every call keeps failing. Absent where that comes to the same. */
  readonly allFail?: Fate;
  /** Set if the node fails once its first 100 or more rows have all become dead letters for one cause. */
  readonly stopsEarly?: true;
  /** If one call never answers. */
  readonly timesOut?: Fate;
  /** Bounds on one call, and on the whole node. */
  readonly timeoutMs?: number;
  readonly deadlineMs?: number;
  /** How long a timein waits for its primary. */
  readonly timeinMs?: number;
  /** A list if the node has several. */
  readonly rateLimit?: LimitTerms | readonly LimitTerms[];
  readonly breaker?: Breaker;
  readonly hedgeAfterMs?: number;
  /** The pipeline that it runs. */
  readonly callee?: string;
  /** Set if the callee's nodes are not listed under it, since they have been listed for very many other calls. */
  readonly isFolded?: true;
  /** Its options that come from a ref, or from a param that is not set. */
  readonly unknown?: readonly string[];
}

export interface Explanation {
  readonly pipeline: string;
  /** The kind of failure that is supposed. */
  readonly kind: FailureKind;
  readonly worstCase: WorstCase;
  /** The paths of the nodes whose failure or timeout, alone, fails the run. Checks, which are meant to, are left out. */
  readonly singlePoints: readonly string[];
  /** Each comes after those that it reads, and is followed by those inside it. */
  readonly nodes: readonly NodeExplanation[];
}
