import type { Node } from '@spillway/graph';
import type { ActorKind } from '@spillway/history';
import { chunkChart } from '../chunks/chart.ts';
import { fanOutChart } from '../fan-out/chart.ts';
import type { Chart } from '../kernel/chart.ts';
import type { ActorSetup, Child, Kinds } from '../kernel/roles.ts';
import type { KindRules } from '../rules/kind-rules.ts';
import { runChart } from '../run/chart.ts';
import { AssertActor } from './assert/actor.ts';
import { assertRules } from './assert/rules.ts';
import { CallActor } from './call/actor.ts';
import { callChart } from './call/chart.ts';
import { callRules } from './call/rules.ts';
import { CaptureActor } from './capture/actor.ts';
import { captureChart } from './capture/chart.ts';
import { captureRules } from './capture/rules.ts';
import { JoinActor } from './join/actor.ts';
import { joinRules, vectorJoinRules } from './join/rules.ts';
import { LoopActor } from './loop/actor.ts';
import { loopChart, roundChart } from './loop/chart.ts';
import { loopRules } from './loop/rules.ts';
import { LossesActor } from './losses/actor.ts';
import { lossesChart } from './losses/chart.ts';
import { lossesRules } from './losses/rules.ts';
import { MapActor } from './map/actor.ts';
import { mapBatchesRules, mapRules } from './map/rules.ts';
import { PartitionActor } from './partition/actor.ts';
import { partitionRules } from './partition/rules.ts';
import { RaiseActor } from './raise/actor.ts';
import { raiseRules } from './raise/rules.ts';
import { ReduceActor } from './reduce/actor.ts';
import { reduceChart } from './reduce/chart.ts';
import { reduceRules } from './reduce/rules.ts';
import { SourceActor } from './source/actor.ts';
import { sourceChart } from './source/chart.ts';
import { sourceRules } from './source/rules.ts';
import { StepActor } from './step/actor.ts';
import { stepChart } from './step/chart.ts';
import { stepRules } from './step/rules.ts';
import { TimeinActor } from './timein/actor.ts';
import { timeinChart } from './timein/chart.ts';
import { timeinRules } from './timein/rules.ts';
import { UnionActor } from './union/actor.ts';
import { unionChart } from './union/chart.ts';
import { unionRules } from './union/rules.ts';
import { WhenActor } from './when/actor.ts';
import { whenChart } from './when/chart.ts';
import { whenRules } from './when/rules.ts';

interface NodeKind {
  readonly rules: KindRules;
  readonly chart: Chart;
  readonly actor: new (setup: ActorSetup) => Child;
}

type Kind = Exclude<Node['kind'], 'entry'>;

const nodeKinds: Readonly<Record<Kind, NodeKind>> = {
  step: { rules: stepRules, chart: stepChart, actor: StepActor },
  source: { rules: sourceRules, chart: sourceChart, actor: SourceActor },
  reduce: { rules: reduceRules, chart: reduceChart, actor: ReduceActor },
  assert: { rules: assertRules, chart: stepChart, actor: AssertActor },
  raise: { rules: raiseRules, chart: stepChart, actor: RaiseActor },
  union: { rules: unionRules, chart: unionChart, actor: UnionActor },
  partition: { rules: partitionRules, chart: fanOutChart, actor: PartitionActor },
  map: { rules: mapRules, chart: fanOutChart, actor: MapActor },
  mapBatches: { rules: mapBatchesRules, chart: fanOutChart, actor: MapActor },
  join: { rules: joinRules, chart: fanOutChart, actor: JoinActor },
  vectorJoin: { rules: vectorJoinRules, chart: fanOutChart, actor: JoinActor },
  timein: { rules: timeinRules, chart: timeinChart, actor: TimeinActor },
  when: { rules: whenRules, chart: whenChart, actor: WhenActor },
  loop: { rules: loopRules, chart: loopChart, actor: LoopActor },
  capture: { rules: captureRules, chart: captureChart, actor: CaptureActor },
  call: { rules: callRules, chart: callChart, actor: CallActor },
  losses: { rules: lossesRules, chart: lossesChart, actor: LossesActor },
};

/** For the entry of a body, and for a kind that only a newer worker has. */
const noRules: KindRules = { sideEffects: () => 'own' };

export function rulesOf(kind: string): KindRules {
  return (nodeKinds as Partial<Record<string, NodeKind>>)[kind]?.rules ?? noRules;
}

export const kinds: Kinds = { rulesOf, spawn: (setup) => new nodeKinds[setup.node.kind as Kind].actor(setup) };

/** The lifecycle of each kind of actor. A part that runs a pipeline has that of a call. */
export const charts = {
  run: runChart,
  ...Object.fromEntries(Object.entries(nodeKinds).map(([kind, { chart }]) => [kind, chart])),
  part: stepChart,
  chunk: chunkChart,
  round: roundChart,
} as unknown as Readonly<Record<ActorKind, Chart>>;
