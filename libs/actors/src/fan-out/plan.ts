import { Fifo, pushRange, type Eventually } from '@spillway/base';
import { chunkBytes, Rows } from '@spillway/values';
import { beginsWith, RowQueue } from '../kernel/row-queue.ts';
import { align, type Piece } from './align.ts';

/** More than a stored chunk has, so that a unit can be one whole. */
const mostUnitBytes = 2 * chunkBytes;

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
  to: number;
}

/** A stretch of the plan, and the rows into it. */
export interface Cursor {
  stretch: number;
  rows: number;
}

/** How many rows go into a new unit. */
export interface UnitSize {
  readonly rows: number;
  /** Whether its handler sees them together, so that it gets that many however large they are, and however slowly they come. */
  readonly isExact: boolean;
}

/**
 * Finds a unit for each row of a fan-out's input, as the rows arrive. While they are those of earlier units, in order, they go
 * to these. After the last of those, new units are cut. If other rows come first, the rest is aligned once it is all there.
 */
export class Plan {
  /** In the order of their first rows. */
  readonly units: Unit[] = [];
  /** The input, in order, as far as it has units. */
  readonly stretches: Stretch[] = [];
  /** The units that have not been started. */
  readonly ready = new Fifo<Unit>();
  /** How many rows have arrived, and how many had no unit when the last did. */
  total = 0;
  backlog = 0;
  hasAllRows = false;
  private readonly unplaced = new RowQueue();
  /** The first rows that were not those of the earlier unit whose turn it was. */
  private misfits: Rows | undefined;

  constructor(
    /** The earlier units that no row has been found in yet, in order. */
    private readonly earlier: Map<number, Rows>,
    private nextNumber: number,
    /** False in a replay, where a finished partition keeps its rows even if a healed row lies between them. */
    private readonly keepsOrder: boolean,
  ) {}

  /** How many rows can be cut into new units now. */
  get uncut(): number {
    return this.earlier.size === 0 ? this.unplaced.count : 0;
  }

  get isDone(): boolean {
    return this.hasAllRows && this.earlier.size === 0 && this.unplaced.count === 0 && this.ready.size === 0;
  }

  /** Gives pieces for `planRest` if there are earlier units left at the end. */
  add(rows: Rows, isLast: boolean): Eventually<Piece[]> | undefined {
    const { earlier, unplaced } = this;
    this.total += rows.count;
    this.backlog = unplaced.add(rows).count;
    this.hasAllRows = isLast;
    for (const [number, known] of earlier) {
      if (this.misfits || unplaced.count < known.count) break;
      const next = unplaced.take(known.count);
      if (beginsWith(next, known)) this.ready.push(this.wantAll(unitOf(number, known, false)));
      else this.misfits = next;
      if (!this.misfits) earlier.delete(number);
    }
    if (!isLast || earlier.size === 0) return undefined;
    return align(Rows.concat([this.misfits ?? new Rows(), unplaced.take()]), earlier);
  }

  /** A plan for another input, whose rows may be among those of this one's units. */
  again(): Plan {
    const units = this.units.map(({ number, rows }) => [number, rows] as const);
    return new Plan(new Map([...units, ...this.earlier]), this.nextNumber, this.keepsOrder);
  }

  cut({ rows, isExact }: UnitSize): Unit {
    const taken = this.unplaced.take(rows, isExact ? Infinity : mostUnitBytes);
    return this.wantAll(unitOf(this.nextNumber++, taken, true));
  }

  /**
   * Keeps the earlier units that are still of use, and cuts the other rows into new ones. Returns the numbers of the rest.
   * With `wholeOnly`, a unit is of use only if all its rows are still there. To keep the order, they must also be consecutive.
   */
  planRest(pieces: readonly Piece[], wholeOnly: boolean, sizeFor: (count: number) => UnitSize): number[] {
    const found = new Map<number | undefined, number>();
    const isOrdered = wholeOnly && this.keepsOrder;
    for (const { unit, from, to } of isOrdered ? unbroken(pieces) : pieces)
      found.set(unit, (found.get(unit) ?? 0) + to - from);
    const kept = new Map<number | undefined, Unit>();
    for (const [number, rows] of this.earlier) {
      if ((found.get(number) ?? 0) >= (wholeOnly ? rows.count : 1)) kept.set(number, unitOf(number, rows, false));
    }
    // The rows that need a unit: all together, or those between each two kept units.
    const gaps = [new RowQueue()];
    for (const { unit, datum, from, to } of pieces) {
      if (!kept.has(unit)) gaps.at(-1)?.add(new Rows().add(datum, from, to));
      else if (isOrdered && gaps.at(-1)?.count) gaps.push(new RowQueue());
    }
    const size = sizeFor(gaps.reduce((total, { count }) => total + count, 0));
    let gap = 0;
    const takeFresh = (): Rows => {
      if (gaps[gap]?.count === 0) gap++;
      return (gaps[gap] as RowQueue).take(size.rows, size.isExact ? Infinity : mostUnitBytes);
    };
    const first = this.units.length;
    let filling: Unit | undefined;
    for (const { unit, offset, from, to } of pieces) {
      const known = kept.get(unit);
      if (known) this.want(known, offset, offset + to - from);
      for (let left = known ? 0 : to - from; left > 0;) {
        if (!filling || filling.wantedCount === filling.rows.count)
          filling = unitOf(this.nextNumber++, takeFresh(), true);
        const count = Math.min(left, filling.rows.count - filling.wantedCount);
        this.want(filling, filling.wantedCount, filling.wantedCount + count);
        left -= count;
      }
    }
    for (const unit of this.units.slice(first)) this.ready.push(unit);
    const unused = [...this.earlier.keys()].filter((number) => !kept.has(number));
    this.earlier.clear();
    return unused;
  }

  private wantAll(unit: Unit): Unit {
    this.want(unit, 0, unit.rows.count);
    return unit;
  }

  private want(unit: Unit, from: number, to: number): void {
    if (unit.wantedCount === 0) this.units.push(unit);
    unit.wantedCount += to - from;
    pushRange(unit.wanted, from, to);
    const last = this.stretches.at(-1);
    if (last?.unit === unit && last.to === from) last.to = to;
    else this.stretches.push({ unit, from, to });
  }
}

/** Leaves out the pieces that other rows, or a change of order, have parted from the first piece of their unit. */
function unbroken(pieces: readonly Piece[]): Piece[] {
  const starts = new Map<number | undefined, number>();
  let position = 0;
  return pieces.filter(({ unit, offset, from, to }) => {
    const start = position - offset;
    position += to - from;
    if (!starts.has(unit)) starts.set(unit, start);
    return starts.get(unit) === start;
  });
}

export function unitOf(number: number, rows: Rows, isNew: boolean): Unit {
  return { number, rows, isNew, wanted: [], wantedCount: 0 };
}
