import { isInside, lastName } from '@spillway/history';
import { useEffect, useMemo, useRef, useState, type KeyboardEvent, type MouseEvent, type ReactNode } from 'react';
import type { ActorView } from 'spillway';
import { counted, number } from '../format.ts';
import { useStore } from '../store.ts';
import { theme } from '../theme.ts';
import { toneOf } from '../tones.ts';
import { Card } from '../ui/card.tsx';
import { StateIcon } from '../ui/state.tsx';
import { useWidth } from '../ui/use-width.ts';
import { countByState, isTroubled, shownUnitsOf, unitNames } from './actors.ts';
import { gridFor, paintGrid } from './paint-grid.ts';

const mostListed = 24;

interface UnitGridProps {
  /** A fan-out or a loop. */
  readonly owner: ActorView;
  readonly selectedPath: string;
  readonly onSelect: (path: string) => void;
}

/** A cell for each partition, chunk or round, on a canvas because there may be tens of thousands. */
export function UnitGrid({ owner, selectedPath, onSelect }: UnitGridProps): ReactNode {
  const units = useMemo(() => shownUnitsOf(owner), [owner]);
  const [frame, width] = useWidth();
  // Where a held arrow key has got to. It is selected on release, since each selection asks the server.
  const [passing, setPassing] = useState<number>();
  const canvas = useRef<HTMLCanvasElement>(null);
  const [hovered, setHovered] = useState<ActorView>();
  const currentTheme = useStore(theme);
  const grid = useMemo(() => gridFor(units.length, width), [units.length, width]);
  const { columns, rows, pitch } = grid;
  const noun = unitNames[units[0]?.kind ?? 'part'] ?? '';
  const selected = passing ?? units.findIndex((unit) => isInside(selectedPath, unit.path));
  const troubled = units.filter(isTroubled);
  const describe = (unit?: ActorView): string | undefined => unit && `${noun} ${lastName(unit.path)}: ${unit.state}`;

  useEffect(() => {
    if (canvas.current && width > 0)
      paintGrid(
        canvas.current,
        units.map(({ state }) => toneOf(state)),
        grid,
      );
  }, [units, grid, width, currentTheme]);

  const unitUnder = ({ nativeEvent: { offsetX, offsetY } }: MouseEvent): ActorView | undefined =>
    units[Math.floor(offsetY / pitch) * columns + Math.floor(offsetX / pitch)];
  const select = (unit?: ActorView): void => unit && onSelect(unit.path);
  const onKeyDown = (event: KeyboardEvent): void => {
    const moves: Record<string, number> = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -columns,
      ArrowDown: columns,
      Home: -Infinity,
      End: Infinity,
    };
    const move = moves[event.key];
    if (move === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    setPassing(Math.min(units.length - 1, Math.max(0, selected + move)));
  };
  const settle = (): void => {
    if (passing !== undefined) select(units[passing]);
    setPassing(undefined);
  };

  const legend = countByState(units).map(([state, count]) => (
    <span key={state} className="legend">
      <StateIcon state={state} />
      {number(count)} {state}
    </span>
  ));
  return (
    <Card title={`${counted(units.length, noun)} of ${lastName(owner.path)}`} aside={legend}>
      <div ref={frame} className="unit-grid">
        <canvas
          ref={canvas}
          style={{ width: columns * pitch, height: width > 0 ? rows * pitch : 0 }}
          role="slider"
          tabIndex={0}
          aria-label={`Selected ${noun}`}
          aria-valuemin={0}
          aria-valuemax={units.length - 1}
          aria-valuenow={Math.max(0, selected)}
          aria-valuetext={describe(units[selected]) ?? 'none'}
          title={describe(hovered)}
          onMouseMove={(event) => setHovered(unitUnder(event))}
          onClick={(event) => select(unitUnder(event))}
          onKeyDown={onKeyDown}
          onKeyUp={settle}
          onBlur={settle}
        />
        {selected >= 0 && (
          <span
            className="grid-cursor"
            style={{
              left: (selected % columns) * pitch,
              top: Math.floor(selected / columns) * pitch,
              width: grid.side,
              height: grid.side,
            }}
          />
        )}
      </div>
      {troubled.length > 0 && (
        <div className="row">
          <span className="muted">In trouble</span>
          {troubled.slice(0, mostListed).map((unit) => (
            <button
              key={unit.path}
              className="chip"
              aria-label={describe(unit)}
              aria-pressed={unit === units[selected]}
              onClick={() => select(unit)}
            >
              <StateIcon state={unit.state} />
              {noun} {lastName(unit.path)}
            </button>
          ))}
          {troubled.length > mostListed && (
            <span className="muted">and {number(troubled.length - mostListed)} more</span>
          )}
        </div>
      )}
    </Card>
  );
}
