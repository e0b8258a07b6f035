import type { Failure, Ranges } from '@spillway/base';
import type { Value } from '@spillway/values';
import type { Params, Progress } from './entries.ts';
import type { Fault } from './faults.ts';
import type { TraceParent } from './tracing.ts';

/** One attempt at one unit of work, as a supervisor asks it of an executor. Its times are of the steady clock. */
export interface Task<V = Value> {
  /** The pipeline whose graph has the node, and the node's key in it. */
  readonly pipeline: string;
  readonly node: string;
  /** The node's shape in the supervisor's code. During a deploy, another worker's may differ. */
  readonly shape: number;
  readonly runId: string;
  readonly revision: number;
  readonly isDurable: boolean;
  /** Of its run. A higher priority goes first, and 0 is the default. The groups of one priority take turns. */
  readonly priority?: number | undefined;
  readonly group?: string | undefined;
  readonly path: string;
  readonly params: Params;
  /** Mixed into idempotency keys: 0, or the revision of a replay that asked for fresh ones. */
  readonly salt: string;
  readonly attempt: number;
  /** For each call; 0 for none. */
  readonly timeoutMs: number;
  /** The earliest time at which a supervisor will stop waiting. */
  readonly deadlineAt: number;
  readonly pool: string;
  /** Set when a replay asked for the workers of one version. */
  readonly version?: string | undefined;
  /** Set once lost workers point at this unit, so that the next crash can be laid to its charge. */
  readonly isQuarantined: boolean;
  /** Whether it needs a thread as well as a slot. */
  readonly isIsolated?: boolean | undefined;
  /** The span of the actor that asks. */
  readonly trace?: TraceParent | undefined;
  /** What its run rehearses at its path. */
  readonly faults?: readonly Fault[] | undefined;
  /** Set if its node has a rate limit, a breaker or hedges. */
  readonly protection?: TaskProtection | undefined;
  readonly input: V;
  /** For a fan-out: the inputs that are not cut. */
  readonly others?: V | undefined;
  readonly rows?: RowWork | undefined;
  /** For a reduce that is given its rows in several tasks. Those all run on its supervisor's worker. */
  readonly carry?: Carry | undefined;
}

/** What one task of a reduce leaves to the next. The total is never copied, since its parts may refer to each other. */
export interface Carry {
  total: unknown;
  /** How many rows are in it. */
  rows: number;
  /** Whether the task has the last rows, and so gives the result. */
  isLast: boolean;
}

interface TaskProtection {
  /** Whether it has a fallback, or a caller who waits. If so, it does not wait for an open breaker. */
  readonly isUrgent: boolean;
  readonly hedgeAfterMs?: number | undefined;
  /** Whether it makes a call for each row. If so its executor hedges them, and otherwise its supervisor's worker does. */
  readonly isRowByRow?: boolean;
  /** For a hedge: the worker that must not take it. */
  readonly avoids?: string;
}

/** How to go through the rows of `input`. */
export interface RowWork {
  /** The place of each in its chunk. */
  readonly places: Ranges;
  /** The attempt that each is on, if they differ. */
  readonly attempts?: readonly number[] | undefined;
  /** How many calls may be in flight. */
  readonly lanes: number;
  /** When to stop and report the rows that have settled so far. */
  readonly endsAt: number;
  /** How long a finished row may wait to be reported. Default 1000. */
  readonly reportEveryMs?: number | undefined;
  /** For a vector join. */
  readonly k?: number | undefined;
}

/** One call that failed: for a row, or for a batch of them. */
export interface FailedCall {
  readonly places: readonly number[];
  readonly inputs: readonly unknown[];
  readonly failure: Failure;
}

/** What a supervisor hears of a task. It hears nothing after one for which `endsTask` is true. */
export type Report<V = Value> =
  | { readonly type: 'unplaced'; readonly waitingFor: string }
  | { readonly type: 'started'; readonly worker: string }
  /** Its calls all wait for a limit or a breaker, and it has given up its slot. With no reason, it goes on. */
  | { readonly type: 'held'; readonly waitingFor: string | undefined }
  | { readonly type: 'progress'; readonly progress: Progress }
  /** The next rows from a source. */
  | { readonly type: 'yielded'; readonly value: V }
  /** Outcomes for some rows: `value` has an output for each of `places`. */
  | {
      readonly type: 'rows';
      readonly places: Ranges;
      readonly value: V;
      readonly failed: readonly FailedCall[];
      readonly isLast: boolean;
      /** If its node has a cache: how many of `places` were answered from there. */
      readonly cacheHits?: number;
    }
  | { readonly type: 'returned'; readonly value: V; readonly cacheHits?: number }
  | { readonly type: 'failed'; readonly failure: Failure }
  /**
   * It was handed back, unless `crashed`. Then `worker` names the worker that has died or been cut off, or `ownCrash` tells how
   * its isolated thread died.
   */
  | {
      readonly type: 'lost';
      readonly crashed: boolean;
      readonly worker?: string | undefined;
      readonly ownCrash?: string;
    };

/** An executor that is given a promise waits for it before it goes on. */
export type Reporter = (report: Report) => Promise<void> | undefined;

/**
 * Stops a task. By default that is at once, and nothing more is heard of it. With `afterItsCalls` it starts no more calls, and its
 * last report comes when those under way have ended. One that has not begun is handed back.
 */
export type StopTask = (when?: 'now' | 'afterItsCalls') => void;

export function endsTask(report: Report<unknown>): boolean {
  const { type } = report;
  return type === 'rows' ? report.isLast : type === 'returned' || type === 'failed' || type === 'lost';
}
