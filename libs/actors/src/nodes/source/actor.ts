import { andThen } from '@spillway/base';
import { noRowsFrom, Rows, rowsOf, type Value } from '@spillway/values';
import type { Reported } from '../../attempts/flight.ts';
import type { Effects } from '../../kernel/chart.ts';
import type { ActorSetup } from '../../kernel/roles.ts';
import { StepActor } from '../step/actor.ts';
import { sourceChart } from './chart.ts';
import { YieldedRows, type Matched } from './yielded-rows.ts';

type RowsMatched = Matched & Readonly<{ type: 'rows.matched' }>;
type RowsEnded = Readonly<{ type: 'rows.ended'; rows: Rows }>;

/** Stores the rows that its handler yields. Its result is those of the attempt that got to the end. */
export class SourceActor extends StepActor<RowsMatched | RowsEnded> implements Effects<typeof sourceChart.config> {
  private known: YieldedRows | undefined;
  /** A table with no rows tells only its columns. */
  private lastYielded: Value | undefined;

  constructor(setup: ActorSetup) {
    super(setup, sourceChart);
  }

  override sendAttempt(): void {
    this.yielded.startAgain();
    super.sendAttempt();
  }

  caughtUp(): Promise<void> | undefined {
    return this.known?.caughtUp();
  }

  matchRows({ report }: Reported<'yielded'>): void {
    this.lastYielded = report.value;
    const matched = this.yielded.add(rowsOf(report.value) as Rows);
    this.expect(andThen(matched, (rows): RowsMatched => ({ type: 'rows.matched', ...rows })));
  }

  recordRows({ fresh, from }: RowsMatched): void {
    if (fresh.count === 0) return;
    this.record({
      commits: [{ rows: [from, from + fresh.count], fate: 'done', output: this.run.journal.refOf(fresh) }],
    });
  }

  offerRows({ unread }: RowsMatched): void {
    const { supervisor } = this.setup;
    if (unread.count > 0 && supervisor.readerOf?.(this)) supervisor.offer?.(this, unread);
  }

  override takeResult(): void {
    this.expect(andThen(this.yielded.all(), (rows): RowsEnded => ({ type: 'rows.ended', rows })));
  }

  giveRows({ rows }: RowsEnded): void {
    this.succeed(rows.count > 0 ? rows : noRowsFrom(this.lastYielded, this.options));
  }

  private get yielded(): YieldedRows {
    return (this.known ??= new YieldedRows(this.recordedRows()));
  }

  /** What it yielded under earlier workers and in earlier revisions. Later rows replace earlier ones from their place on. */
  private recordedRows(): Rows {
    let rows = new Rows();
    for (const commit of this.log.past?.commits ?? []) {
      const [start = 0] = commit.rows;
      if (start > rows.count) continue;
      if (start < rows.count) rows = rows.slice(0, start);
      rows.append(rowsOf(this.run.journal.valueOf(commit.output) as Value) as Rows);
    }
    return rows;
  }
}
