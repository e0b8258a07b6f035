export { BatchHistory, type Depth } from './batch-history.ts';
export { listedBatches, type Listed } from './catalog.ts';
export { CauseTotals, letterSummaryIn, type CauseTotal, type LetterSummary } from './causes.ts';
export { command, type Order, type ReplayTerms } from './commands.ts';
export { removeIfDamaged } from './damaged-batches.ts';
export { deadlineOf, type Submission } from './draft.ts';
export { Intake } from './intake.ts';
export { LostBatches } from './lost-batches.ts';
export {
  describedPipelines,
  describePipeline,
  isDescribed,
  knownPipelines,
  queuedBatches,
  registerPipelines,
} from './pipelines.ts';
export type { BatchHeader } from './records.ts';
export { cancelledRefusal, refusalIn } from './replay.ts';
export { Rescue } from './rescue.ts';
export { callerPatienceMs, Store } from './store.ts';
export { Submitter, type Submitted } from './submitter.ts';
export { setAsideMessages, type SetAside } from './aside.ts';
export { activityKeptMs, readSummaries, SummaryWriter } from './summaries.ts';
export { Sweeper, type Retention } from './sweeper.ts';
