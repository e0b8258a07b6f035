export { addTo } from './add-to.ts';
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
export {
  DefinitionError,
  PipelineError,
  UsageError,
  type PipelineErrorOptions,
  type UsageErrorCode,
} from './errors.ts';
export { fatalKinds, isFailureKind, isFatal, isTransient, ordinaryKinds } from './failure.ts';
export type { ErrorRecord, Failure, FailureKind } from './failure.ts';
export type { Logger, LogMethod } from './logger.ts';
export { inBatches, isAsyncIterable, rowStream, untilAborted, type RowStream } from './row-stream.ts';
export { clockErrorMs, clockOf, sleep, steadyClock, systemClock } from './clock.ts';
export type { Cancel, Clock, SteadyClock } from './clock.ts';
export { ServerClock } from './server-clock.ts';
export { decode, digest, encode } from './codec.ts';
export { copy, setField, withField } from './copy.ts';
export {
  Datum,
  isAddress,
  nothing,
  smallBytes,
  type BlobAddress,
  type BlobReader,
  type DatumAddress,
} from './datum.ts';
export { weigh } from './weigh.ts';
export { formatVersion } from './entries.ts';
export type {
  ActorDetail,
  ActorEntry,
  ActorKind,
  AnswerEntry,
  Cause,
  DatumEntry,
  Entry,
  Finish,
  LettersEntry,
  LetterState,
  LetterStateEntry,
  LossKind,
  LossRecord,
  MoveEntry,
  Params,
  ParamValue,
  PlannedWork,
  Progress,
  RevisionEntry,
  RowCommit,
  RowFate,
  Stamp,
  SubmittedEntry,
  Trouble,
} from './entries.ts';
export { allOf, andThen, type Eventually } from './eventually.ts';
export { isReachedBy, type Fault } from './faults.ts';
export { Fifo } from './fifo.ts';
export { ActorHistory, isFinalState, RunHistory, type FinalStatus, type RunStatus } from './history.ts';
export { interleave, weave } from './interleave.ts';
export { LetterBook } from './letter-book.ts';
export {
  isInside,
  lastName,
  letterIdOf,
  parentPath,
  parseLetterId,
  parseRunId,
  pathPattern,
  pathsDownTo,
  runIdOf,
  type RunAddress,
} from './paths.ts';
export { planMeanings } from './plan-meanings.ts';
export { joinRanges, numbersIn, pairsIn, pushRange, rangesOf, type Ranges } from './ranges.ts';
export { errorFrom, loggableError, recordError, stackOf, withLoggableErrors } from './record-error.ts';
export { makeFailure, recordFailure, type FailurePlace } from './record-failure.ts';
export { credentialsIn } from './http-errors.ts';
export { looksRandom, redact, redacted } from './redact.ts';
export { retryAfterMs } from './retry-after.ts';
export { Roster, type Rostered } from './roster.ts';
export { syncDirectory } from './sync-directory.ts';
export { endsTask, type FailedCall, type Report, type Reporter, type RowWork, type Task } from './tasks.ts';
export { isTracing, startSpan, type Span, type SpanPlace, type TraceParent } from './tracing.ts';
export { loadTroubles, packTroubles } from './troubles.ts';
export { fromWire, toForm, toWire } from './value-forms.ts';
export type { StoredDatum, ValueRef, WireValue } from './value-forms.ts';
export {
  chunkRows,
  Fields,
  isNothing,
  rowCount,
  Rows,
  rowsOf,
  snapshotOf,
  valueOf,
  type Slice,
  type Value,
} from './value.ts';
export { damageError, passOverDamage, withChecksum, withoutChecksum } from './damage.ts';
export { decodeMessage, decodeReplaceable, encodeMessage, FormatError, isUnreadable } from './message.ts';
