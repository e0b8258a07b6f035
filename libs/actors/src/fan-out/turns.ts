import { Fifo } from '@spillway/base';
import type { Child } from '../kernel/roles.ts';
import type { Permits, PermitTaker } from '../run/permits.ts';
import type { Unit } from './plan.ts';

/** Units that wait for a retry give up their turn. Only so many may, so that an outage does not load every row. */
const mostResting = { units: 256, rows: 16_000 };

export interface UnitActor extends Child {
  /** For a chunk: how many calls it may have in flight, and how many it could use. A part has one. */
  lanes?: number;
  readonly rowsLeft?: number;
  readonly rowsInTrouble?: number;
  readonly rowsSettled?: { readonly done: number; readonly lost: number };
  grantTurn?(): void;
}

/** The units of one fan-out that have started and not ended, and the permits that they hold. */
export class Turns<A extends UnitActor> {
  private readonly live = new Map<Child, { readonly unit: Unit; permits: number }>();
  private readonly resting = new Set<A>();
  private readonly woken = new Fifo<A>();

  constructor(
    private readonly permits: Permits,
    private readonly limit: number,
    private readonly taker: PermitTaker,
  ) {}

  get size(): number {
    return this.live.size;
  }

  get actors(): Iterable<A> {
    return this.live.keys() as Iterable<A>;
  }

  /** The first that has asked for a turn again. */
  get nextWoken(): A | undefined {
    while (this.woken.size > 0 && !this.live.has(this.woken.first as A)) this.woken.shift();
    return this.woken.first;
  }

  get mayStartMore(): boolean {
    let rows = 0;
    for (const actor of this.resting) rows += actor.rowsInTrouble ?? 0;
    return this.resting.size < mostResting.units && rows < mostResting.rows;
  }

  unitOf(child: Child): Unit | undefined {
    return this.live.get(child)?.unit;
  }

  actorOf(unit: Unit): A | undefined {
    for (const [actor, held] of this.live) if (held.unit === unit) return actor as A;
    return undefined;
  }

  /** Gives 0 if too few are free. The taker is then woken when it should ask again. */
  take(least: number, most: number): number {
    return this.permits.take(this.taker, this.limit, least, most);
  }

  /** For when it has nothing to start. */
  stopAsking(): void {
    this.permits.leave(this.taker);
  }

  start(actor: A, unit: Unit, permits: number): void {
    this.live.set(actor, { unit, permits });
    actor.lanes &&= Math.max(1, permits);
    this.trim(actor, unit.wantedCount);
    actor.start(unit.rows);
  }

  /** Takes back the lanes of a chunk that has fewer rows left than that. */
  trim(actor: A, rowsLeft = actor.rowsLeft): void {
    if (!actor.lanes || !rowsLeft || rowsLeft >= actor.lanes) return;
    actor.lanes = rowsLeft;
    this.keep(actor, rowsLeft);
  }

  rest(actor: A): void {
    this.keep(actor, 0);
    if (this.live.has(actor)) this.resting.add(actor);
  }

  wake(actor: A): void {
    this.woken.push(actor);
  }

  /** Gives `nextWoken` its turn, if so many permits are free. */
  resume(permits: number): boolean {
    if (this.take(permits, permits) === 0) return false;
    const actor = this.woken.shift() as A;
    this.live.set(actor, { unit: this.unitOf(actor) as Unit, permits });
    this.resting.delete(actor);
    actor.lanes &&= permits;
    actor.grantTurn?.();
    return true;
  }

  remove(actor: A): void {
    this.keep(actor, 0);
    this.live.delete(actor);
    this.resting.delete(actor);
  }

  /** Takes back the permits that the unit holds beyond `most`. */
  private keep(child: Child, most: number): void {
    const held = this.live.get(child);
    if (!held || held.permits <= most) return;
    this.permits.give(this.taker, held.permits - most);
    held.permits = most;
  }
}
