import { andThen, numbersIn, type Eventually } from '@spillway/base';
import { lastName, type Stamp } from '@spillway/history';
import { Fields, Rows, rowsOf, valueOf, type Value } from '@spillway/values';
import { Actor, type ErrorThrown } from '../kernel/actor.ts';
import type { Effects } from '../kernel/chart.ts';
import { expectRows, misfit } from '../kernel/expect-rows.ts';
import type { Failed, Outcome, Succeeded } from '../kernel/outcome.ts';
import type { ActorSetup, Child, InputEnded, RowReader, RowsArrived, StopReason, Supervisor } from '../kernel/roles.ts';
import { beginsWith } from '../kernel/row-queue.ts';
import { Permits } from '../run/permits.ts';
import type { Piece } from './align.ts';
import { fanOutChart } from './chart.ts';
import { Plan, unitOf, type Unit, type UnitSize } from './plan.ts';
import { Turns, type UnitActor } from './turns.ts';

/** Turns the next rows of the input into those that the units work on. It is called once at a time. */
export type Preparer = (rows: Rows, isLast: boolean) => Eventually<Rows>;

/** How many lanes a new unit asks for, and its size for the lanes that it gets. */
export interface NextUnit {
  readonly least: number;
  readonly most: number;
  size(lanes: number): UnitSize;
}

type Separated = Readonly<{ type: 'input.separated'; rows: Rows }>;
type Prepared = Readonly<{ type: 'rows.prepared'; plan: Plan; rows: Rows; isLast: boolean }>;
type Aligned = Readonly<{ type: 'rows.aligned'; pieces: Piece[] }>;
type UnitMoved = Readonly<{ type: 'unit.advanced' | 'unit.rested' | 'unit.woke'; child: Child }>;
export type UnitEnded = Readonly<{ type: 'unit.ended'; child: Child; outcome: Succeeded | Failed }>;
type Merged = Readonly<{ type: 'rows.merged'; give: Succeeded | Failed }>;
type Notice = Readonly<{ type: 'permits.freed' | 'offer.due' | 'units.settled' }>;
type FanOutEvent = Separated | RowsArrived | InputEnded | Prepared | Aligned | UnitMoved | UnitEnded | Merged | Notice;

const never: readonly number[] = [];

