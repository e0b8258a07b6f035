import { refuseCycle, type Body, type Graph, type Node } from '@spillway/graph';
import type { Params } from '@spillway/history';
import { configure, paramsInside, type Configured, type Premises } from './configure.ts';

/** Pipelines that each call the next twice have paths without number, so repeats are listed only up to here. */
const mostRepeated = 5000;

/** A node at one path. A pipeline that is called from two places has two sites for each of its nodes. */
export interface Site extends Configured {
  readonly path: string;
  readonly scope: Scope;
  /** Its bodies, or that of its callee. */
  readonly inner: Scope[];
  isFolded?: true;
}

/** A body at one path. */
export interface Scope {
  readonly body: Body;
  readonly path: string;
  /** Absent for the pipeline that is being explained. */
  readonly owner: Site | undefined;
  readonly sites: Map<Node, Site>;
}

/** Every site of a run of `root`, each followed by those inside it. */
export function sitesOf(root: Graph, params: Params, premises: Premises): Site[] {
  const sites: Site[] = [];
  const listed = new Set<Graph>();
  let repeated = 0;
  const visit = (body: Body, owner: Site | undefined, given: Params, callers: readonly string[]): void => {
    const scope: Scope = { body, owner, path: owner?.path ?? root.name, sites: new Map() };
    owner?.inner.push(scope);
    for (const node of body.nodes) {
      if (node.kind === 'entry') continue;
      const site: Site = { ...configure(node, given, premises), path: `${scope.path}/${node.name}`, scope, inner: [] };
      scope.sites.set(node, site);
      sites.push(site);
      for (const inner of node.bodies) visit(inner, site, site.params, callers);
      const { callee } = site;
      if (!callee) continue;
      refuseCycle(node, callers, callee.name);
      if (listed.has(callee) && (repeated += callee.nodes.size) > mostRepeated) site.isFolded = true;
      else visit(callee.body, site, paramsInside(callee, site.params), [...callers, callee.name]);
      listed.add(callee);
    }
  };
  visit(root.body, undefined, paramsInside(root, params), [root.name]);
  return sites;
}

/** The timein whose primary the scope is, if it is one. */
export function timeinOver({ owner, body }: Scope): Site | undefined {
  return owner?.node.kind === 'timein' && owner.node.bodies[0] === body ? owner : undefined;
}
