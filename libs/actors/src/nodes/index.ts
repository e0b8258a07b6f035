import type { ActorKind, NodeKind } from '@spillway/graph';
import { chunkChart } from '../chunks/chart.ts';
import type { Chart } from '../kernel/chart.ts';
import type { KindDefinition, Kinds } from '../kernel/roles.ts';
import type { KindRules } from '../rules/kind-rules.ts';
import { runChart } from '../run/chart.ts';
import { roundChart } from './loop/chart.ts';
import * as registry from './registry.ts';
import { stepChart } from './step/chart.ts';

const nodeKinds: Readonly<Record<NodeKind, KindDefinition>> = { ...registry };

/** For the entry of a body, and for a kind that only a newer worker has. */
const noRules: KindRules = { sideEffects: () => 'own' };

export function rulesOf(kind: string): KindRules {
  return (nodeKinds as Partial<Record<string, KindDefinition>>)[kind]?.rules ?? noRules;
}

export const kinds: Kinds = { rulesOf, spawn: (setup) => new nodeKinds[setup.node.kind as NodeKind].actor(setup) };

/** Loaders list a module's exports in different orders. */
const sortedKinds = (Object.keys(nodeKinds) as NodeKind[]).sort();

/** The lifecycle of each kind of actor. A part that runs a pipeline has that of a call. */
export const charts = {
  run: runChart,
  ...Object.fromEntries(sortedKinds.map((kind) => [kind, nodeKinds[kind].chart])),
  part: stepChart,
  chunk: chunkChart,
  round: roundChart,
} as unknown as Readonly<Record<ActorKind, Chart>>;
