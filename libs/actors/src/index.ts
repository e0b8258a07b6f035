export { Chart, type Effects, type EventTypeOf, type StateOf } from './kernel/chart.ts';
export { Machine } from './kernel/machine.ts';
export { charts } from './kernel/charts.ts';
export { Ledger } from './run/ledger.ts';
export { publicLoss } from './nodes/losses/actor.ts';
export { noLosses } from './kernel/outcome.ts';
export type { Host, Recorder } from './run/ports.ts';
export { planReplay } from './replay/replay-plan.ts';
export { cancelledEntry, RunActor, type RunEnd, type RunRequest } from './run/run-actor.ts';
export { statechartOf, type Statechart } from './kernel/statechart.ts';
export { misfitOfEdit } from './replay/edit-fit.ts';
export { misfitOf } from './replay/fit.ts';
export {
  dropsPartition,
  fewestBranches,
  fewestLookups,
  fewestPartitions,
  ignoresBranches,
  isCatchable,
  skipsKey,
} from './nodes/tolerance.ts';
