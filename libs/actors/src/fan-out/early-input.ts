import { Rows, type Value } from '@spillway/values';
import type { ErrorThrown } from '../kernel/actor.ts';
import { Chart, type Effects } from '../kernel/chart.ts';
import { Machine } from '../kernel/machine.ts';
import type { Failed } from '../kernel/outcome.ts';
import type { ActorSetup, InputEnded, RowReader, RowsArrived } from '../kernel/roles.ts';
import { beginsWith } from '../kernel/row-queue.ts';
import type { FirstRowsFailed } from './first-rows.ts';
import { rowsIn } from './inflow.ts';

/** Why a fan-out has failed on its first rows. */
export type EarlyFailure = Failed | ErrorThrown | FirstRowsFailed;

/** The whole input begins with the rows that the fan-out has had. `rest` are the others. */
export type InputCompleted = Readonly<{ type: 'input.completed'; input: Value; rest: Rows; failure?: EarlyFailure }>;
/** The node before it has started again and given other rows, or none. */
export type InputReplaced = Readonly<{ type: 'input.replaced'; input: Value; failure?: EarlyFailure }>;

type ReaderStarted = Readonly<{ type: 'reader.started'; input: Value }>;
type ReaderFailed = Readonly<{ type: 'reader.failed'; failure: EarlyFailure }>;

/** A fan-out, to its early input. */
export interface EarlyReader {
  readonly setup: ActorSetup;
  readonly mayStartEarly: boolean;
  readonly mayTakeEarlyRows: boolean;
  start(input: Value): void;
  handle(event: RowsArrived | InputCompleted | InputReplaced | ErrorThrown): void;
}

/** The input of a fan-out that has started before the node that it reads has ended. */
export const earlyInputChart = new Chart({
  id: 'earlyInput',
  initial: 'pending',
  on: {
    'reader.failed': { target: '.paused', actions: 'keepFailure' },
    'input.ended': '.whole',
  },
  states: {
    pending: { on: { 'reader.started': 'flowing' } },
    flowing: {
      entry: 'passFirstRows',
      on: { 'rows.arrived': [{ guard: 'mayPassRows', actions: 'passRows' }, { target: 'paused' }] },
    },
    /** The rows that arrive now are not passed on. They come with the whole input. */
    paused: {},
    whole: { type: 'final', entry: 'passWholeInput' },
  },
});

export class EarlyInput
  extends Machine<RowsArrived | InputEnded | ReaderStarted | ReaderFailed>
  implements RowReader, Effects<typeof earlyInputChart.config>
{
  private readonly passed: Rows[] = [];
  private failure: EarlyFailure | undefined;

  /** `by` names the rows among several inputs. */
  constructor(
    private readonly reader: EarlyReader,
    private readonly by: string | undefined,
  ) {
    super(earlyInputChart);
  }

  get isOpen(): boolean {
    return this.state === 'flowing' || this.state === 'paused';
  }

  get mayStartEarly(): boolean {
    return this.reader.mayStartEarly && this.mayPassRows();
  }

  startEarly(input: Value): void {
    this.handle({ type: 'reader.started', input });
  }

  send(event: RowsArrived | InputEnded): void {
    this.reader.setup.run.post(this, event);
  }

  passFirstRows({ input }: ReaderStarted): void {
    this.passed.push(rowsIn(input, this.by) as Rows);
    this.reader.start(input);
  }

  mayPassRows(): boolean {
    return this.reader.mayTakeEarlyRows;
  }

  passRows(event: RowsArrived): void {
    this.passed.push(event.rows);
    this.reader.handle(event);
  }

  keepFailure({ failure }: ReaderFailed): void {
    this.failure = failure;
  }

  passWholeInput({ input }: InputEnded): void {
    const { reader, failure } = this;
    const rows = rowsIn(input, this.by);
    const passed = Rows.concat(this.passed);
    if (!rows || !beginsWith(rows, passed)) return reader.handle({ type: 'input.replaced', input, failure });
    reader.handle({ type: 'input.completed', input, rest: rows.slice(passed.count, rows.count), failure });
  }

  protected override recover(error: unknown): void {
    this.reader.handle({ type: 'error.thrown', error });
  }
}
