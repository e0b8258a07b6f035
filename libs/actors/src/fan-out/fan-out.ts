import { andThen, numbersIn, type Eventually } from '@spillway/base';
import { isInside, lastName, type ActorDetail, type Stamp } from '@spillway/history';
import { Rows, rowsOf, type Value } from '@spillway/values';
import { Actor, type ErrorThrown } from '../kernel/actor.ts';
import type { Effects } from '../kernel/chart.ts';
import type { Failed, Outcome, Succeeded } from '../kernel/outcome.ts';
import type { ActorSetup, Child, InputEnded, RowReader, RowsArrived, StopReason, Supervisor } from '../kernel/roles.ts';
import { Permits } from '../run/permits.ts';
import type { Piece } from './align.ts';
import { fanOutChart } from './chart.ts';
import { Inflow, rowsIn, separate, type Preparer, type Separated } from './inflow.ts';
import { Plan, unitOf, type Unit, type UnitSize } from './plan.ts';
import { startNext, type NextUnit, type UnitSource } from './starter.ts';
import { Turns, type UnitActor } from './turns.ts';

type InputSeparated = Separated & Readonly<{ type: 'input.separated' }>;
type Prepared = Readonly<{ type: 'rows.prepared'; plan: Plan; rows: Rows; isLast: boolean }>;
type Aligned = Readonly<{ type: 'rows.aligned'; pieces: Piece[] }>;
type UnitMoved = Readonly<{ type: 'unit.advanced' | 'unit.rested' | 'unit.woke'; child: Child }>;
type UnitEnded = Readonly<{ type: 'unit.ended'; child: Child; outcome: Succeeded | Failed }>;
type Merged = Readonly<{ type: 'rows.merged'; give: Succeeded | Failed }>;
type Notice = Readonly<{ type: 'permits.freed' | 'offer.due' | 'units.settled' }>;
type FanOutEvent =
  InputSeparated | RowsArrived | InputEnded | Prepared | Aligned | UnitMoved | UnitEnded | Merged | Notice;

const never: readonly number[] = [];

