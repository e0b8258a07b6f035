import { andThen, numbersIn, type Eventually } from '@spillway/base';
import { isInside, type ActorDetail } from '@spillway/history';
import { Fields, hasTables, noRowsFrom, rowCount, type Rows } from '@spillway/values';
import type { ErrorThrown } from '../kernel/actor.ts';
import type { Effects } from '../kernel/chart.ts';
import type { Failed, Succeeded } from '../kernel/outcome.ts';
import type { ActorSetup, Child, RowReader, RowsArrived, StopReason } from '../kernel/roles.ts';
import { stopsEarly } from '../rules/failure.ts';
import type { Piece } from './align.ts';
import { fanOutChart } from './chart.ts';
import { firstPlan, wholeInputDetail } from './earlier-work.ts';
import { EarlyInput, type EarlyReader, type InputCompleted, type InputReplaced } from './early-input.ts';
import { failureOfFirstRows, FirstRows, type EndedRows, type FirstRowsFailed } from './first-rows.ts';
import { inOrder, rowsIn, separate, type Preparer, type Separated } from './inflow.ts';
import { Outflow, type RowProducer } from './outflow.ts';
import type { Cursor, Plan, Unit } from './plan.ts';
import type { UnitActor } from './turns.ts';
import { UnitSupervisor, type UnitEnded } from './unit-supervisor.ts';

type InputSeparated = Separated & Readonly<{ type: 'input.separated' }>;
type Prepared = Readonly<{ type: 'rows.prepared'; plan: Plan; rows: Rows; isLast: boolean }>;
type Aligned = Readonly<{ type: 'rows.aligned'; pieces: Piece[] }>;
type Merged = Readonly<{ type: 'rows.merged'; give: Succeeded | Failed }>;
type WholeInput = InputCompleted | InputReplaced;
type FanOutEvent = InputSeparated | RowsArrived | WholeInput | Prepared | Aligned | Merged | FirstRowsFailed;

/**
 * Cuts rows into units as they arrive, and merges what those give. Partitions, maps and joins are all this.
 * `UnitSupervisor` has the actions that run the units.
 */
