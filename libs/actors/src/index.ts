export { charts } from './charts.ts';
export { breakerStates, guardCharts, limitStates, type BreakerState, type LimitState } from './guard-charts.ts';
export { Ledger } from './ledger.ts';
export { publicLoss } from './losses.ts';
export { noLosses } from './outcome.ts';
export type { Host, Recorder } from './ports.ts';
export { planReplay } from './replay-plan.ts';
export { cancelledEntry, RunActor, type RunEnd, type RunRequest } from './run-actor.ts';
export { statechartOf, type Statechart } from './statechart.ts';
export { misfitOfEdit } from './edit-fit.ts';
export { misfitOf } from './fit.ts';
export {
  dropsPartition,
  fewestBranches,
  fewestLookups,
  fewestPartitions,
  ignoresBranches,
  isCatchable,
  skipsKey,
} from './tolerance.ts';
