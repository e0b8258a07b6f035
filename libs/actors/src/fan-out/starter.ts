import type { Plan, Unit, UnitSize } from './plan.ts';
import type { Turns, UnitActor } from './turns.ts';

/** How many lanes a new unit asks for, and its size for the lanes that it gets. */
export interface NextUnit {
  readonly least: number;
  readonly most: number;
  size(lanes: number): UnitSize;
}

/** What starting its units needs of a fan-out. */
export interface UnitSource<A extends UnitActor> {
  readonly plan: Plan;
  /** How many lanes a unit that is already cut needs for so many rows. */
  lanesFor(rows: number): number;
  nextUnit(): NextUnit;
  /** Counts the unit as done, if it has ended on this worker. Returns whether it had. */
  countIfEnded(unit: Unit): boolean;
  isOutOfTime(): boolean;
  spawn(unit: Unit): A;
}

/** Gives a turn to the first of: a unit whose retry is due, one that is cut, and a new one. Returns whether to try again. */
export function startNext<A extends UnitActor>(source: UnitSource<A>, turns: Turns<A>): boolean {
  const woken = turns.nextWoken;
  if (woken) return turns.resume(source.lanesFor(woken.rowsLeft ?? 1));

  const { plan } = source;
  const ready = plan.ready.first;
  if (ready && source.countIfEnded(ready)) return plan.ready.shift() !== undefined;

  const next = turns.mayStartMore
    ? ready
      ? exactly(source.lanesFor(ready.wantedCount))
      : nextToCut(source)
    : undefined;
  if (!next) {
    turns.stopAsking();
    return false;
  }
  const permits = turns.take(next.least, next.most);
  // Past the deadline a unit ends without a call, so it need not wait for the other instances of its node.
  if (permits === 0 && (turns.size > 0 || !source.isOutOfTime())) return false;
  const unit = plan.ready.shift() ?? plan.cut((next as NextUnit).size(Math.max(1, permits)));
  turns.start(source.spawn(unit), unit, permits);
  return true;
}

function exactly(lanes: number): Omit<NextUnit, 'size'> {
  return { least: lanes, most: lanes };
}

/** Undefined while there are too few rows for a new unit. */
function nextToCut(source: UnitSource<UnitActor>): NextUnit | undefined {
  const { uncut, hasAllRows } = source.plan;
  if (uncut === 0) return undefined;
  const next = source.nextUnit();
  const { rows, isExact } = next.size(next.most);
  return isExact && !hasAllRows && uncut < rows ? undefined : next;
}
