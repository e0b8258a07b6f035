import { Graph, layout, type EdgeLabel, type GraphLabel, type NodeLabel, type Point } from '@dagrejs/dagre';

export type { Point };

export interface Size {
  readonly width: number;
  readonly height: number;
}

export interface Link {
  readonly from: string;
  readonly to: string;
  readonly labelSize?: Size;
}

export interface Layout<N, L> extends Size {
  /** `x` and `y` are the top left corner. */
  readonly boxes: readonly (N & Point)[];
  /** `x` and `y` are the centre of the label. */
  readonly links: readonly (L & Point & { readonly points: readonly Point[] })[];
}

export function layOut<N extends Size & { readonly id: string }, L extends Link>(
  boxes: readonly N[],
  links: readonly L[],
  options: GraphLabel,
): Layout<N, L> {
  if (boxes.length === 0) return { width: 0, height: 0, boxes: [], links: [] };
  // Dagre keeps nodes in plain objects, where a name such as `constructor` is taken.
  const idOf = (name: string): string => `:${name}`;
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>().setGraph({ ...options });
  for (const { id, width, height } of boxes) graph.setNode(idOf(id), { width, height });
  for (const { from, to, labelSize } of links) graph.setEdge(idOf(from), idOf(to), { ...labelSize, labelpos: 'c' });
  layout(graph);
  const { width = 0, height = 0 } = graph.graph();
  return {
    width,
    height,
    boxes: boxes.map((box) => {
      const { x = 0, y = 0 } = graph.node(idOf(box.id));
      return { ...box, x: x - box.width / 2, y: y - box.height / 2 };
    }),
    links: links.map((link) => {
      const { x = 0, y = 0, points = [] } = graph.edge(idOf(link.from), idOf(link.to));
      return { ...link, x, y, points };
    }),
  };
}

/** An SVG path from the first point to the last, rounded at those between. */
export function curveAlong(points: readonly Point[]): string {
  return points
    .map(({ x, y }, at) => {
      const next = points[at + 1];
      if (at === 0) return `M${x},${y}`;
      // The curve before has reached the end, and a line of no length would turn the arrowhead.
      if (!next) return at === 1 ? `L${x},${y}` : '';
      const end = at === points.length - 2 ? next : { x: (x + next.x) / 2, y: (y + next.y) / 2 };
      return `Q${x},${y} ${end.x},${end.y}`;
    })
    .join('');
}
