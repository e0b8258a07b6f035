import { lastName } from '@spillway/history';
import { Handle, Position, type Node, type NodeProps } from '@xyflow/react';
import type { ReactNode } from 'react';
import { counted, number } from '../../format.ts';
import { notStarted, toneOf } from '../../tones.ts';
import { StateIcon } from '../../ui/state.tsx';
import { countByState, unitNames, shownUnitsOf } from '../actors.ts';
import type { GraphNode } from './graph-model.ts';

export type BoxNode = Node<{ node: GraphNode; isSelected: boolean; onSelect: (path: string) => void }, 'box'>;

function noteOn({ actor, unit }: GraphNode): string | undefined {
  if (!actor) return undefined;
  const { progress, attempt = 1, rowsOut } = actor;
  if (unit) return `${unitNames[unit.kind] ?? ''} ${lastName(unit.path)} shown`;
  if (progress?.lost) return `${counted(progress.lost, 'row')} lost`;
  if (progress && progress.done < progress.total) return `${number(progress.done)}/${number(progress.total)}`;
  if (attempt > 1) return `attempt ${attempt}`;
  return rowsOut === undefined ? undefined : counted(rowsOut, 'row');
}

export function GraphBox({ data: { node, isSelected, onSelect } }: NodeProps<BoxNode>): ReactNode {
  const { path, name, kind, side, actor, body } = node;
  const state = actor?.state ?? notStarted;
  return (
    <div className="graph-box" data-tone={toneOf(state)} data-container={body.length > 0} data-selected={isSelected}>
      <Handle type="target" position={Position.Top} isConnectable={false} />
      <button
        className="nopan"

        aria-pressed={isSelected}
        title={path}
        onClick={() => onSelect(path)}
      >
        <span className="graph-line">
          <StateIcon state={state} />
          <strong>{name}</strong>
          <span className="muted">{side ? `${side} ${kind}` : kind}</span>
        </span>
        <span className="graph-line">
          <span className="graph-state">{state}</span>
          <span className="muted">{noteOn(node)}</span>
        </span>
      </button>
      {actor && body.length === 0 && (
        <span className="shares">
          {countByState(shownUnitsOf(actor)).map(([each, count]) => (
            <span key={each} data-tone={toneOf(each)} style={{ flexGrow: count }} />
          ))}
        </span>
      )}
      <Handle type="source" position={Position.Bottom} isConnectable={false} />
    </div>
  );
}
