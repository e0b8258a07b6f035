import { useId, useMemo, type ReactNode } from 'react';
import type { Statechart } from 'spillway';
import { toneOf } from '../../tones.ts';
import { curveAlong, type Point, type Size } from '../graph/layered-layout.ts';
import { layOutStatechart, stateSize } from './statechart-layout.ts';

const exitLength = 108;
const exitPitch = 38;

interface StatechartDiagramProps {
  readonly chart: Statechart;
  readonly current: string;
  /** The states that it has been in. */
  readonly visited: readonly string[];
}

export function StatechartDiagram({ chart, current, visited }: StatechartDiagramProps): ReactNode {
  const { boxes, links, exits, width, height: innerHeight } = useMemo(() => layOutStatechart(chart), [chart]);
  const arrow = useId();
  const height = Math.max(innerHeight, exits.length * exitPitch);
  const fullWidth = width + (exits.length > 0 ? exitLength + stateSize.width : 0) + 4;
  const markerEnd = `url(#${arrow})`;

  const state = (name: string, box: Point & Size & { again?: string }): ReactNode => (
    <g
      key={name}
      className="chart-state"
      transform={`translate(${box.x} ${box.y})`}
      data-tone={toneOf(name)}
      data-visited={name === chart.initial || visited.includes(name)}
      aria-current={name === current}
    >
      <rect width={box.width} height={box.height} rx={7} />
      {name === chart.initial && <path className="chart-link" d={`M${box.width / 2},-15v14`} markerEnd={markerEnd} />}
      {name === chart.initial && <circle cx={box.width / 2} cy={-15} r={3} />}
      <text x={box.width / 2} y={17}>
        {name}
      </text>
      {box.again && (
        <text className="chart-again" x={box.width / 2} y={30}>
          ↻ {box.again}
        </text>
      )}
    </g>
  );

  return (
    <svg
      className="statechart"
      viewBox={`-2 -2 ${fullWidth + 2} ${height + 4}`}
      style={{ maxWidth: fullWidth * 1.1 }}
      role="img"
      aria-label={`The ${chart.id} statechart, in the state ${current}`}
    >
      <marker id={arrow} viewBox="0 0 8 8" refX={8} refY={4} markerWidth={7} markerHeight={7} orient="auto">
        <path d="M0,0L8,4L0,8z" />
      </marker>
      <rect className="chart-region" width={width} height={height} rx={10} />
      <g className="chart-inner" transform={`translate(0 ${(height - innerHeight) / 2})`}>
        {links.map(({ from, to, points }) => (
          <path key={`${from} ${to}`} className="chart-link" d={curveAlong(points)} markerEnd={markerEnd} />
        ))}
        {links.flatMap(({ from, to, events, x, y }) =>
          events.map((event, line) => (
            <text
              key={`${from} ${to} ${event}`}
              className="chart-event"
              x={x}
              y={y + 9 + 12 * (line - events.length / 2)}
            >
              {event}
            </text>
          )),
        )}
        {boxes.map((box) => state(box.id, box))}
      </g>
      {exits.map(({ events, to }, at) => {
        const y = (height * (at + 0.5)) / exits.length;
        return (
          <g key={to}>
            <title>{events.join(', ')}</title>
            <path className="chart-link" d={`M${width},${y}h${exitLength}`} markerEnd={markerEnd} />
            <text className="chart-event" x={width + exitLength / 2 - 2} y={y - 6}>
              {events.length > 1 ? `${events[0]}, …` : events[0]}
            </text>
            {state(to, { ...stateSize, x: width + exitLength, y: y - stateSize.height / 2 })}
          </g>
        );
      })}
    </svg>
  );
}
