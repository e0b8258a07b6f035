export { addTo } from './add-to.ts';
export { defined } from './defined.ts';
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
export { clockErrorMs, clockOf, sleep, steadyClock, systemClock } from './clock.ts';
export type { Cancel, Clock, SteadyClock } from './clock.ts';
export { ServerClock } from './server-clock.ts';
export { allOf, andThen, type Eventually } from './eventually.ts';
export { Fifo } from './fifo.ts';
export { joinRanges, countIn, numbersIn, pairsIn, pushRange, rangesAt, rangesOf, type Ranges } from './ranges.ts';
export { Roster, type Rostered } from './roster.ts';
export { syncDirectory } from './sync-directory.ts';
export { kindTable } from './failure.ts';
export { compile } from './compile.ts';