export abstract class FanOut<A extends UnitActor = UnitActor>
  extends UnitSupervisor<A, FanOutEvent>
  implements EarlyReader, RowProducer, Effects<typeof fanOutChart.config>
{
  /** Absent unless it was offered rows before the node that it reads had ended. */
  private early: EarlyInput | undefined;
  /** Absent unless its rows are read before it has ended. */
  private outflow: Outflow | undefined;
  /** Whether a node waits for its next rows. */
  protected hasReaders = false;
  private prepare!: Preparer;
  /** Absent unless it may yet stop on its first rows. */
  private firstRows: FirstRows | undefined;

  constructor(setup: ActorSetup) {
    super(fanOutChart, setup);
  }

  /** Whether its result or its losses depend on which rows share a unit. */
  protected abstract get dependsOnGrouping(): boolean;
  protected abstract get rowsInCall(): number;
  /** From `cursor`, which it moves, up to a row that has not ended. */
  protected abstract endedRows(cursor: Cursor): Iterable<EndedRows>;
  abstract nextRows(): Eventually<Rows>;
  abstract merge(): void;

  get reader(): RowReader {
    return (this.early ??= new EarlyInput(this, this.options.by));
  }

  /** Not if it has an earlier result or dead letter: only its whole input tells whether that still applies. */
  get mayStartEarly(): boolean {
    return !this.log.past?.finished && this.log.past?.detail.letter === undefined;
  }

  /**
   * A finished unit keeps its rows, so a lost row that a replay brings back could not take its place among them.
   * Where that would show, it waits for its whole input once another node of the run has lost such a row.
   */
  get mayTakeEarlyRows(): boolean {
    const { journal, gapsAt } = this.run;
    const hasGapElsewhere = gapsAt && gapsAt.size > Number(gapsAt.has(this.path));
    return !(hasGapElsewhere || journal.hasOpenLettersOutside(this.path)) || !this.dependsOnGrouping;
  }

  isInputOpen(): boolean {
    return this.early?.isOpen ?? false;
  }

  mustDrainFirst(): boolean {
    return !this.mayRestartUnits && (this.turns?.size ?? 0) > 0;
  }

  failsNodeEarly(event: UnitEnded): boolean {
    return this.isInputOpen() && this.failsNode(event);
  }

  separateInput(): void {
    const separated = separate(this.input, this.options.by);
    this.expect(andThen(separated, (parts): InputSeparated => ({ type: 'input.separated', ...parts })));
  }

  takeFirstRows({ rows, others }: InputSeparated): void {
    const { run } = this;
    this.record(this.inputDetail(this.isInputOpen() ? undefined : rows.count));
    this.others = others;
    this.basis = others && run.journal.stampOf([others]);
    if (this.turns) this.plan = this.plan.again();
    else {
      this.plan = firstPlan(this.log.past, run.journal, this.basis, (number) => this.retire(number));
      this.turns = this.newTurns();
      this.hasReaders = this.setup.supervisor.readerOf?.(this) === 'node';
    }
    this.firstRows = this.mayStopEarly ? new FirstRows(this.plan) : undefined;
    this.prepare = this.isInputOpen() ? inOrder(this.newPreparer()) : this.newPreparer();
    this.prepareRows(rows);
  }

  takeRows({ rows }: RowsArrived): void {
    this.prepareRows(rows);
  }

  takeWholeInput({ input }: WholeInput): void {
    this.input = input;
    const rows = rowsIn(input, this.options.by);
    // Otherwise it fails on its input, and forgets the first rows as if the node before it had failed.
    if (rows) this.log.note(this.inputDetail(rows.count));
  }

  takeLastRows({ rest }: InputCompleted): void {
    // A replay must know that the partitions from here on may lack a row, so that is stored before they are.
    if (this.wholeOnly && !this.mayTakeEarlyRows) this.record();
    this.prepareRows(rest);
  }

  startAfresh({ input }: WholeInput): void {
    this.start(input);
  }

  /** The unit that failed is started again, if its rows are still there. */
  forgetFailure({ failure }: InputReplaced): void {
    if (failure?.type === 'failed' && this.mayRestartUnits)
      this.run.journal.close(numbersIn(failure.letters), 'abandoned');
  }

  /** It offers no more, since its readers may have had rows that it no longer has. */
  startOver(): void {
    this.hasReaders = false;
    this.outflow ??= new Outflow(this);
    this.stopOffering();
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

  override startUnits(): void {
    const { firstRows } = this;
    const failed = firstRows?.judge(this.endedRows(firstRows.cursor), this.rowsInCall);
    if (failed) return this.handle(failed);
    if (firstRows?.hasPassed) this.firstRows = undefined;
    super.startUnits();
  }

  override takeOutcome(event: UnitEnded): void {
    super.takeOutcome(event);
    // A capture inside it does not fail the run unless the node before succeeds.
    const isEarly = this.isInputOpen() || this.state === 'draining';
    if (isEarly && isInside(this.run.doomedAt ?? '', event.child.path)) this.run.doomedAt = undefined;
  }

  offerSoon(): void {
    if (!this.outflow && this.setup.supervisor.readerOf?.(this)) this.outflow = new Outflow(this);
    this.outflow?.handle({ type: 'rows.settled' });
  }

  stopOffering(): void {
    this.outflow?.handle({ type: 'producer.stopped' });
  }

  holdFailure(event: UnitEnded | ErrorThrown | FirstRowsFailed): void {
    const failure = event.type === 'unit.ended' ? (event.outcome as Failed) : event;
    this.early?.handle({ type: 'reader.failed', failure });
    if (event.type === 'unit.ended' && !this.mayRestartUnits) this.takeOutcome(event);
  }

  recordWait(): void {
    this.record({ waitingFor: 'the node before it to end, since it has failed on the first rows' });
  }

  recordDraining(): void {
    this.record({ waitingFor: 'its running partitions to end, since the node before it has given other rows' });
  }

  failAsHeld({ failure }: InputCompleted): void {
    if (failure?.type === 'failed') this.setOutcome({ ...failure, losses: [] });
    else if (failure?.type === 'firstRows.failed') this.failOnFirstRows(failure);
    else this.failWithError(failure as ErrorThrown);
  }

  failOnFirstRows(event: FirstRowsFailed): void {
    this.setOutcome(
      this.shortOf(failureOfFirstRows(event, this.here()), this.run.journal.openLettersInside(this.path)),
    );
  }

  giveRows({ give }: Merged): void {
    this.end(give);
  }

  pauseUnits(): void {
    const { turns } = this;
    if (!this.mayRestartUnits) return turns?.stopAsking();
    for (const actor of turns?.actors ?? []) this.keepStopped(turns?.unitOf(actor) as Unit, actor);
    this.stopAll('abandoned');
  }

  /** It hands on the rows after a lost one. If it is stopped before its input has ended, a replay tries that row afresh. */
  protected passLostRow(): void {
    if (this.isInputOpen() && this.run.journal.isDurable) (this.run.gapsAt ??= new Set()).add(this.path);
  }

  protected newPreparer(): Preparer {
    return (rows) => rows;
  }

  /** A unit is being stopped, and may be started again if the input turns out to have other rows. */
  protected keepStopped(_unit: Unit, _actor: A): void {}

  protected give(outcome: Eventually<Succeeded | Failed>): void {
    this.expect(andThen(outcome, (give): Merged => ({ type: 'rows.merged', give })));
  }

  /** A result with no rows still has columns. */
  protected override end(outcome: Succeeded | Failed): void {
    if (outcome.type === 'failed' || rowCount(outcome.value) !== 0) return super.end(outcome);
    const { input, options } = this;
    const rows = input instanceof Fields ? input.fields.get(options.by as string) : input;
    if (hasTables(outcome.value)) super.end(outcome);
    else super.end({ ...outcome, value: noRowsFrom(rows, options) });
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

  /** Not once it has given a result, which a replay must not take away. */
  private get mayStopEarly(): boolean {
    if (!stopsEarly<Child>(this.setup.kinds.rulesOf, this)) return false;
    const finished = this.log.past?.finished;
    return !finished || finished.failed !== undefined;
  }

  private inputDetail(rowsIn: number | undefined): ActorDetail {
    const { revision } = this.run;
    const detail = rowsIn === undefined ? {} : wholeInputDetail(this.log.past, revision, rowsIn);
    if (!this.node.handler || this.isInputOpen() === this.earlyIn.includes(revision)) return detail;
    this.earlyIn = this.isInputOpen()
      ? [...this.earlyIn, revision]
      : this.earlyIn.filter((other) => other !== revision);
    return { ...detail, earlyIn: this.earlyIn };
  }

  private prepareRows(rows: Rows): void {
    const { plan } = this;
    const isLast = !this.isInputOpen();
    this.expect(
      andThen(this.prepare(rows, isLast), (own): Prepared => ({ type: 'rows.prepared', plan, rows: own, isLast })),
    );
  }
}
