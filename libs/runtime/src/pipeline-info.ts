import type { Body, Graph, Node } from '@spillway/graph';
import { describedPipelines, describePipeline, type Store } from '@spillway/journal';
import type { ActorKind } from '@spillway/protocol';
import type { NodeInfo, PipelineInfo } from './insight-api.ts';
import { defined } from './views.ts';

const sides: Partial<Record<Node['kind'], readonly string[]>> = {
  timein: ['primary', 'fallback'],
  when: ['ifTrue', 'ifFalse'],
};

function nodesOf(body: Body, container?: string, side?: string): NodeInfo[] {
  return body.nodes
    .filter((node) => node.kind !== 'entry')
    .flatMap((node) => [
      defined({
        key: node.key,
        name: node.name,
        kind: node.kind as ActorKind,
        container,
        side,
        reads: [...new Set(node.needs.map((edge) => edge.node.key))],
        callee: node.callee?.name ?? node.options.pipeline,
        pool: node.options.pool,
      }),
      ...node.bodies.flatMap((inner, at) => nodesOf(inner, node.key, sides[node.kind]?.[at])),
    ]);
}

/** Stores the graphs, for processes that do not have the code. A worker can do without that, so it never rejects. */
export async function publishPipelines(store: Store, graphs: readonly Graph[]): Promise<void> {
  await Promise.all(graphs.map(({ name, body }) => describePipeline(store, name, nodesOf(body)))).catch(
    (error: unknown) => store.logger.warn({}, `The pipelines' graphs were not stored. ${(error as Error).message}`),
  );
}

export function readPipelines(store: Store): Promise<PipelineInfo[]> {
  return describedPipelines<NodeInfo>(store);
}
