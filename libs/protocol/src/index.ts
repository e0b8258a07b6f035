export { causeChain, kindOfStatus } from './classify.ts';
export { EngineError, isEngineError } from './engine.ts';
export type {
  Blobs,
  Bus,
  Consumer,
  Consumption,
  Engine,
  EngineErrorCode,
  IndexEntry,
  Indexes,
  IndexName,
  Lease,
  Liveness,
  LogRecord,
  Logs,
  Presence,
  Queues,
  Receiver,
  Subscription,
} from './engine.ts';
export { DefinitionError, PipelineError, UsageError, type PipelineErrorOptions } from './errors.ts';
export { isFailureKind, isFatal, isTransient, ordinaryKinds } from './failure.ts';
export type { ErrorRecord, Failure, FailureKind } from './failure.ts';
export type { Logger, LogMethod } from './logger.ts';
export { inBatches, isAsyncIterable, rowStream, type RowStream } from './row-stream.ts';
