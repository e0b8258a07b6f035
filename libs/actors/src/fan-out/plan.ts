import { pushRange } from '@spillway/base';
import { Rows } from '@spillway/values';
import type { Piece } from './align.ts';

/** The rows that one part or chunk works on. They never change, whatever later revisions do to the input. */
export interface Unit {
  readonly number: number;
  readonly rows: Rows;
  readonly isNew: boolean;
  /** The places of those of its rows that are in the input, as ranges. */
  readonly wanted: number[];
  wantedCount: number;
}

/** Consecutive rows of the input, all in one unit. */
export interface Stretch {
  readonly unit: Unit;
  readonly from: number;
  readonly to: number;
}

export interface Plan {
  /** In the order of their first rows. */
  readonly units: readonly Unit[];
  /** The input, in order. */
  readonly stretches: readonly Stretch[];
}

export interface PlanRules {
  readonly earlier: ReadonlyMap<number, Rows>;
  readonly nextNumber: number;
  /** Whether an earlier unit is of use only if all its rows are still there. */
  readonly wholeOnly: boolean;
  /** Rows in each new unit, given how many rows need one. */
  readonly sizeFor: (count: number) => number;
}

/** Keeps the earlier units that are still of use, and cuts the other rows into new ones. */
export function planUnits(pieces: readonly Piece[], { earlier, nextNumber, wholeOnly, sizeFor }: PlanRules): Plan {
  const found = new Map<number | undefined, number>();
  for (const { unit, from, to } of pieces) found.set(unit, (found.get(unit) ?? 0) + to - from);
  const kept = new Map<number | undefined, Unit>();
  for (const [number, rows] of earlier) {
    if ((found.get(number) ?? 0) < (wholeOnly ? rows.count : 1)) continue;
    kept.set(number, { number, rows, isNew: false, wanted: [], wantedCount: 0 });
  }
  const size = sizeFor([...found].reduce((total, [unit, count]) => (kept.has(unit) ? total : total + count), 0));
  const units: Unit[] = [];
  const stretches: { unit: Unit; from: number; to: number }[] = [];
  const want = (unit: Unit, from: number, to: number): void => {
    if (unit.wantedCount === 0) units.push(unit);
    unit.wantedCount += to - from;
    pushRange(unit.wanted, from, to);
    const last = stretches.at(-1);
    if (last?.unit === unit && last.to === from) last.to = to;
    else stretches.push({ unit, from, to });
  };
  let filling: Unit | undefined;
  for (const { unit, offset, datum, from, to } of pieces) {
    const known = kept.get(unit);
    if (known) want(known, offset, offset + to - from);
    for (let at = from; !known && at < to;) {
      if (!filling || filling.rows.count >= size) {
        filling = {
          number: filling ? filling.number + 1 : nextNumber,
          rows: new Rows(),
          isNew: true,
          wanted: [],
          wantedCount: 0,
        };
      }
      const start = filling.rows.count;
      const count = Math.min(to - at, size - start);
      filling.rows.add(datum, at, at + count);
      want(filling, start, start + count);
      at += count;
    }
  }
  return { units, stretches };
}
