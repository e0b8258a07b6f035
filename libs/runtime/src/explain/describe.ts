import { graphOf, isPipeline, Registry, show, type Node, type Pipeline } from '@spillway/graph';
import { settingsIn } from '@spillway/policy';
import { UsageError } from '@spillway/base';
import type { ActorKind } from '@spillway/history';
import { checkOptions } from '../option-rules.ts';
import { sideOf } from '../queries/pipeline-info.ts';
import { defined } from '../queries/views.ts';
import { checkKind, someTime } from './configure.ts';
import { capped, Durations } from './durations.ts';
import type { ExplainOptions, Explanation, NodeExplanation } from './explanation.ts';
import { Fates } from './fates.ts';
import { sitesOf, type Scope, type Site } from './sites.ts';

export function describe(pipeline: Pipeline, options: ExplainOptions = {}): Explanation {
  if (!isPipeline(pipeline))
    throw new UsageError(`explain: ${show(pipeline)} is not a pipeline. Give what pipeline(name, build) returned.`);
  checkOptions('explain', options);
  const { params = {}, deadlineMs = Infinity, kind = 'network', pipelines = [] } = options;
  const graph = graphOf(pipeline);
  const premises = {
    registry: new Registry([pipeline, ...pipelines]),
    environment: settingsIn(process.env),
    deadlineMs,
  };
  const [durations, fates] = [new Durations(premises), new Fates(graph.name, kind, deadlineMs)];
  const singlePoints: string[] = [];
  const nodes = sitesOf(graph, params, premises).map((site): NodeExplanation => {
    const found = fates.at(site);
    const isFatal = Object.values(found).some((fate) => (fate as typeof found.fails)?.status === 'failed');
    if (isFatal && !checkKind(site.node)) singlePoints.push(site.path);
    return defined({ ...placeOf(site), worstCase: durations.ofNode(site), ...found, ...guardsOf(site) });
  });
  const worstCase = capped(durations.ofPipeline(graph, params), deadlineMs);
  return { pipeline: graph.name, kind, worstCase, singlePoints, nodes };
}

function placeOf({ node, path, scope }: Site): Omit<NodeExplanation, 'worstCase'> {
  const { owner, body } = scope;
  return {
    path,
    kind: node.kind as ActorKind,
    origin: node.options.origin,
    container: owner?.path,
    side: owner && sideOf(owner.node, body),
    reads: [...new Set(node.needs.map((edge) => pathOf(edge.node, scope)))],
  };
}

function guardsOf(site: Site): Partial<NodeExplanation> {
  const { node, options, unknown } = site;
  const known = (ms: number): number | undefined => (ms < someTime ? ms : undefined);
  return {
    timeoutMs: node.handler && known(site.timeoutMs),
    deadlineMs: known(site.deadlineMs),
    timeinMs: known(site.timeinMs),
    rateLimit: options.rateLimit,
    breaker: options.breaker,
    hedgeAfterMs: options.hedgeAfterMs,
    callee: node.callee?.name ?? options.pipeline,
    isFolded: site.isFolded,
    unknown: unknown.length > 0 ? unknown : undefined,
  };
}

/** `node` is in the scope's body, or in one around it. */
function pathOf(node: Node, scope: Scope): string {
  if (node.body !== scope.body && scope.owner) return pathOf(node, scope.owner.scope);
  return scope.sites.get(node)?.path ?? scope.path;
}
