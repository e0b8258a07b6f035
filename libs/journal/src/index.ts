export { BatchHistory, type Depth } from './log/batch-history.ts';
export { listedBatches, type Listed } from './indexes/catalog.ts';
export { CauseTotals, letterSummaryIn, type CauseTotal, type LetterSummary } from './indexes/causes.ts';
export type { Order, ReplayTerms } from './commands/commands.ts';
export { command } from './commands/send.ts';
export { removeIfDamaged } from './retention/damaged-batches.ts';
export { batchOfKey, deadlineOf, type Submission } from './submit/draft.ts';
export { ownershipChart } from './ownership/chart.ts';
export { Intake } from './ownership/intake.ts';
export { LostBatches } from './ownership/lost-batches.ts';
export {
  describedPipelines,
  describePipeline,
  isDescribed,
  knownPipelines,
  queuedBatches,
  registerPipelines,
} from './indexes/pipelines.ts';
export { park } from './parking/park.ts';
export { Waker } from './parking/waker.ts';
export type { BatchHeader } from './log/records.ts';
export { cancelledRefusal, refusalIn } from './commands/replay.ts';
export { isParked, untilWoken } from './parking/parked-batches.ts';
export { Rescue } from './ownership/rescue.ts';
export { callerPatienceMs, Store } from './store.ts';
export { Submitter, type Submitted } from './submit/submitter.ts';
export { setAsideMessages, type SetAside } from './ownership/aside.ts';
export { activityKeptMs, readSummaries, SummaryWriter } from './indexes/summaries.ts';
export { Sweeper, type Retention } from './retention/sweeper.ts';
export { OwnRuns } from './ownership/own-runs.ts';
export { absenceIn } from './ownership/attendance.ts';
