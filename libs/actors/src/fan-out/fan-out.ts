import { andThen, Fifo, type Eventually, type Failure } from '@spillway/base';
import { lastName, type Stamp } from '@spillway/history';
import { Fields, Rows, rowsOf, valueOf, type Value } from '@spillway/values';
import { Actor, type Absorber, type Place, type StopReason, type Supervisor } from '../kernel/actor.ts';
import { align } from './align.ts';
import { expectRows, misfit } from '../kernel/expect-rows.ts';
import { planUnits, type Plan, type PlanRules, type Unit } from './plan.ts';
import type { Failed, Outcome, Succeeded } from '../kernel/outcome.ts';

/** Units that wait for a retry give up their turn. Only so many may, so that an outage does not load every row. */
const mostWaiting = { units: 256, rows: 16_000 };

export type UnitActor = Actor & {
  others: Value | undefined;
  readonly rowsSettled?: { done: number; lost: number };
  readonly rowsInTrouble?: number;
};

/** Cuts rows into units, runs a few at a time, and merges what they give. Partitions, maps and joins are all this. */
export abstract class FanOut<A extends UnitActor = UnitActor> extends Actor implements Supervisor {
  protected plan: Plan = { units: [], stretches: [] };
  private others: Value | undefined;
  private basis: Stamp | undefined;
  private turns = 1;
  private started = 0;
  private readonly progress = { done: 0, total: 0, lost: 0 };
  private readonly live = new Map<Actor, Unit>();
  private readonly holdingTurn = new Set<Actor>();
  private readonly awaitingTurn = new Fifo<{ child: Actor; resume: () => void }>();

  protected abstract readonly cutting: Pick<PlanRules, 'wholeOnly' | 'sizeFor'>;
  /** How many of `count` units may be at work at once. */
  protected abstract turnsFor(count: number): number;
  protected abstract spawnUnit(place: Omit<Place, 'kind'>, unit: Unit): A;
  /** Returns how many of the unit's rows were lost. It may end this actor. */
  protected abstract hearUnit(unit: Unit, outcome: Succeeded | Failed, actor: A): number;
  protected abstract merge(): void;

  /** The rows that the units work on. */
  protected prepare(rows: Rows): Eventually<Rows> {
    return rows;
  }

  hear(child: Actor, outcome: Outcome): void {
    this.tell(() => {
      const unit = this.live.get(child) as Unit;
      this.live.delete(child);
      this.holdingTurn.delete(child);
      this.progress.lost += this.hearUnit(unit, outcome as Succeeded | Failed, child as A);
      this.progress.done += unit.wantedCount;
      if (this.hasEnded) return;
      this.advanced();
      this.proceed();
    });
  }

  absorberOf(_child: Actor, failure: Failure): Absorber | undefined {
    return this.absorberInside(failure);
  }

  lend(child: Actor): void {
    this.holdingTurn.delete(child);
    this.tell(() => this.proceed());
  }

  reclaim(child: Actor, resume: () => void): void {
    this.awaitingTurn.push({ child, resume });
    this.tell(() => this.proceed());
  }

  advanced(): void {
    if (!this.run.ledger) return;
    const progress = { ...this.progress };
    for (const { rowsSettled } of this.cutting.wholeOnly ? [] : (this.live.keys() as Iterable<A>)) {
      progress.done += rowsSettled?.done ?? 0;
      progress.lost += rowsSettled?.lost ?? 0;
    }
    this.note({ progress });
  }

  protected begin(): void {
    this.with(this.separate(), (rows) => {
      this.enter('input.arrived', { rowsIn: rows.count });
      this.with(this.prepare(rows), (prepared) => this.split(prepared));
    });
  }

  /** Each unit meets the deadline in its own way, so that those which have finished can still be merged. */
  protected override watchDeadline(): void {}

  protected override halt(reason: StopReason): void {
    for (const child of this.live.keys()) child.stop(reason);
  }

