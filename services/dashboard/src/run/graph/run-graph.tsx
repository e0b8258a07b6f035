import { isInside } from '@spillway/history';
import { BaseEdge, Controls, MarkerType, ReactFlow, type Edge, type EdgeProps } from '@xyflow/react';
import { useMemo, type ReactNode } from 'react';
import type { PipelineInfo, RunView } from 'spillway';
import { useWidth } from '../../ui/use-width.ts';
import { GraphBox, type BoxNode } from './graph-box.tsx';
import { layOutGraph } from './graph-layout.ts';
import { graphOf } from './graph-model.ts';
import { curveAlong } from './layered-layout.ts';

type RoutedEdge = Edge<{ path: string }, 'routed'>;

function Routed({ data, markerEnd }: EdgeProps<RoutedEdge>): ReactNode {
  return <BaseEdge path={data?.path ?? ''} markerEnd={markerEnd} interactionWidth={0} />;
}

const nodeTypes = { box: GraphBox };
const edgeTypes = { routed: Routed };
const margin = 20;
const mostHeight = 680;
/** Below this, names cannot be read, and panning is better. */
const leastZoom = 0.6;

/** Centres a graph that fits its frame. Of one that does not, it shows the part around `focus`. */
function offset(frame: number, size: number, focus: number): number {
  if (size + 2 * margin <= frame) return (frame - size) / 2;
  return Math.min(margin, Math.max(frame - size - margin, frame / 2 - focus));
}

interface RunGraphProps {
  readonly run: RunView;
  readonly pipelines: readonly PipelineInfo[];
  readonly selectedPath: string;
  readonly onSelect: (path: string) => void;
}

export function RunGraph({ run, pipelines, selectedPath, onSelect }: RunGraphProps): ReactNode {
  const [frame, frameWidth] = useWidth();
  const { layout, nodes, edges, selected } = useMemo(() => {
    const layout = layOutGraph(graphOf(run, pipelines, selectedPath));
    const selected = layout.nodes.findLast(({ node }) => isInside(selectedPath, node.path));
    const nodes = layout.nodes.map(({ node, x, y, width, height }): BoxNode => ({
      id: node.path,
      type: 'box',
      position: { x, y },
      width,
      height,
      // Without this, each new view would have the node measured again, and its edges would flicker.
      measured: { width, height },
      data: { node, isSelected: node === selected?.node, onSelect },
    }));
    const edges = layout.edges.map(({ from, to, points }): RoutedEdge => ({
      id: JSON.stringify([from, to]),
      type: 'routed',
      source: from,
      target: to,
      zIndex: 1,
      markerEnd: { type: MarkerType.ArrowClosed, width: 14, height: 14 },
      data: { path: curveAlong(points) },
    }));
    return { layout, nodes, edges, selected };
  }, [run, pipelines, selectedPath, onSelect]);

  const fit = Math.min(1, (frameWidth - 2 * margin) / layout.width, (mostHeight - 2 * margin) / layout.height);
  const zoom = Math.max(leastZoom, fit);
  const height = Math.min(mostHeight, Math.max(140, layout.height * zoom + 2 * margin));
  const viewport = {
    zoom,
    x: offset(frameWidth, layout.width * zoom, (selected ? selected.x + selected.width / 2 : layout.width / 2) * zoom),
    y: offset(height, layout.height * zoom, (selected?.y ?? 0) * zoom),
  };

  return (
    <div ref={frame} className="graph" style={{ height }}>
      {frameWidth > 0 && (
        <ReactFlow
          // A new shape is fitted afresh; a new state leaves the view where it was put.
          key={`${frameWidth} ${layout.width} ${layout.height}`}
          nodes={nodes}
          edges={edges}
          nodeTypes={nodeTypes}
          edgeTypes={edgeTypes}
          defaultViewport={viewport}
          minZoom={0.1}
          defaultMarkerColor={null}
          nodesDraggable={false}
          nodesConnectable={false}
          nodesFocusable={false}
          edgesFocusable={false}
          elementsSelectable={false}
          zoomOnScroll={false}
          zoomOnDoubleClick={false}
          preventScrolling={false}
          deleteKeyCode={null}
          panActivationKeyCode={null}
        >
          <Controls position="top-right" showInteractive={false} />
        </ReactFlow>
      )}
    </div>
  );
}
