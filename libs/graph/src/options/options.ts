import type { MinSuccess, Policy } from '@spillway/policy';
import type { Failure } from '@spillway/base';
import type { DeclaredColumns } from '@spillway/values';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Dynamic, Ref } from '../builder/ref.ts';
import type { CacheOptions } from './cache.ts';
import type { RateLimits } from './rate-limit.ts';

/** Called after the failure is recorded. What it throws is logged and changes nothing. */
export type FailureCallback = (failure: Failure, run: { readonly id: string; readonly pipeline: string }) => unknown;

/** What every node takes. */
export interface NodeOptions {
  /** Refs to wait for without reading them. */
  readonly after?: Ref | readonly Ref[];
  /** Bounds the whole node, waits and retries included. */
  readonly deadlineMs?: Dynamic<number>;
  readonly onFailure?: FailureCallback;
  /** Where the node was written, such as `recommend.sql:12`. Its failures carry it. */
  readonly origin?: string;
}

/** Shared by every worker with the same key. */
export interface Breaker {
  readonly key: string;
  /** It opens after this many transient failures in a row. */
  readonly failures: number;
  /** How long it stays open before one call probes the service. */
  readonly resetMs: number;
  /** Once probes have failed for this long, a call that keeps failing as the probe goes to its node's policy. Default 5 minutes. */
  readonly giveUpAfterMs?: number;
}

/** What every node that runs a handler takes. `I` is what the handler gets. */
export interface HandlerOptions<I = unknown> extends NodeOptions, Omit<Policy, 'initialDelayMs' | 'maxDelayMs'> {
  /** Default 100. */
  readonly initialDelayMs?: Dynamic<number>;
  /** Default 60000, or `initialDelayMs` if that is more. */
  readonly maxDelayMs?: Dynamic<number>;
  /** Bounds one call, from when it starts. Default `NODE_EXEC_TIMEOUT`; 0 is no limit. */
  readonly timeoutMs?: Dynamic<number>;
  /** A JSON Lines file for logged errors and retries. */
  readonly logPath?: string;
  /** What each call's result must meet. It checks the result and does not change it. */
  readonly output?: StandardSchemaV1;
  /** Only workers of this pool run it. Default `'default'`. */
  readonly pool?: string;
  /**
   * Calls the handler in a thread, which is killed if it ignores a timeout or a cancellation. The thread loads the
   * pipeline's module, so the runtime must have been given its path. Not for a source or a reduce.
   */
  readonly isolate?: boolean;
  /** One limit, or a list. Waiting for it holds no slot and does not count against `timeoutMs`. */
  readonly rateLimit?: RateLimits<I>;
  /** While it is open, work under a timein or in a run that is not durable fails at once, and other work waits. */
  readonly breaker?: Breaker;
  /** Makes a second call if the first takes this long; the first result wins. At most 10% of calls are hedged. */
  readonly hedgeAfterMs?: Dynamic<number>;
  /** Reuses results across runs, workers and restarts, row by row. Not for a source, a reduce or a sink. */
  readonly cache?: CacheOptions;
}

export interface SideEffectOptions {
  /** What a replay does if this node had succeeded and its input changes. With neither, the replay is refused. */
  readonly onReplay?: 'rerun' | 'skip';
}

/** For a node whose handler makes rows. */
export interface ColumnOptions {
  /** The types that these columns are written as, whatever their values. A result that does not fit fails as `invalidData`. */
  readonly columns?: DeclaredColumns;
}

export interface StepOptions<I = unknown> extends HandlerOptions<I>, SideEffectOptions, ColumnOptions {}

/** For a node that can go on with some of its parts. */
export interface PartialOptions {
  readonly ignoreFailures?: boolean;
  readonly minSuccess?: MinSuccess;
}

export interface UnionOptions extends NodeOptions, PartialOptions {
  /** Default `'interleave'`: round-robin, so that a later limit keeps every source. */
  readonly order?: 'interleave' | 'concat';
}

export interface FanOutOptions<I = unknown> extends HandlerOptions<I> {
  /** The most calls in flight, across all workers. */
  readonly concurrency?: Dynamic<number>;
}

export interface PartitionOptions<I = unknown> extends FanOutOptions<I>, ColumnOptions, PartialOptions {
  /** Rows in each partition; 0 or less makes one partition. */
  readonly size: Dynamic<number>;
  /** Also drop partitions that run past `timeoutMs` or `deadlineMs`. */
  readonly ignoreTimeouts?: boolean;
}

export interface RowWiseOptions<I = unknown> extends FanOutOptions<I> {
  /** The node fails unless so many of its rows succeed. With 0, it also goes on when its first rows all fail. */
  readonly minSuccess?: MinSuccess;
}

export interface FilterOptions<I = unknown> extends RowWiseOptions<I> {
  /** Rows sent to a worker at a time. */
  readonly chunkSize?: Dynamic<number>;
}

export interface MapOptions<I = unknown> extends FilterOptions<I>, ColumnOptions {}

export interface SinkOptions<I = unknown> extends RowWiseOptions<I> {
  /** Default 100. */
  readonly batchSize?: Dynamic<number>;
  /** Halve a failed batch until the bad rows stand alone, unless the failure is one that no row can cause. */
  readonly bisect?: boolean;
}

export interface MapBatchesOptions<I = unknown> extends SinkOptions<I>, ColumnOptions {}

export interface JoinOptions<I = unknown> extends FanOutOptions<I>, ColumnOptions, PartialOptions {
  /** Keys in each call of `getMany`. Default 100. */
  readonly batchSize?: Dynamic<number>;
}

export interface VectorJoinOptions<I = unknown> extends FanOutOptions<I>, ColumnOptions, PartialOptions {
  /** Passed to the search. Matches past the first `k` are left out. */
  readonly k: Dynamic<number>;
}

export interface CallOptions extends NodeOptions, SideEffectOptions {
  /** Start a child run and go on without it. The node's value is the child's id. */
  readonly async?: boolean;
}

export interface LoopOptions extends NodeOptions {
  readonly times?: Dynamic<number>;
}

export interface CaptureOptions extends NodeOptions {
  /** Fail the run once the nodes that read `errors` have finished. */
  readonly exitOnError?: boolean;
}

type OnErrorOf<P> = 'onError' extends keyof P ? P['onError'] : never;

/** `null` if the options can turn a failure into it. */
export type NullUnder<P, Nulling = 'ignore' | 'log' | 'deadLetter'> = [
  Extract<keyof P, 'ignoreOn' | 'logOn'> | Extract<OnErrorOf<P>, Nulling>,
] extends [never]
  ? never
  : null;
