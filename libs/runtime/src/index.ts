export { isPipeline, param, pipeline, wrap } from '@spillway/graph';
export type {
  ActorKind,
  BatchedLookup,
  Breaker,
  CacheOptions,
  CallOptions,
  Captured,
  CaptureOptions,
  Context,
  Dynamic,
  FailureCallback,
  FilterOptions,
  Flow,
  Handler,
  HandlerFunction,
  HandlerInstance,
  HandlerOptions,
  Input,
  JoinOptions,
  LoopOptions,
  Loss,
  MapBatchesOptions,
  MapOptions,
  NodeOptions,
  Param,
  PartitionOptions,
  Pipeline,
  PipelineOptions,
  RateLimit,
  Ref,
  Round,
  SinkOptions,
  StepOptions,
  UnionOptions,
  ValueOf,
  VectorJoinOptions,
} from '@spillway/graph';
export type { DeclaredColumns, DeclaredType } from '@spillway/values';
export type { NatsOptions } from '@spillway/nats';
export { retry } from '@spillway/policy';
export type { Backoff, Matcher, MinSuccess, OnError, Policy, RetryPolicy } from '@spillway/policy';
export { DefinitionError, isTransient, PipelineError, UsageError } from '@spillway/base';
export type { ErrorRecord, Failure, FailureKind, Logger, PipelineErrorOptions, UsageErrorCode } from '@spillway/base';
export type {
  Fault,
  FinalStatus,
  LetterState,
  LossKind,
  Params,
  ParamValue,
  PlannedWork,
  Progress,
  RunStatus,
} from '@spillway/history';
export type { RowStream } from '@spillway/values';
export type {
  ActorView,
  LossTotal,
  Retention,
  SetAside,
  RowsOptions,
  RunInput,
  RunOptions,
  RunSummary,
  Runtime,
  RuntimeOptions,
  RunView,
  SubmitOptions,
  WaitOptions,
  WatchOptions,
  WorkerInfo,
} from './api.ts';
export type { Cache, CacheFilter, CacheStats } from './cache-api.ts';
export type { Page, PageOptions, ResultOptions, RunFilter, RunOutcome, RunResult } from './common-api.ts';
export type {
  DeadLetter,
  DeadLetters,
  LetterFilter,
  LetterGroup,
  LetterSelection,
  LetterToEdit,
  ReplayOptions,
} from './letters-api.ts';
export type { ExplainOptions, Explanation, Fate, NodeExplanation, WorstCase } from '@spillway/explain';
export { explain } from './explain.ts';
export type {
  Activity,
  ActorEvent,
  BreakerStatus,
  HedgeTotal,
  Insight,
  LimitStatus,
  NodeInfo,
  Overview,
  PipelineInfo,
  RevisionInfo,
  Statechart,
  Statecharts,
  Timeline,
  TimelineOptions,
} from './insight-api.ts';
export { loadPipelines } from './load-pipelines.ts';
export { openRuntime } from './open-runtime.ts';
export { RunError } from './client/run-error.ts';
export { statecharts } from './queries/statecharts.ts';
