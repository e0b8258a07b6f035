export { BatchHistory } from './batch-history.ts';
export { knownPipelines, listedBatches, registerPipelines, type Listed } from './catalog.ts';
export { sendCommands, type Order, type ReplayTerms } from './commands.ts';
export { Intake } from './intake.ts';
export type { BatchHeader } from './records.ts';
export { cancelledRefusal, refusalIn } from './replay.ts';
export { Rescue } from './rescue.ts';
export { Store } from './store.ts';
export { Submitter, type Submission, type Submitted } from './submitter.ts';
