export { scopeChart } from './body/scope-chart.ts';
export { earlyInputChart } from './fan-out/early-input.ts';
export { outflowChart } from './fan-out/outflow.ts';
export { Chart } from './kernel/chart.ts';
export type { ChartConfig, Effects, EventTypeOf, StateOf, Transitions } from './kernel/chart.ts';
export { Machine } from './kernel/machine.ts';
export { charts } from './nodes/index.ts';
export { Ledger } from './journal/ledger.ts';
export { publicLoss } from './nodes/losses/actor.ts';
export { noLosses } from './kernel/outcome.ts';
export type { Note, Recorder } from './journal/recorder.ts';
export type { Host } from './run/host.ts';
export { planReplay } from './replay/replay-plan.ts';
export { cancelledEntry, RunActor, type RunEnd, type RunRequest } from './run/run-actor.ts';
export { statechartOf, type Statechart } from './kernel/statechart.ts';
export { misfitOfEdit } from './replay/edit-fit.ts';
export { misfitOf } from './replay/fit.ts';
export { rulesOf } from './nodes/index.ts';
export {
  fateOfUnit,
  isTakenAsBranch,
  shortfallOf,
  stopsEarly,
  takerOf,
  toleratesMissingInputs,
} from './rules/failure.ts';
export type { KindRules } from './rules/kind-rules.ts';
export { beginsWith } from './kernel/row-queue.ts';
export { rowsSoFar } from './run/rows-so-far.ts';
