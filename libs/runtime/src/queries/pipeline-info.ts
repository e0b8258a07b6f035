import { defined } from '@spillway/base';
import { limitsIn, termsOf, type Body, type Graph, type NodeKind } from '@spillway/graph';
import { describedPipelines, describePipeline, type Store } from '@spillway/journal';
import type { NodeInfo, PipelineInfo } from '../insight-api.ts';

/** What is stored of a node: also what it takes to check a path without the code. */
export interface DescribedNode extends NodeInfo {
  readonly hasHandler?: true;
  readonly isAsync?: true;
}

export function nodesOf(body: Body, container?: string): DescribedNode[] {
  return body.nodes
    .filter((node) => node.kind !== 'entry')
    .flatMap((node) => [
      defined<DescribedNode>({
        key: node.key,
        name: node.name,
        kind: node.kind as NodeKind,
        container,
        side: body.side,
        reads: [...new Set(node.needs.map((edge) => edge.node.key))],
        callee: node.callee?.name ?? node.options.pipeline,
        pool: node.options.pool,
        hasHandler: node.handler && true,
        isAsync: node.options.async || undefined,
      }),
      ...node.bodies.flatMap((inner) => nodesOf(inner, node.key)),
    ]);
}

/** Stores the graphs, for processes that do not have the code. Resolves with a function that tells whether they still are. */
export async function publishPipelines(store: Store, graphs: readonly Graph[]): Promise<() => Promise<boolean>> {
  const describe = ({ name, body, nodes }: Graph): Promise<() => Promise<boolean>> => {
    const guards = [...nodes.values()].map(({ options }) => [limitsIn(options).map(termsOf), { ...options.breaker }]);
    return describePipeline(store, name, nodesOf(body), guards);
  };
  const checks = await Promise.all(graphs.map(describe));
  return async () => (await Promise.all(checks.map((isStored) => isStored()))).every(Boolean);
}

export async function readPipelines(store: Store): Promise<PipelineInfo[]> {
  return (await describedPipelines<DescribedNode>(store)).map(({ name, nodes }) => ({
    name,
    nodes: nodes.map((node) => defined({ ...node, hasHandler: undefined, isAsync: undefined })),
  }));
}
