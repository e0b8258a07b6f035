import type { ActorKind } from '@spillway/graph';
import type { Statechart } from '@spillway/actors';
import type { Failure } from '@spillway/base';
import type { BreakerState, LimitState } from '@spillway/executor';

export type { Statechart };

/** A pipeline's graph, as the worker that last started with it has it. */
export interface PipelineInfo {
  readonly name: string;
  /** Each comes after the nodes that it reads. */
  readonly nodes: readonly NodeInfo[];
}

export interface NodeInfo {
  /** The pipeline's, containers' and node's names, joined by `/`: an actor's path without the numbers. */
  readonly key: string;
  readonly name: string;
  readonly kind: ActorKind;
  /** The key of the container that it is in, and which side of it: `primary`, `fallback`, `ifTrue` or `ifFalse`. */
  readonly container?: string;
  readonly side?: string;
  /** The keys of the nodes that it waits for. The pipeline's name stands for its input, and a loop's key for its state. */
  readonly reads: readonly string[];
  /** The pipeline that a call or a partition runs, if that is fixed. */
  readonly callee?: string;
  readonly pool?: string;
}

/** One recorded state of an actor. A `running` or `merging` of a fan-out may be missing, if it lasted under a tenth of a second. */
export interface ActorEvent {
  readonly path: string;
  readonly state: string;
  readonly at: number;
  readonly revision: number;
  readonly attempt?: number;
  readonly worker?: string;
  readonly failure?: Failure;
}

export interface RevisionInfo {
  readonly revision: number;
  readonly startedAt: number;
  readonly endedAt?: number;
  readonly status: string;
  /** How many letters it replayed. */
  readonly letters: number;
}

export interface TimelineOptions {
  /** Only this actor's events, rather than those of all. */
  readonly path?: string;
  /** Default 2000. Past it, the events of parts, chunks and rounds that succeeded at once are left out first. */
  readonly limit?: number;
}

export interface Timeline {
  readonly revisions: readonly RevisionInfo[];
  /** In the order in which they were recorded. */
  readonly events: readonly ActorEvent[];
  readonly leftOut: number;
}

/** The runs that ended in one stretch of time, durable or not, on all workers. */
export interface Activity {
  readonly at: number;
  readonly succeeded: number;
  readonly degraded: number;
  readonly failed: number;
  readonly cancelled: number;
  /** From submission to end. Absent if no run ended. */
  readonly p50Ms?: number;
  readonly p99Ms?: number;
}

export interface Overview {
  readonly stepMs: number;
  /** Oldest first, with no gaps. */
  readonly activity: readonly Activity[];
  /** Batches of runs that no worker has taken yet. */
  readonly queued: readonly { readonly pipeline: string; readonly batches: number }[];
  /** Steps, partitions and chunks that wait for a slot, a limit or a breaker, and that have a slot. */
  readonly pools: readonly { readonly pool: string; readonly waiting: number; readonly running: number }[];
  readonly openLetters: number;
  readonly limits: readonly LimitStatus[];
  readonly breakers: readonly BreakerStatus[];
  /** The nodes with `hedgeAfterMs` that made calls in the window. */
  readonly hedges: readonly HedgeTotal[];
}

export interface LimitStatus {
  readonly key: string;
  /** The limit in force: the lowest, if workers disagree. For a limit by the minute it is a sixtieth of `perMinute`. */
  readonly perSecond: number;
  readonly perMinute?: number;
  /** Set if the limit is on the calls' `cost`, not on their number. */
  readonly hasCost?: true;
  readonly state: LimitState;
  readonly pausedUntil?: number;
  /** Calls that wait for a permit. */
  readonly waiting: number;
  /** Calls that it let through in the window. */
  readonly calls: number;
  /** With `hasCost`: what those calls cost. */
  readonly cost?: number;
}

export interface BreakerStatus {
  readonly key: string;
  readonly failures: number;
  readonly resetMs: number;
  readonly state: BreakerState;
  /** Transient failures in a row. */
  readonly streak: number;
  /** While it is open: from when a call may probe the service. */
  readonly probeAt?: number;
  /** Calls that wait for it to close. */
  readonly waiting: number;
  /** Calls that it failed at once in the window. */
  readonly refused: number;
}

export interface HedgeTotal {
  readonly path: string;
  /** Not counting the hedges. */
  readonly calls: number;
  readonly hedged: number;
  /** Hedges that gave the result. */
  readonly won: number;
}

/** What an operator's tools read, beyond the runs themselves. */
export interface Insight {
  pipelines(): Promise<PipelineInfo[]>;
  timeline(id: string, options?: TimelineOptions): Promise<Timeline>;
  /** The last `windowMs`, by default 15 minutes and at most a day. It trails the runs by a few seconds. */
  overview(options?: { readonly windowMs?: number }): Promise<Overview>;
  /** In Prometheus's text format: what this process has supervised and, with `cluster`, open letters, backlog, limits and breakers. */
  metrics(options?: { readonly cluster?: boolean }): Promise<string>;
  /** Rejects, saying why, unless the store answers and this runtime is not closing. */
  ready(): Promise<void>;
}

export type Statecharts = Readonly<Record<ActorKind | 'rateLimit' | 'breaker', Statechart>>;
