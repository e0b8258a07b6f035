import type { GraphNode } from './graph-model.ts';
import { layOut, type Point, type Size } from './layered-layout.ts';

const leaf = { width: 212, height: 46 };
const inset = { x: 12, top: 48, bottom: 12 };

export interface PlacedNode extends Point, Size {
  readonly node: GraphNode;
}

export interface PlacedEdge {
  readonly from: string;
  readonly to: string;
  readonly points: readonly Point[];
}

export interface GraphLayout extends Size {
  /** Each container comes before what is in it. */
  readonly nodes: readonly PlacedNode[];
  readonly edges: readonly PlacedEdge[];
}

function moved({ nodes, edges }: GraphLayout, by: Point): Pick<GraphLayout, 'nodes' | 'edges'> {
  const move = <P extends Point>(point: P): P => ({ ...point, x: point.x + by.x, y: point.y + by.y });
  return { nodes: nodes.map(move), edges: edges.map((edge) => ({ ...edge, points: edge.points.map(move) })) };
}

/** Lays out each container's body by itself, and then the container as one box among its neighbours. */
export function layOutGraph(body: readonly GraphNode[]): GraphLayout {
  const sized = body.map((node) => {
    const inner = layOutGraph(node.body);
    const around = { width: inner.width + 2 * inset.x, height: inner.height + inset.top + inset.bottom };
    return { id: node.name, node, inner, ...(node.body.length > 0 ? around : leaf) };
  });
  const reads = body.flatMap(({ name, reads }) => reads.map((from) => ({ from, to: name })));
  const { width, height, boxes, links } = layOut(sized, reads, { nodesep: 18, ranksep: 28, edgesep: 18 });
  const paths = new Map(body.map(({ name, path }) => [name, path]));
  const insides = boxes.map(({ inner, x, y }) => moved(inner, { x: x + inset.x, y: y + inset.top }));
  return {
    width,
    height,
    nodes: boxes.flatMap((box, at) => [box, ...(insides[at]?.nodes ?? [])]),
    edges: [
      ...links.map(({ from, to, points }) => ({ from: paths.get(from) ?? '', to: paths.get(to) ?? '', points })),
      ...insides.flatMap(({ edges }) => edges),
    ],
  };
}
