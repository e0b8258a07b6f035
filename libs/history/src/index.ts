export { compact, needsWholeHistory } from './compact.ts';
export type {
  ActorDetail,
  ActorEntry,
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
  FailedRow,
} from './entries.ts';
export { isReachedBy, type Fault } from './faults.ts';
export {
  ActorHistory,
  isFinalState,
  RunHistory,
  runStatuses,
  statusIn,
  type FinalStatus,
  type RunStatus,
} from './history.ts';
export { LetterBook } from './letter-book.ts';
export { ReplayEdits } from './replay-edits.ts';
export { roundsSoFar, type RoundsSoFar } from './past-rounds.ts';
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
export {
  endsTask,
  type Carry,
  type FailedCall,
  type Report,
  type Reporter,
  type RowWork,
  type StopTask,
  type Task,
} from './tasks.ts';
export { isTracing, startSpan, type Span, type SpanPlace, type TraceParent } from './tracing.ts';
export { loadFailedRows, packFailedRows } from './failed-rows.ts';