/** Cuts rows into units, runs a few at a time, and merges what they give. Partitions, maps and joins are all this. */
export abstract class FanOut<A extends UnitActor = UnitActor>
  extends Actor<FanOutEvent>
  implements Supervisor, RowReader, UnitSource<A>, Effects<typeof fanOutChart.config>
{
  plan!: Plan;
  protected turns: Turns<A> | undefined;
  /** Whether a node reads its rows before it has ended. */
  protected hasReaders = false;
  private inputIs: 'open' | 'whole' = 'whole';
  private inflow!: Inflow;
  private earlyIn: readonly number[];
  private others: Value | undefined;
  private basis: Stamp | undefined;
  private progress = { done: 0, lost: 0 };
  private isOfferDue = false;
  private held: UnitEnded | ErrorThrown | undefined;
  private heldInput: InputEnded | undefined;

  constructor(setup: ActorSetup) {
    super(fanOutChart, setup);
    this.earlyIn = this.log.past?.detail.earlyIn ?? never;
  }

  /** The most calls or parts in flight, unless `concurrency` is set. */
  protected abstract get defaultConcurrency(): number;
  /** Whether an earlier unit is of use only if all its rows are still there. */
  protected abstract get wholeOnly(): boolean;
  /** The size of new units when there are `count` rows in all. */
  protected abstract sizeFor(count: number): UnitSize;
  protected abstract spawnUnit(setup: Omit<ActorSetup, 'kind'>, unit: Unit): A;
  /** Whether the node ends with this failure of a unit, without waiting for the others. */
  protected abstract endsWith(outcome: Failed): boolean;
  /** Keeps what the unit gave. */
  protected abstract keep(unit: Unit, outcome: Succeeded | Failed, actor: A): void;
  /** How many rows of a unit that has been kept were lost; undefined for any other. */
  protected abstract lostOfEnded(unit: Unit): number | undefined;
  /** The rows of its result that have become final since it was last asked, as far as they are in order. */
  protected abstract nextRows(): Eventually<Rows>;
  abstract merge(): void;

  get reader(): RowReader {
    return this;
  }

  /** Not if it has an earlier result or dead letter: only its whole input tells whether that still applies. */
  get mayStartEarly(): boolean {
    return !this.log.past?.finished && this.log.past?.detail.letter === undefined;
  }

  startEarly(input: Value): void {
    this.inputIs = 'open';
    this.start(input);
  }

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

  isInputOpen(): boolean {
    return this.inputIs === 'open';
  }

  hasOtherRows({ input }: InputEnded): boolean {
    return this.inflow.restOf(input) === undefined;
  }

  mustDrainFirst(event: InputEnded): boolean {
    return !this.mayRestartUnits && (this.turns?.size ?? 0) > 0 && this.hasOtherRows(event);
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

  failsNodeEarly(event: UnitEnded): boolean {
    return this.isInputOpen() && this.failsNode(event);
  }

  separateInput(): void {
    const separated = separate(this.input, this.options.by);
    this.expect(andThen(separated, (parts): InputSeparated => ({ type: 'input.separated', ...parts })));
  }

  takeFirstRows({ rows, others }: InputSeparated): void {
    const { run, node, options } = this;
    this.record(this.inputDetail(this.isInputOpen() ? undefined : rows.count));
    this.others = others;
    this.basis = others && run.journal.stampOf([others]);
    // After starting over it offers no more, since its readers may have had rows that it no longer has.
    this.hasReaders = !this.turns && (this.setup.supervisor.wantsRowsOf?.(this) ?? false);
    this.plan = this.turns ? this.plan.again() : this.firstPlan();
    this.turns ??= new Turns(options.concurrency ? run.permitsOf(node) : new Permits(), this.concurrency, this);
    this.inflow = new Inflow(options.by, this.newPreparer());
    this.prepareRows(rows);
  }

  takeRows({ rows }: RowsArrived): void {
    this.prepareRows(rows);
  }

  takeWholeInput({ input }: InputEnded): void {
    [this.input, this.inputIs] = [input, 'whole'];
    const rows = rowsIn(input, this.options.by);
    // Otherwise it fails on its input, and forgets the first rows as if the node before it had failed.
    if (rows) this.log.note(this.inputDetail(rows.count));
  }

  takeLastRows({ input }: InputEnded): void {
    this.prepareRows(this.inflow.restOf(input) as Rows);
  }

  startAfresh({ input }: InputEnded): void {
    this.inputIs = 'whole';
    this.start(input);
  }

  holdInput(event: InputEnded): void {
    this.heldInput = event;
  }

  startOver(): void {
    // The unit that failed is started again, if its rows are still there.
    const failed = this.held?.type === 'unit.ended' ? this.held.outcome : undefined;
    if (failed?.type === 'failed' && this.mayRestartUnits)
      this.run.journal.close(numbersIn(failed.letters), 'abandoned');
    this.takeWholeInput(this.heldInput as InputEnded);
    this.progress = { done: 0, lost: 0 };
    this.separateInput();
  }

  addToPlan({ plan, rows, isLast }: Prepared): void {
    if (plan !== this.plan) return;
    const pieces = plan.add(rows, isLast);
    if (pieces) this.expect(andThen(pieces, (aligned): Aligned => ({ type: 'rows.aligned', pieces: aligned })));
    this.noteProgress();
  }

  planRest({ pieces }: Aligned): void {
    for (const number of this.plan.planRest(pieces, this.wholeOnly, (count) => this.sizeFor(count)))
      this.retire(number);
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
    // A capture inside it does not fail the run unless the node before succeeds.
    if (this.isInputOpen() && isInside(this.run.doomedAt ?? '', child.path)) this.run.doomedAt = undefined;
  }

  noteProgress(): void {
    if (!this.run.journal.isDurable) return;
    const progress = { ...this.progress, total: this.plan.total };
    for (const { rowsSettled } of this.wholeOnly ? [] : (this.turns?.actors ?? [])) {
      progress.done += rowsSettled?.done ?? 0;
      progress.lost += rowsSettled?.lost ?? 0;
    }
    this.log.note({ progress });
  }

  /** After this turn of the event loop, so that a quick node ends first, and its readers get their input whole. */
  offerSoon(): void {
    if (!this.hasReaders || this.isOfferDue) return;
    this.isOfferDue = true;
    this.run.awaiting++;
    this.clock.soon(() => {
      this.run.awaiting--;
      this.send({ type: 'offer.due' });
    });
  }

  offerRows(): void {
    this.isOfferDue = false;
    if (!this.hasReaders) return;
    const { plan } = this;
    const offer = (rows: Rows): void => {
      if (rows.count > 0 && plan === this.plan && !this.hasEnded) this.setup.supervisor.offer?.(this, rows);
    };
    // If reading fails, `merge` meets the same failure.
    void Promise.resolve(andThen(this.nextRows(), offer)).catch(() => undefined);
  }

  holdFailure(event: UnitEnded | ErrorThrown): void {
    this.held = event;
    if (event.type === 'unit.ended' && !this.mayRestartUnits) this.takeOutcome(event);
  }

  recordWait(): void {
    this.record({ waitingFor: 'the node before it to end, since it has failed on the first rows' });
  }

  recordDraining(): void {
    this.record({ waitingFor: 'its running partitions to end, since the node before it has given other rows' });
  }

  failAsHeld(): void {
    const held = this.held as UnitEnded | ErrorThrown;
    if (held.type === 'unit.ended') this.failAsUnit(held);
    else this.failWithError(held);
  }

  failAsUnit({ outcome }: UnitEnded): void {
    this.setOutcome({ ...outcome, losses: [] });
  }

  giveRows({ give }: Merged): void {
    this.end(give);
  }

  pauseUnits(): void {
    if (this.mayRestartUnits) this.stopAll('abandoned');
    else this.turns?.stopAsking();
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
    const { run, node, frame, options, endsAt, others, earlyIn, setup } = this;
    const detail = unit.isNew ? { span: run.journal.refOf(unit.rows), basis: this.basis } : undefined;
    const forgetsFailuresOf = earlyIn.length > 0 ? earlyIn.filter((at) => at < run.revision) : never;
    const inherited = { options, endsAt, detail, others, forgetsFailuresOf };
    const path = `${this.path}/${unit.number}`;
    const { kinds, owner } = setup;
    return this.spawnUnit(
      { run, kinds, supervisor: this, owner, path, node, scope: undefined, frame, inherited },
      unit,
    );
  }

  protected get concurrency(): number {
    return this.options.concurrency ?? this.defaultConcurrency;
  }

  protected newPreparer(): Preparer {
    return (rows) => rows;
  }

  /** A unit is being stopped, and may be started again if the input turns out to have other rows. */
  protected keepStopped(_unit: Unit, _actor: A): void {}

  protected give(outcome: Eventually<Succeeded | Failed>): void {
    this.expect(andThen(outcome, (give): Merged => ({ type: 'rows.merged', give })));
  }

  protected override stopChildren(reason: StopReason): void {
    this.stopAll(reason);
    // Had it waited for its whole input, it would not have failed on any row. A replay tries those afresh.
    if (this.earlyIn.includes(this.run.revision)) this.run.journal.abandonInside(this.path);
  }

  /** A part that runs a pipeline would not know what its nodes had done on this worker, and would do that again. */
  private get mayRestartUnits(): boolean {
    return this.node.handler !== undefined;
  }

  private stopAll(reason: StopReason): void {
    const { turns } = this;
    turns?.stopAsking();
    for (const actor of turns?.actors ?? []) {
      if (this.isInputOpen()) this.keepStopped(turns?.unitOf(actor) as Unit, actor);
      actor.stop(reason);
      turns?.remove(actor);
    }
  }

  private inputDetail(rowsIn: number | undefined): ActorDetail {
    const { revision } = this.run;
    if (!this.node.handler || this.isInputOpen() === this.earlyIn.includes(revision)) return { rowsIn };
    this.earlyIn = this.isInputOpen()
      ? [...this.earlyIn, revision]
      : this.earlyIn.filter((other) => other !== revision);
    return { rowsIn, earlyIn: this.earlyIn };
  }

  private prepareRows(rows: Rows): void {
    const { plan } = this;
    const isLast = this.inputIs === 'whole';
    this.expect(
      andThen(this.inflow.add(rows, isLast), (own): Prepared => ({ type: 'rows.prepared', plan, rows: own, isLast })),
    );
  }

  /** With the units that earlier workers and revisions left. */
  private firstPlan(): Plan {
    const earlier = new Map<number, Rows>();
    let nextNumber = 0;
    for (const { path, detail } of this.log.past?.children ?? []) {
      const number = Number(lastName(path));
      nextNumber = Math.max(nextNumber, number + 1);
      if (!detail.span) continue;
      if (detail.basis !== this.basis) this.retire(number);
      else earlier.set(number, rowsOf(this.run.journal.valueOf(detail.span) as Value) as Rows);
    }
    return new Plan(earlier, nextNumber, this.run.revision === 1 || earlier.size === 0);
  }

  /** An earlier unit whose rows, or other inputs, are gone. */
  private retire(number: number): void {
    const actor = this.spawn(unitOf(number, new Rows(), false));
    this.run.journal.abandonInside(actor.path);
    actor.stop('abandoned', { span: null });
  }
}