  private separate(): Eventually<Rows> {
    const { by } = this.options;
    if (by === undefined) return expectRows(this.input, 'The input');
    return andThen(fieldsOf(this.input), (fields) => {
      this.others = new Fields(new Map([...fields].filter(([name]) => name !== by)));
      this.basis = this.run.ledger?.stampOf([this.others]);
      return expectRows(fields.get(by), `The input '${by}'`);
    });
  }

  private split(rows: Rows): void {
    const known = (this.past?.children ?? []).map((past) => ({ past, number: Number(lastName(past.path)) }));
    const earlier = new Map<number, Rows>();
    for (const { past, number } of known) {
      const span =
        past.detail.basis === this.basis ? this.run.ledger?.valueOf(past.detail.span ?? undefined) : undefined;
      if (span) earlier.set(number, rowsOf(span) as Rows);
    }
    const nextNumber = known.reduce((next, { number }) => Math.max(next, number + 1), 0);
    this.with(align(rows, earlier), (pieces) => {
      this.plan = planUnits(pieces, { earlier, nextNumber, ...this.cutting });
      const kept = new Set(this.plan.units.map((unit) => unit.number));
      for (const { past, number } of known) if (past.detail.span && !kept.has(number)) this.retire(number);
      this.turns = this.turnsFor(this.plan.units.length);
      this.progress.total = rows.count;
      this.note({ progress: { ...this.progress } }, 'input.split');
      this.proceed();
    });
  }

  /** An earlier unit whose rows, or other inputs, are gone. */
  private retire(number: number): void {
    const unit = { number, rows: new Rows(), isNew: false, wanted: [], wantedCount: 0 };
    const actor = this.spawnUnit(this.placeOf(unit), unit);
    this.run.ledger?.abandonInside(actor.path);
    actor.stop('abandoned', { span: null });
  }

  private placeOf({ number, rows, isNew }: Unit): Omit<Place, 'kind'> {
    const detail = isNew ? { span: this.run.ledger?.refOf(rows), basis: this.basis } : undefined;
    const inherited = { options: this.options, endsAt: this.endsAt, detail };
    const { run, node, frame } = this;
    return { run, node, frame, supervisor: this, scope: undefined, path: `${this.path}/${number}`, inherited };
  }

  private proceed(): void {
    if (this.state !== 'running') return;
    while (this.holdingTurn.size < this.turns) {
      const waiter = this.awaitingTurn.shift();
      const unit = this.plan.units[this.started];
      if (waiter) {
        if (!this.live.has(waiter.child)) continue;
        this.holdingTurn.add(waiter.child);
        waiter.resume();
      } else if (unit && this.mayWaitForMore()) this.startUnit(unit);
      else break;
    }
    if (this.live.size > 0) return;
    this.note({}, 'units.settled');
    this.merge();
  }

  private mayWaitForMore(): boolean {
    const { live, holdingTurn } = this;
    if (live.size === holdingTurn.size) return true;
    let rows = 0;
    for (const actor of live.keys() as Iterable<A>) rows += actor.rowsInTrouble ?? 0;
    return live.size < this.turns + mostWaiting.units && rows < mostWaiting.rows;
  }

  private startUnit(unit: Unit): void {
    const actor = this.spawnUnit(this.placeOf(unit), unit);
    actor.others = this.others;
    this.started++;
    this.live.set(actor, unit);
    this.holdingTurn.add(actor);
    actor.start(unit.rows);
  }
}

/** An edited input is plain data, and is taken apart here. */
function fieldsOf(input: Value | undefined): Eventually<ReadonlyMap<string, Value>> {
  if (input instanceof Fields) return input.fields;
  return andThen(input?.load(), (data) => {
    if (typeof data !== 'object' || data === null) throw misfit('The input', input, 'It must be an object.');
    return new Map(Object.entries(data).map(([name, field]) => [name, valueOf(field)]));
  });
}
