import type { ActorKind, FailureCallback, Pipeline } from '@spillway/graph';
import type { Retention, SetAside } from '@spillway/journal';
import type { NatsOptions } from '@spillway/nats';
import type { Failure, Logger } from '@spillway/base';
import type { Fault, FinalStatus, LossKind, Params, Progress, RunStatus } from '@spillway/history';
import type { RowStream } from '@spillway/values';
import type { Cache } from './cache-api.ts';
import type { Page, PageOptions, ResultOptions, RunFilter, RunResult } from './common-api.ts';
import type { Insight } from './insight-api.ts';
import type { DeadLetters } from './letters-api.ts';

export type { Retention, SetAside };

export interface RuntimeOptions {
  /** What this process can run. With neither these nor `modules`, it only submits and inspects. */
  readonly pipelines?: readonly Pipeline[];
  /** Paths of `.ts`, `.mjs` or `.js` files; every pipeline that they export is loaded. */
  readonly modules?: readonly string[];
  /** Where the embedded engine keeps its data. Default `.spillway`. */
  readonly dir?: string;
  /**
   * Default true: the embedded engine acknowledges only what is on disk. With false it does not wait, and a power cut
   * loses the latest writes: about 200 ms of them, or more if a handler was blocking the thread.
   */
  readonly sync?: boolean;
  /** A server's URL, or the NATS client's options, to use a cluster instead of the embedded engine. */
  readonly nats?: string | NatsOptions;
  /** The JetStream domain that holds the streams, such as a hub's when `nats` is its leaf node. */
  readonly jetstreamDomain?: string;
  /** Keeps apart deployments that share a server or a directory. */
  readonly namespace?: string;
  /** A label for this worker's code, which a replay can ask for. */
  readonly version?: string;
  /** How many steps, partitions and chunks this process runs at once. Default 512. */
  readonly concurrency?: number;
  /** The pools whose nodes this process runs. Default `['default']`; on the embedded engine, all. */
  readonly pools?: readonly string[];
  /** `'remote'` sends every handler call through the engine's messages, also to this process. Default `'auto'`. */
  readonly placement?: 'auto' | 'remote';
  /**
   * With true it works only on the runs that it submits, waits for, resumes or replays, and on their child runs. Default false:
   * it takes any run of its pipelines.
   */
  readonly ownRunsOnly?: boolean;
  /** Give every worker of a store the same. */
  readonly retention?: Retention;
  /** The store's capacity. Past 60% the oldest ended runs with no key are removed, and past 80% new runs are refused. */
  readonly maxBytes?: number;
  /** Copies of each stream, on NATS. Default 3 on a cluster. */
  readonly replicas?: number;
  /** How long a silent worker keeps its runs, on NATS. Default 20000. */
  readonly leaseMs?: number;
  /** How long `close` waits for handlers that are running. Default 25000. */
  readonly drainMs?: number;
  /** Called for each final failure in a run that this process supervises. */
  readonly onError?: FailureCallback;
  /** Default: JSON lines on stderr, from the level `info`. */
  readonly logger?: Logger;
}

export interface SubmitOptions {
  readonly params?: Params;
  /** The same key gives the same run of this pipeline, while that run is retained. */
  readonly key?: string;
  /** Cancels the run. */
  readonly signal?: AbortSignal;
  /** Fails the run this long after it was submitted or, if it is delayed, after it was due. */
  readonly deadlineMs?: number;
  /** The run is stored now, and starts no earlier than this: a Date, or epoch milliseconds. */
  readonly startAt?: Date | number;
  /** The same as `startAt`, counted from now. */
  readonly delayMs?: number;
  /** Failures and delays to rehearse, in this run alone: not in its child runs or replays. Other handlers really run. */
  readonly faults?: readonly Fault[];
}

export interface WaitOptions extends ResultOptions {
  /** Ends the wait, which rejects with the signal's reason. The run goes on. */
  readonly signal?: AbortSignal;
}

export interface RowsOptions {
  /**
   * Gives the rows that are done so far, of a run in any state, without waiting. Before the run has ended there are some only
   * if its result is that of a map, a batch map, a filter, a flat map, a partition or a source.
   */
  readonly partial?: boolean;
}

export interface RunOptions extends SubmitOptions, ResultOptions {
  /** `false` stores nothing, for online requests: no inspection, dead letters or takeover. */
  readonly durable?: boolean;
}

/** Where a pipeline takes an array, it also takes a stream of rows, which is stored as it is read. */
export type RunInput<I> = I | (I extends readonly (infer Row)[] ? AsyncIterable<Row> : never);

/** One actor, and those that it supervises. Times are epoch milliseconds. */
export interface ActorView {
  readonly path: string;
  readonly kind: ActorKind;
  /** A state of its statechart. */
  readonly state: string;
  /** The revision in which it last did anything. */
  readonly revision: number;
  readonly attempt?: number;
  readonly restarts?: number;
  readonly worker?: string;
  readonly startedAt?: number;
  readonly endedAt?: number;
  readonly rowsIn?: number;
  readonly rowsOut?: number;
  /** For a node with a `cache`: the results that came from there. Each is a row, a join's key, a partition or the whole step. */
  readonly cacheHits?: number;
  /** For a fan-out, in rows; for a step, what it gave to `ctx.progress`. */
  readonly progress?: Progress;
  /** Its last failure, also if a retry or a replay has since succeeded. */
  readonly failure?: Failure;
  /** When its next retry is due, or its time runs out. */
  readonly timerAt?: number;
  /** Why it is not getting on. */
  readonly waitingFor?: string;
  readonly children: readonly ActorView[];
}

