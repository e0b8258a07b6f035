import { rulesOf, stopsEarly } from '@spillway/actors';
import { defined } from '@spillway/base';
import { graphOf, limitsIn, Registry, termsOf, type Node, type NodeKind, type Pipeline } from '@spillway/graph';
import { settingsIn } from '@spillway/policy';
import { checkOf, someTime } from './configure.ts';
import { capped, Durations } from './durations.ts';
import type { ExplainOptions, Explanation, NodeExplanation } from './explanation.ts';
import { Fates } from './fates/fates.ts';
import { placeNodes, type PlacedBody, type PlacedNode } from './placed.ts';

/** The options must have been checked. Throws a `DefinitionError` if the pipeline could not run with these params. */
export function describe(pipeline: Pipeline, options: ExplainOptions = {}): Explanation {
  const { params = {}, deadlineMs = Infinity, kind = 'network', pipelines = [] } = options;
  const graph = graphOf(pipeline);
  const premises = {
    registry: new Registry([pipeline, ...pipelines]),
    environment: settingsIn(process.env),
    deadlineMs,
  };
  const [durations, fates] = [new Durations(premises), new Fates(graph.name, kind, deadlineMs)];
  const singlePoints: string[] = [];
  const nodes = placeNodes(graph, params, premises).map((placed): NodeExplanation => {
    const found = fates.at(placed);
    const isFatal = Object.values(found).some((fate) => (fate as typeof found.fails)?.status === 'failed');
    if (isFatal && !checkOf(placed.node)) singlePoints.push(placed.path);
    return defined({ ...positionOf(placed), worstCase: durations.ofNode(placed), ...found, ...guardsOf(placed) });
  });
  const worstCase = capped(durations.ofPipeline(graph, params), deadlineMs);
  return { pipeline: graph.name, kind, worstCase, singlePoints, nodes };
}

function positionOf({ node, path, parent, owner }: PlacedNode): Omit<NodeExplanation, 'worstCase'> {
  return {
    path,
    kind: node.kind as NodeKind,
    origin: node.options.origin,
    container: owner?.path,
    side: node.body.side,
    reads: [...new Set(node.needs.map((edge) => pathOf(edge.node, parent)))],
  };
}

function guardsOf(placed: PlacedNode): Partial<NodeExplanation> {
  const { node, options, unknown } = placed;
  const limits = limitsIn(options).map(termsOf);
  const known = (ms: number): number | undefined => (ms < someTime ? ms : undefined);
  return {
    timeoutMs: node.handler && known(placed.timeoutMs),
    deadlineMs: known(placed.deadlineMs),
    timeinMs: known(placed.timeinMs),
    stopsEarly: stopsEarly(rulesOf, placed) || undefined,
    rateLimit: limits.length > 1 ? limits : limits[0],
    breaker: options.breaker,
    hedgeAfterMs: options.hedgeAfterMs,
    callee: node.callee?.name ?? options.pipeline,
    isFolded: placed.isFolded,
    unknown: unknown.length > 0 ? unknown : undefined,
  };
}

/** `node` is in `parent`, or in one around it. */
function pathOf(node: Node, parent: PlacedBody): string {
  if (node.body !== parent.body && parent.owner) return pathOf(node, parent.owner.parent);
  return parent.nodes.get(node)?.path ?? parent.path;
}
