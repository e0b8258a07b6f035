export { dependentsOf, withSources } from './analysis.ts';
export { validate } from './builder/checks.ts';
export type { Context } from './context.ts';
export type { Captured, Flow, Loss, Round } from './builder/flow.ts';
export {
  calleesOf,
  edgesOf,
  graphOf,
  pipelineOf,
  type ActorKind,
  type Body,
  type Edge,
  type Graph,
  type Node,
  type NodeKind,
  type ResolvedOptions,
  type Wiring,
} from './graph.ts';
export { isHandlerClass, unwrap, wrap } from './handler.ts';
export type {
  AnyClass,
  AnyFunction,
  AnyHandler,
  BatchedLookup,
  Handler,
  HandlerFunction,
  HandlerInstance,
} from './handler.ts';
export type { CacheOptions } from './options/cache.ts';
export { problemIn, rule, show, type Rules } from './options/option-rules.ts';
export type {
  Breaker,
  CallOptions,
  CaptureOptions,
  FailureCallback,
  FilterOptions,
  HandlerOptions,
  JoinOptions,
  LoopOptions,
  MapBatchesOptions,
  MapOptions,
  NodeOptions,
  PartitionOptions,
  SinkOptions,
  StepOptions,
  UnionOptions,
  VectorJoinOptions,
} from './options/options.ts';
export { limitsIn, rateOf, termsOf, type LimitTerms, type Rate, type RateLimit } from './options/rate-limit.ts';
export { isPipeline, type Pipeline } from './builder/pipeline-type.ts';
export { pipeline, type PipelineOptions } from './builder/pipeline.ts';
export { param, type Dynamic, type Input, type Param, type Ref, type ValueOf } from './builder/ref.ts';
export { refuseCycle, Registry } from './registry.ts';
export { paramIn, resolveOptions } from './options/resolve-options.ts';
export { suggest } from './options/suggest.ts';
