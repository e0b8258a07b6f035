import type { Failure } from '@spillway/base';
import type { Carry } from '@spillway/history';
import { Rows, rowsOf, type Value } from '@spillway/values';
import type { Reported } from '../../attempts/flight.ts';
import type { Effects } from '../../kernel/chart.ts';
import { expectRows } from '../../kernel/expect-rows.ts';
import type { ActorSetup, InputEnded, RowReader, RowsArrived } from '../../kernel/roles.ts';
import { beginsWith, RowQueue } from '../../kernel/row-queue.ts';
import { StepActor } from '../step/actor.ts';
import { reduceChart } from './chart.ts';

/** The first attempt of a reduce that has started early. */
interface Reading {
  readonly unsent: RowQueue;
  readonly sent: Rows[];
  /** Undefined once the total is of no use, and the attempt must begin again. */
  carry: Carry | undefined;
  failure?: Failure;
}

/** Folds its rows into one value. The total is not stored, so a retry or a takeover begins with the first row. */
export class ReduceActor
  extends StepActor<RowsArrived | InputEnded | Readonly<{ type: 'reading.due' }>>
  implements RowReader, Effects<typeof reduceChart.config>
{
  private early: Reading | undefined;

  constructor(setup: ActorSetup) {
    super(setup, reduceChart);
  }

  get reader(): RowReader {
    return this;
  }

  get mayStartEarly(): boolean {
    const { run, path, options } = this;
    const { past } = this.log;
    const isFirstAttempt = !this.resumed && !past?.finished && past?.detail.attempt === undefined;
    return (
      isFirstAttempt && !run.faultsAt(path) && !run.journal.version && run.host.servesPool(options.pool ?? 'default')
    );
  }

  startEarly(rows: Value): void {
    const unsent = new RowQueue().add(rows as Rows);
    this.early = { unsent, sent: [], carry: { total: undefined, rows: 0, isLast: false } };
    this.start(undefined);
  }

  hasStartedEarly(): boolean {
    return this.early !== undefined;
  }

  isAdding(): boolean {
    return this.flight?.isOver === false;
  }

  hasWholeInput(): boolean {
    return this.input !== undefined;
  }

  hasFailedOnItsInput(): boolean {
    return this.hasWholeInput() && this.reading.failure !== undefined && this.rest() !== undefined;
  }

  hasRowsToAdd(): boolean {
    return this.reading.carry !== undefined && this.reading.unsent.count > 0;
  }

  readOn(): void {
    this.handle({ type: 'reading.due' });
  }

  keepRows({ rows }: RowsArrived): void {
    this.reading.unsent.add(rows);
  }

  keepInput({ input }: InputEnded): void {
    this.input = input;
  }

  holdFailure({ report }: Reported<'failed'>): void {
    this.reading.failure = report.failure;
    this.dropTotal();
  }

  dropTotal(): void {
    this.reading.carry = undefined;
  }

  askPolicyAboutHeldFailure(): void {
    this.judge(this.reading.failure as Failure);
  }

  sendRows(): void {
    const { unsent, sent, carry } = this.reading;
    const rows = unsent.take();
    sent.push(rows);
    this.dispatch(rows, {}, undefined, carry);
  }

  sendRest(): void {
    const [{ carry }, rest] = [this.reading, this.rest()];
    if (!carry || !rest) return this.sendAttempt();
    this.dispatch(rest, this.attemptDetail(), undefined, { ...carry, isLast: true });
  }

  protected override argument(): Value {
    return expectRows(this.input, 'The input');
  }

  private get reading(): Reading {
    return this.early as Reading;
  }

  /** The rows of the whole input after those that were sent. Undefined if it does not begin with those. */
  private rest(): Rows | undefined {
    const [rows, sent] = [rowsOf(this.input as Value), Rows.concat(this.reading.sent)];
    return rows && beginsWith(rows, sent) ? rows.slice(sent.count, rows.count) : undefined;
  }
}
