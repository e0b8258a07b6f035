import { refuseCycle, type Body, type Graph, type Node } from '@spillway/graph';
import type { Params } from '@spillway/history';
import { configure, paramsInside, type Configured, type Premises } from './configure.ts';

/** Pipelines that each call the next twice have paths without number, so repeats are listed only up to here. */
const mostRepeated = 5000;

/** A node at one path. A pipeline that is called from two places has each of its nodes placed twice. */
export interface PlacedNode extends Configured {
  readonly path: string;
  /** The body that it is in, and the node that runs that body. */
  readonly parent: PlacedBody;
  readonly owner: PlacedNode | undefined;
  /** Its bodies, or that of its callee. */
  readonly inner: PlacedBody[];
  isFolded?: true;
}

/** A body at one path. */
export interface PlacedBody {
  readonly body: Body;
  readonly path: string;
  /** Absent for the pipeline that is being explained. */
  readonly owner: PlacedNode | undefined;
  readonly nodes: Map<Node, PlacedNode>;
}

/** Every node of a run of `root`, each followed by those inside it. */
export function placeNodes(root: Graph, params: Params, premises: Premises): PlacedNode[] {
  const all: PlacedNode[] = [];
  const listed = new Set<Graph>();
  let repeated = 0;
  const visit = (body: Body, owner: PlacedNode | undefined, given: Params, callers: readonly string[]): void => {
    const parent: PlacedBody = { body, owner, path: owner?.path ?? root.name, nodes: new Map() };
    owner?.inner.push(parent);
    for (const node of body.nodes) {
      if (node.kind === 'entry') continue;
      const placed: PlacedNode = {
        ...configure(node, given, premises),
        path: `${parent.path}/${node.name}`,
        parent,
        owner,
        inner: [],
      };
      parent.nodes.set(node, placed);
      all.push(placed);
      for (const inner of node.bodies) visit(inner, placed, placed.params, callers);
      const { callee } = placed;
      if (!callee) continue;
      refuseCycle(node, callers, callee.name);
      if (listed.has(callee) && (repeated += callee.nodes.size) > mostRepeated) placed.isFolded = true;
      else visit(callee.body, placed, paramsInside(callee, placed.params), [...callers, callee.name]);
      listed.add(callee);
    }
  };
  visit(root.body, undefined, paramsInside(root, params), [root.name]);
  return all;
}