export interface RunSummary {
  readonly id: string;
  readonly pipeline: string;
  readonly status: RunStatus;
  readonly revision: number;
  readonly submittedAt: number;
  /** When it is due, if it was delayed. */
  readonly startAt?: number;
  /** Set while it only waits for a timer and no worker has it: when one takes it up again. */
  readonly parkedUntil?: number;
  readonly endedAt?: number;
  readonly key?: string;
  /** The run whose async call started this one. */
  readonly parent?: string;
  readonly openLetters: number;
}

/** The run's own actor, the root of the tree. */
export interface RunView extends ActorView, RunSummary {
  /** What its first revision rehearses. */
  readonly faults?: readonly Fault[];
}

export interface WatchOptions {
  readonly signal?: AbortSignal;
  /** Go on after the run has ended, to see its replays and its letters being closed. */
  readonly follow?: boolean;
}

export interface WorkerInfo {
  readonly id: string;
  readonly host: string;
  readonly pid: number;
  readonly version?: string;
  readonly pipelines: readonly string[];
  readonly pools: readonly string[];
  /** Set if it takes no runs but its own. */
  readonly ownRunsOnly?: true;
  readonly concurrency: number;
  readonly startedAt: number;
}

/** The losses of one node and kind, over all runs, durable or not. */
export interface LossTotal {
  readonly pipeline: string;
  readonly path: string;
  readonly kind: LossKind;
  readonly count: number;
  readonly runs: number;
  readonly lastAt: number;
  /** The message of the latest failure. */
  readonly message: string;
}

/** Every call rejects with a `UsageError` for an unknown run, letter, pipeline or option. */
export interface Runtime extends Insight {
  /** Rejects with a `RunError` if the run fails or is cancelled. */
  run<I, O>(pipeline: Pipeline<I, O>, input: RunInput<NoInfer<I>>, options?: RunOptions): Promise<RunResult<O>>;
  run(pipeline: string, input?: unknown, options?: RunOptions): Promise<RunResult>;
  /** Resolves with the run's id once the run is stored. From then on it reaches a final state whatever happens to workers. */
  submit<I>(pipeline: Pipeline<I>, input: RunInput<NoInfer<I>>, options?: SubmitOptions): Promise<string>;
  submit(pipeline: string, input?: unknown, options?: SubmitOptions): Promise<string>;
  /** Waits for the run's latest revision to end, also through a pause. Rejects with a `RunError` if it failed or was cancelled. */
  result<T = unknown>(id: string, options?: WaitOptions): Promise<RunResult<T>>;
  /** The result as a stream; one that is not an array is a single row. It waits and fails as `result` does. */
  rows<Row = unknown>(id: string, options?: RowsOptions): RowStream<Row>;
  /** Resolves with the run's final status, which is not `'cancelled'` if it had already ended. */
  cancel(id: string): Promise<FinalStatus>;
  /**
   * Lets the run's calls under way finish and commit, and starts no more. Resolves with `'paused'`, or with its final status if it
   * has ended first. A paused run takes no worker, and its deadlines stand still. Its child runs go on.
   */
  pause(id: string): Promise<'paused' | FinalStatus>;
  /**
   * Goes on with a paused, cancelled or failed run, with all that it had finished. Resolves with its status as soon as that is
   * stored: wait for its end with `result`. Any other run is left as it is.
   */
  resume(id: string): Promise<RunStatus>;
  /**
   * Removes a run whose journal is damaged, with the other runs and the dead letters in that journal. Its key can then run
   * again. Rejects with a `UsageError`, and removes nothing, if the journal can be read.
   */
  removeDamaged(id: string): Promise<void>;
  inspect(id: string): Promise<RunView>;
  /** A view now and after each change, until the run has ended or `signal` aborts. Rejects if it is removed before its end was seen. */
  watch(id: string, options?: WatchOptions): AsyncIterable<RunView>;
  /** Durable runs, the most recently submitted or ended first. */
  runs(filter?: RunFilter & PageOptions): Promise<Page<RunSummary>>;
  workers(): Promise<Page<WorkerInfo>>;
  /** Totals, the largest first. `since` defaults to a day ago. They trail the runs by up to a second. */
  losses(filter?: Omit<RunFilter, 'status'>): Promise<LossTotal[]>;
  readonly deadLetters: DeadLetters;
  readonly cache: Cache;
  /** The latest 1,000 queue messages that were damaged or too new to read. A worker that can read one takes it back. */
  setAside(): Promise<SetAside[]>;
  /**
   * Resolves when this process supervises no run: child runs, resumed runs and those that it has parked have ended too, or gone to
   * another worker. A run that is not due to start, or that another process has parked, does not count.
   */
  idle(): Promise<void>;
  /** Lets running handlers finish, hands back unfinished runs, and leaves nothing that keeps the process alive. */
  close(): Promise<void>;
}