/** Cuts rows into units, runs a few at a time, and merges what they give. Partitions, maps and joins are all this. */
export abstract class FanOut<A extends UnitActor = UnitActor>
  extends Actor<FanOutEvent>
  implements Supervisor, RowReader, Effects<typeof fanOutChart.config>
{
  protected plan!: Plan;
  protected turns: Turns<A> | undefined;
  /** Whether a node reads its rows before it has ended. */
  protected hasReaders = false;
  /** While its input is open: the rows so far. */
  private given: Rows[] | undefined;
  private rowsTaken = 0;
  private earlyIn: readonly number[];
  private others: Value | undefined;
  private basis: Stamp | undefined;
  private prepare!: Preparer;
  private prepared: Eventually<unknown>;
  private progress = { done: 0, lost: 0 };
  private isOfferDue = false;
  private held: UnitEnded | ErrorThrown | undefined;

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
  /** Keeps what the unit gave. Returns how many of its rows were lost. */
  protected abstract keep(unit: Unit, outcome: Succeeded | Failed, actor: A): number;
  /** The rows of its result that have become final since it was last asked, as far as they are in order. */
  protected abstract nextRows(): Eventually<Rows>;
  abstract merge(): void;

  get reader(): RowReader {
    return this;
  }

  /** A result or a letter from before can be judged only by the whole input. */
  get mayStartEarly(): boolean {
    return !this.log.past?.finished && this.log.past?.detail.letter === undefined;
  }

  startEarly(input: Value): void {
    this.given = [];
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
    return this.given !== undefined;
  }

  hasOtherRows({ input }: InputEnded): boolean {
    const rows = this.rowsIn(input);
    return !rows || !beginsWith(rows, Rows.concat(this.given ?? []));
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
    this.expect(andThen(this.separate(), (rows): Separated => ({ type: 'input.separated', rows })));
  }

  takeFirstRows({ rows }: Separated): void {
    const { concurrency } = this.options;
    this.recordInput(this.given ? undefined : rows.count);
    this.hasReaders = this.turns === undefined && (this.setup.supervisor.wantsRowsOf?.(this) ?? false);
    this.plan = this.turns ? this.nextPlan() : this.firstPlan();
    this.turns ??= new Turns(concurrency ? this.run.permitsOf(this.node) : new Permits(), this.concurrency, this);
    this.prepare = this.newPreparer();
    this.given?.push(rows);
    this.prepareRows(rows);
  }

  takeRows({ rows }: RowsArrived): void {
    this.given?.push(rows);
    this.prepareRows(rows);
  }

  takeWholeInput({ input }: InputEnded): void {
    [this.input, this.given] = [input, undefined];
    this.recordInput(this.rowsIn(input)?.count);
  }

  takeLastRows(): void {
    const rows = this.rowsIn(this.input as Value) as Rows;
    this.prepareRows(rows.slice(this.rowsTaken, rows.count));
  }

  startAfresh({ input }: InputEnded): void {
    this.given = undefined;
    this.start(input);
  }

  startOver(event: InputEnded): void {
    // The unit that failed is started again, if its rows are still there.
    const failed = this.held?.type === 'unit.ended' ? this.held.outcome : undefined;
    if (failed?.type === 'failed') this.run.journal.close(numbersIn(failed.letters), 'abandoned');
    this.takeWholeInput(event);
    [this.prepared, this.rowsTaken, this.progress] = [undefined, 0, { done: 0, lost: 0 }];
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
    while (this.startOne(turns));
    if (this.plan.isDone && turns.size === 0) this.handle({ type: 'units.settled' });
  }

  takeSpareLanes({ child }: UnitMoved): void {
    const actor = child as A;
    if (!actor.lanes || !actor.rowsLeft || actor.rowsLeft >= actor.lanes) return;
    actor.lanes = actor.rowsLeft;
    this.turns?.keep(actor, actor.lanes);
  }

  takeTurnBack({ child }: UnitMoved | UnitEnded): void {
    this.turns?.rest(child as A);
  }

  queueForTurn({ child }: UnitMoved): void {
    this.turns?.wake(child as A);
  }

  takeOutcome({ child, outcome }: UnitEnded): void {
    const unit = this.turns?.unitOf(child) as Unit;
    this.turns?.remove(child as A);
    this.progress.lost += this.keep(unit, outcome, child as A);
    this.progress.done += unit.wantedCount;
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
    this.clock.soon(() => this.send({ type: 'offer.due' }));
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
  }

  recordWait(): void {
    this.record({ waitingFor: 'the node before it to end, since it has failed on the first rows' });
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

  stopUnits(): void {
    this.stopAll('abandoned');
  }

  protected get concurrency(): number {
    return this.options.concurrency ?? this.defaultConcurrency;
  }

  protected newPreparer(): Preparer {
    return (rows) => rows;
  }

  /** How many lanes a unit that is already cut needs. */
  protected lanesFor(_rows: number): number {
    return 1;
  }

  protected nextUnit(): NextUnit {
    const size = this.sizeFor(this.plan.backlog);
    const lanes = this.lanesFor(Math.min(size.rows, this.plan.uncut));
    return { least: lanes, most: lanes, size: () => size };
  }

  /** How many rows of a unit that has ended in this revision were lost. Undefined if it must be started. */
  protected lostOfEnded(_unit: Unit): number | undefined {
    return undefined;
  }

  /** A unit is being stopped, and may be started again if the input turns out to have other rows. */
  protected keepStopped(_unit: Unit, _actor: A): void {}

  protected give(outcome: Eventually<Succeeded | Failed>): void {
    this.expect(andThen(outcome, (give): Merged => ({ type: 'rows.merged', give })));
  }

  protected override stopChildren(reason: StopReason): void {
    this.stopAll(reason);
    // Had it waited for its whole input, it would not have failed on any row. A replay tries those afresh.
    const forgets = !this.outcome && this.node.handler && this.earlyIn.includes(this.run.revision);
    if (forgets) this.run.journal.abandonInside(this.path);
  }

  private stopAll(reason: StopReason): void {
    const { turns } = this;
    turns?.stopAsking();
    for (const actor of turns?.actors ?? []) {
      if (this.given) this.keepStopped(turns?.unitOf(actor) as Unit, actor);
      actor.stop(reason);
      turns?.remove(actor);
    }
  }

  private rowsIn(input: Value): Rows | undefined {
    const { by } = this.options;
    return rowsOf(by === undefined ? input : ((input as Fields).fields.get(by) as Value));
  }

  private separate(): Eventually<Rows> {
    const { by } = this.options;
    if (by === undefined) return expectRows(this.input, 'The input');
    return andThen(fieldsOf(this.input), (fields) => {
      this.others = new Fields(new Map([...fields].filter(([name]) => name !== by)));
      this.basis = this.run.journal.stampOf([this.others]);
      return expectRows(fields.get(by), `The input '${by}'`);
    });
  }

  private recordInput(rowsIn: number | undefined): void {
    const { revision } = this.run;
    if (this.isInputOpen() === this.earlyIn.includes(revision)) return this.record({ rowsIn });
    this.earlyIn = this.given ? [...this.earlyIn, revision] : this.earlyIn.filter((other) => other !== revision);
    this.record({ rowsIn, earlyIn: this.earlyIn });
  }

  private prepareRows(rows: Rows): void {
    const { plan, prepare } = this;
    const isLast = !this.given;
    const prepared = (this.prepared = andThen(this.prepared, () => prepare(rows, isLast)));
    this.rowsTaken += rows.count;
    this.expect(andThen(prepared, (own): Prepared => ({ type: 'rows.prepared', plan, rows: own, isLast })));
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
    return new Plan(earlier, nextNumber);
  }

  private nextPlan(): Plan {
    const { units, earlier, nextNumber } = this.plan;
    return new Plan(new Map([...units.map(({ number, rows }) => [number, rows] as const), ...earlier]), nextNumber);
  }

  /** An earlier unit whose rows, or other inputs, are gone. */
  private retire(number: number): void {
    const actor = this.spawn(unitOf(number, new Rows(), false));
    this.run.journal.abandonInside(actor.path);
    actor.stop('abandoned', { span: null });
  }

  private spawn(unit: Unit): A {
    const { run, node, frame, options, endsAt, others, earlyIn, setup } = this;
    const detail = unit.isNew ? { span: run.journal.refOf(unit.rows), basis: this.basis } : undefined;
    const forgetsFailuresOf = node.handler && earlyIn.length > 0 ? earlyIn.filter((at) => at < run.revision) : never;
    const inherited = { options, endsAt, detail, others, forgetsFailuresOf };
    const path = `${this.path}/${unit.number}`;
    const { kinds, owner } = setup;
    return this.spawnUnit(
      { run, kinds, supervisor: this, owner, path, node, scope: undefined, frame, inherited },
      unit,
    );
  }

  /** Gives a turn to a unit whose retry is due, or else to the next unit. Returns whether it did. */
  private startOne(turns: Turns<A>): boolean {
    const { plan } = this;
    const woken = turns.nextWoken;
    const ready = plan.ready.first;
    const lost = ready && this.lostOfEnded(ready);
    if (ready && lost !== undefined) {
      this.progress = { done: this.progress.done + ready.wantedCount, lost: this.progress.lost + lost };
      return plan.ready.shift() !== undefined;
    }
    const next = woken || ready || plan.uncut === 0 ? undefined : this.nextUnit();
    const isShort = next?.size(next.most).isExact && !plan.hasAllRows && plan.uncut < next.size(next.most).rows;
    if (!woken && (!(ready ?? next) || isShort || !turns.mayStartMore)) {
      turns.stopAsking();
      return false;
    }
    const most = next?.most ?? this.lanesFor(woken ? (woken.rowsLeft ?? 1) : (ready as Unit).wantedCount);
    const permits = turns.take(next?.least ?? most, most);
    // Past the deadline a unit ends without a call, so it need not wait for the other instances of its node.
    if (permits === 0 && (woken || turns.size > 0 || this.now < this.endsAt)) return false;
    const lanes = Math.max(1, permits);
    if (woken) {
      woken.lanes &&= lanes;
      turns.resume(permits);
      return true;
    }
    const unit = next ? plan.cut(next.size(lanes)) : (plan.ready.shift() as Unit);
    const actor = this.spawn(unit);
    actor.lanes &&= Math.min(lanes, unit.wantedCount);
    turns.add(actor, unit, permits);
    turns.keep(actor, actor.lanes ?? 1);
    actor.start(unit.rows);
    return true;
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
