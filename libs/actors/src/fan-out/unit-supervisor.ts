import type { Stamp } from '@spillway/history';
import { Rows, type Value } from '@spillway/values';
import { Actor } from '../kernel/actor.ts';
import type { Failed, Outcome, Succeeded } from '../kernel/outcome.ts';
import type { ActorSetup, Child, StopReason, Supervisor } from '../kernel/roles.ts';
import { Permits } from '../run/permits.ts';
import { unitOf, type Plan, type Unit, type UnitSize } from './plan.ts';
import { startNext, type NextUnit, type UnitSource } from './starter.ts';
import { Turns, type UnitActor } from './turns.ts';

type UnitMoved = Readonly<{ type: 'unit.advanced' | 'unit.rested' | 'unit.woke'; child: Child }>;
export type UnitEnded = Readonly<{ type: 'unit.ended'; child: Child; outcome: Succeeded | Failed }>;
type Notice = Readonly<{ type: 'permits.freed' | 'units.settled' }>;

const never: readonly number[] = [];

/** The half of a fan-out that starts the units of its plan, a few at a time, and keeps what they give. `E` is the other half's events. */
export abstract class UnitSupervisor<A extends UnitActor, E extends { readonly type: string }>
  extends Actor<E | UnitMoved | UnitEnded | Notice>
  implements Supervisor, UnitSource<A>
{
  plan!: Plan;
  protected turns: Turns<A> | undefined;
  /** The revisions in which it started on the first rows of its input, and has not had the rest. */
  protected earlyIn = this.log.past?.detail.earlyIn ?? never;
  /** The inputs that are not cut, and their stamp. */
  protected others: Value | undefined;
  protected basis: Stamp | undefined;
  protected progress = { done: 0, lost: 0 };

  /** The most calls or parts in flight, unless `concurrency` is set. */
  protected abstract get defaultConcurrency(): number;
  protected abstract get unitKind(): 'part' | 'chunk';
  /** Whether an earlier unit is of use only if all its rows are still there. */
  protected abstract get wholeOnly(): boolean;
  /** The size of new units when there are `count` rows in all. */
  protected abstract sizeFor(count: number): UnitSize;
  protected abstract spawnUnit(setup: ActorSetup, unit: Unit): A;
  /** Whether the node ends with this failure of a unit, without waiting for the others. */
  protected abstract endsWith(outcome: Failed): boolean;
  /** Keeps what the unit gave. */
  protected abstract keep(unit: Unit, outcome: Succeeded | Failed, actor: A): void;
  /** How many rows of a unit that has been kept were lost; undefined for any other. */
  protected abstract lostOfEnded(unit: Unit): number | undefined;

  hear(child: Child, outcome: Outcome): void {
    this.send({ type: 'unit.ended', child, outcome: outcome as Succeeded | Failed });
  }

  advanced(child: Child): void {
    this.send({ type: 'unit.advanced', child });
  }

  giveUpTurn(child: Child): void {
    this.send({ type: 'unit.rested', child });
  }

  askForTurn(child: Child): void {
    this.send({ type: 'unit.woke', child });
  }

  wake(): void {
    this.send({ type: 'permits.freed' });
  }

  isLastUnit(): boolean {
    return this.turns?.size === 1;
  }

  wasStopped({ child }: UnitEnded): boolean {
    return !this.turns?.unitOf(child);
  }

  failsNode({ outcome }: UnitEnded): boolean {
    return outcome.type === 'failed' && this.endsWith(outcome);
  }

  startUnits(): void {
    const turns = this.turns as Turns<A>;
    while (startNext(this, turns));
    if (this.plan.isDone && turns.size === 0) this.handle({ type: 'units.settled' });
  }

  takeSpareLanes({ child }: UnitMoved): void {
    this.turns?.trim(child as A);
  }

  takeTurnBack({ child }: UnitMoved): void {
    this.turns?.rest(child as A);
  }

  queueForTurn({ child }: UnitMoved): void {
    this.turns?.wake(child as A);
  }

  takeOutcome({ child, outcome }: UnitEnded): void {
    const unit = this.turns?.unitOf(child) as Unit;
    this.turns?.remove(child as A);
    this.keep(unit, outcome, child as A);
    this.countIfEnded(unit);
  }

  noteProgress(): void {
    if (!this.run.journal.isDurable) return;
    const progress = { done: this.progress.done, lost: this.progress.lost, total: this.plan.total };
    for (const { rowsSettled } of this.wholeOnly ? [] : (this.turns?.actors ?? [])) {
      progress.done += rowsSettled?.done ?? 0;
      progress.lost += rowsSettled?.lost ?? 0;
    }
    this.log.note({ progress });
  }

  failAsUnit({ outcome }: UnitEnded): void {
    this.setOutcome({ ...outcome, losses: [] });
  }

  lanesFor(_rows: number): number {
    return 1;
  }

  nextUnit(): NextUnit {
    const size = this.sizeFor(this.plan.backlog);
    const lanes = this.lanesFor(Math.min(size.rows, this.plan.uncut));
    return { least: lanes, most: lanes, size: () => size };
  }

  countIfEnded(unit: Unit): boolean {
    const lost = this.lostOfEnded(unit);
    if (lost === undefined) return false;
    this.progress.lost += lost;
    this.progress.done += unit.wantedCount;
    return true;
  }

  spawn(unit: Unit): A {
    const { run, node, frame, options, endsAt, others, forgetsFailuresOf, setup } = this;
    const detail = unit.isNew ? { span: run.journal.refOf(unit.rows), basis: this.basis } : undefined;
    const inherited = { options, endsAt, detail, others, forgetsFailuresOf };
    const path = `${this.path}/${unit.number}`;
    const { kinds, owner } = setup;
    return this.spawnUnit(
      { run, kinds, supervisor: this, owner, path, kind: this.unitKind, node, scope: undefined, frame, inherited },
      unit,
    );
  }

  /** The earlier revisions whose failures its units try afresh. */
  protected get forgetsFailuresOf(): readonly number[] {
    return this.earlyIn.length > 0 ? this.earlyIn.filter((at) => at < this.run.revision) : never;
  }

  protected get concurrency(): number {
    return this.options.concurrency ?? this.defaultConcurrency;
  }

  protected newTurns(): Turns<A> {
    return new Turns(this.options.concurrency ? this.run.permitsOf(this.node) : new Permits(), this.concurrency, this);
  }

  protected stopAll(reason: StopReason): void {
    const { turns } = this;
    turns?.stopAsking();
    for (const actor of turns?.actors ?? []) {
      actor.stop(reason);
      turns?.remove(actor);
    }
  }

  /** An earlier unit whose rows, or other inputs, are gone. */
  protected retire(number: number): void {
    const actor = this.spawn(unitOf(number, new Rows(), false));
    this.run.journal.abandonInside(actor.path);
    actor.stop('abandoned', { span: null });
  }
}
