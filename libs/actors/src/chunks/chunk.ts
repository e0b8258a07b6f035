import { andThen, countIn, isFatal, joinRanges, numbersIn, rangesOf, type Failure, type Ranges } from '@spillway/base';
import type { FailedCall, FailedRow, RowFate } from '@spillway/history';
import { Datum, groupsIn, inPlaceOf, Rows, withField, type Groups, type Value } from '@spillway/values';
import { Attempting } from '../attempts/attempting.ts';
import type { Reported } from '../attempts/flight.ts';
import type { Unit } from '../fan-out/plan.ts';
import type { Effects } from '../kernel/chart.ts';
import { noLosses } from '../kernel/outcome.ts';
import type { ActorSetup } from '../kernel/roles.ts';
import { Backlog } from './backlog.ts';
import { chunkChart } from './chart.ts';
import { layoutOf, recordedCommit, restoredCommit, type Commit, type Segment } from './layout.ts';
import { mayBeDueToRow } from './row-causes.ts';
import { withoutRowsGone } from './rows-gone.ts';
import type { Pace } from './sizing.ts';

/** How long an executor has, after the node's deadline, to report the rows that it finished in time. */
const lastReportMs = 250;

const fates = { retry: 'retrying', ignore: 'ignored', log: 'logged', deadLetter: 'deadLetter' } as const;

/** How the chunks of one node treat their rows. */
export interface ChunkRules {
  /** Whether one call takes many rows. */
  readonly isBatched: boolean;
  /** The column that a null goes into; without one it stands for the row. */
  readonly nullColumn: string | undefined;
  /** How long a finished row may wait to be reported. */
  reportEveryMs(): number | undefined;
  /** A task has ended, with its last rows. */
  timed(pace: Pace): void;
  /** Whether to halve a batch that has failed for good. */
  splits(failure: Failure): boolean;
  /** The fate of a row whose failure the policy raises. */
  raisedFate(failure: Failure): 'key' | 'captured' | 'raised';
}

/** Rows that one report sends to the same fate, for the same cause. */
interface Verdict {
  readonly fate: RowFate;
  readonly failure: Failure;
  readonly places: number[];
  readonly failedRows: FailedRow[];
}

type Expired = Readonly<{ type: 'rows.expired'; places: number[]; inputs: unknown[] }>;
type Raised = Readonly<{ type: 'failure.raised'; call: FailedCall }>;
type ChunkEvent = Expired | Raised | Readonly<{ type: 'backlog.read' | 'report.missed' }>;

/** Sees some rows of a map or a join through to an outcome each. Only the rows that failed are sent out again. */
export class ChunkActor extends Attempting<ChunkEvent> implements Effects<typeof chunkChart.config> {
  /** How many calls it may have in flight, which its node decides. */
  lanes = 1;
  readonly rowsSettled = { done: 0, lost: 0 };
  commits: Commit[];
  private readonly backlog: Backlog;
  /** Of the task in flight: when it began, and how many calls each lane makes. */
  private taskBeganAt = 0;
  private callsInLane = 1;

  /** `commits` are those of an actor that had the unit before, on this worker. */
  constructor(
    setup: ActorSetup,
    private readonly unit: Unit,
    private readonly chunkRules: ChunkRules,
    commits?: Commit[],
  ) {
    super(chunkChart, setup);
    const forgotten = setup.inherited?.forgetsFailuresOf;
    const recorded = this.log.past?.commits.filter(
      ({ fate, revision }) => fate === 'done' || !forgotten?.includes(revision),
    );
    this.commits = commits ?? recorded?.map((commit) => restoredCommit(setup.run.journal, commit)) ?? [];
    this.backlog = new Backlog(unit.rows, chunkRules.isBatched);
  }

  get rowsInTrouble(): number {
    return this.backlog.failedRows.size;
  }

  get rowsLeft(): number {
    return this.unit.wantedCount - this.rowsSettled.done;
  }

  /** How many of its first rows have their final outcome. */
  get settledUpTo(): number {
    return this.state === 'pending' || this.state === 'failed' ? 0 : this.backlog.firstOpen;
  }

  layout(): Segment[] {
    return layoutOf(this.commits, this.unit.rows.count);
  }

  /** A success is judged row by row instead, since other rows of it may be wanted now. */
  override hasResultToReuse(): boolean {
    const { failed, revision } = this.log.past?.finished ?? {};
    // It may have failed on a row that a source has since taken back.
    const hasFewerRows = revision === this.run.revision && this.unit.wantedCount < this.unit.rows.count;
    return failed !== undefined && !hasFewerRows && super.hasResultToReuse();
  }

  hasSucceededBefore(): boolean {
    return this.hasNoRowsLeft() && this.log.past?.state === 'succeeded';
  }

  hasNoRowsLeft(): boolean {
    return this.backlog.dueAt === undefined;
  }

  hasRowsDue(): boolean {
    const dueAt = this.backlog.dueAt as number;
    return dueAt === 0 || dueAt <= this.now;
  }

  mayStillReport(): boolean {
    return this.state === 'running' || this.flight?.heldFor !== undefined;
  }

  forgetRowsGone(): void {
    const { unit, run, chunkRules } = this;
    if (unit.wantedCount === unit.rows.count) return;
    const { commits, voidLetters } = withoutRowsGone(this.commits, unit.wanted, run.revision, chunkRules.isBatched);
    this.commits = commits;
    run.journal.close(voidLetters, 'abandoned');
  }

  readBacklog(): void {
    const { unit, backlog, commits } = this;
    const { past } = this.log;
    if (commits.length === 0) {
      backlog.add({ places: unit.wanted, attempt: 1, dueAt: 0 });
      return this.handle({ type: 'backlog.read' });
    }
    const timeOf = (date: number, writtenAt = past?.updatedAt ?? date): number => this.clock.timeOf(date, writtenAt);
    const read = backlog.resume(this.layout(), unit.wanted, this.run.journal, past?.detail.letter, timeOf);
    this.expect(
      andThen(read, (): ChunkEvent => {
        this.rowsSettled.done = unit.wantedCount - backlog.size;
        return { type: 'backlog.read' };
      }),
    );
  }

  override tryAgain(): void {
    this.backlog.recall();
    super.tryAgain();
  }

  sendDueRows(): void {
    const { backlog, lanes, endsAt } = this;
    const calls = backlog.send(this.now);
    const places = joinRanges(calls.map((call) => call.places));
    const attempts = calls.length > 1 ? calls.flatMap((call) => numbersIn(call.places).fill(call.attempt)) : undefined;
    this.attempt = calls.reduce((most, call) => Math.max(most, call.attempt), 1);
    this.callsInLane = Math.ceil(countIn(places) / lanes);
    const reportEveryMs = this.chunkRules.reportEveryMs();
    const work = { places, attempts, lanes, endsAt, reportEveryMs, k: this.options.k };
    this.dispatch(backlog.inputOf(work.places), { attempt: this.attempt, rowsIn: this.unit.rows.count }, work);
  }

  override noteStart(event: Reported<'started'>): void {
    this.taskBeganAt = this.now;
    super.noteStart(event);
  }

  waitForRetry(): void {
    this.waitUntil(this.backlog.dueAt as number);
  }

  settleRows({ report: { places, value, failed, isLast } }: Reported<'rows'>): void {
    if (places.length > 0) this.clearSuspicion();
    const rowsBefore = this.rowsLeft;
    if (!this.settle(failed, places, groupsIn(value))) return;
    if (isLast && this.rowsLeft === 0 && this.taskBeganAt > 0)
      this.chunkRules.timed({
        callMs: (this.now - this.taskBeganAt) / this.callsInLane,
        callsInLane: this.callsInLane,
      });
    if (this.rowsLeft > 0 && this.rowsLeft < rowsBefore) this.setup.supervisor.advanced?.(this);
    if (isLast) this.tryAgain();
  }

  awaitLastReport(): void {
    this.setTimer(this.now + lastReportMs, { type: 'report.missed' });
  }

  loadRowsLeft(): void {
    this.stopChildren();
    this.clearTimer();
    this.backlog.recall();
    const places = this.backlog.send(Infinity).flatMap((call) => numbersIn(call.places));
    if (places.length === 0) return this.tryAgain();
    const loaded = this.backlog.inputOf(rangesOf(places)).load();
    this.expect(andThen(loaded, (inputs): Expired => ({ type: 'rows.expired', places, inputs })));
  }

  settleAsOverdue({ places, inputs }: Expired): void {
    const failure = { ...this.overrun(), retryable: false };
    const each = places.map((place, at) => ({ places: [place], inputs: [inputs[at]], failure }));
    if (this.settle(this.chunkRules.isBatched ? [{ places, inputs, failure }] : each)) this.succeed(new Rows());
  }

  finish(): void {
    this.setOutcome({ type: 'succeeded', value: new Rows(), losses: noLosses });
  }

  failAsWhole({ report }: Reported<'failed'>): void {
    this.setFailure(report.failure);
  }

  raiseFailure({ call: { failure, inputs } }: Raised): void {
    this.setFailure(failure, noLosses, Datum.of(this.chunkRules.isBatched ? inputs : inputs[0]));
  }

  protected override get isRowByRow(): boolean {
    return !this.chunkRules.isBatched;
  }

  /** An edit is of one row or batch, which the backlog sees to. */
  protected override edited(input: Value): Value {
    return input;
  }

  /** A dead-lettered row that fails the chunk when it is replayed keeps its letter, and the chunk gets none. */
  protected override leaveLetter(failure: Failure, input?: Value): Ranges {
    const raised = this.commits.findLast((commit) => commit.fate === 'raised' && commit.failure === failure);
    return raised?.letters ? rangesOf(raised.letters) : super.leaveLetter(failure, input);
  }

  /** Records, in one entry, the rows that are done and what is decided for those that failed. Returns whether it goes on. */
  private settle(failed: readonly FailedCall[], done: Ranges = [], output?: Groups): boolean {
    const { journal, revision } = this.run;
    const commits: Commit[] = done.length > 0 ? [{ rows: done, fate: 'done', revision, output }] : [];
    this.backlog.answered(done);
    this.leaveBacklog(done, 'done');
    const verdicts = new Map<string, Verdict>();
    let raised: FailedCall | undefined;
    for (const call of failed) {
      this.backlog.answered(rangesOf(call.places));
      raised ??= this.judge(call, verdicts);
    }
    for (const verdict of verdicts.values()) commits.push(this.commitOf(verdict));
    for (const commit of commits) this.commits.push(commit);
    this.record({ commits: commits.map((commit) => recordedCommit(journal, commit)) });
    if (this.flight?.heldFor) this.log.note({ waitingFor: this.flight.heldFor });
    if (raised) this.handle({ type: 'failure.raised', call: raised });
    return !raised;
  }

  /** Adds the call's rows to a verdict, or splits it. Returns the call if its failure is to be raised. */
  private judge(call: FailedCall, verdicts: Map<string, Verdict>): FailedCall | undefined {
    const { places, inputs } = call;
    const { decision, failure } = this.decide(call.failure);
    if (decision.kind !== 'retry' && places.length > 1 && !isFatal(failure) && this.mayStillSplit(failure)) {
      const half = Math.ceil(places.length / 2);
      for (const part of [places.slice(0, half), places.slice(half)]) {
        this.backlog.add({ places: rangesOf(part), attempt: failure.attempt, dueAt: 0 });
      }
      return undefined;
    }
    const fate = decision.kind === 'raise' ? this.chunkRules.raisedFate(failure) : fates[decision.kind];
    const delayMs = decision.kind === 'retry' ? decision.delayMs : undefined;
    const retry = delayMs === undefined ? undefined : { attempt: failure.attempt + 1, dueAt: this.now + delayMs };
    const stored = retry && { ...retry, dueAt: this.clock.dateOf(retry.dueAt), scheduledAt: this.clock.date() };
    if (retry) this.backlog.add({ places: rangesOf(places), ...retry });
    else if (fate !== 'raised') this.run.announce(this.node, failure);
    if (retry || fate === 'logged') this.run.log(this.node, failure, delayMs);
    const key = `${fate} ${failure.kind} ${failure.code}`;
    const verdict = verdicts.get(key) ?? { fate, failure, places: [], failedRows: [] };
    verdicts.set(key, verdict);
    places.forEach((place, at) => {
      const { failures = [], letter } = this.backlog.failedRows.get(place) ?? {};
      const failedRow = { input: inputs[at], failures: [...failures, failure], letter, ...stored };
      this.backlog.failedRows.set(place, failedRow);
      verdict.places.push(place);
      verdict.failedRows.push(failedRow);
    });
    if (fate !== 'raised') return undefined;
    for (const earlier of verdict.failedRows[0]?.failures.slice(0, -1) ?? []) this.log.remember(earlier);
    return { ...call, failure };
  }

  private mayStillSplit(failure: Failure): boolean {
    return this.now < this.endsAt && mayBeDueToRow(failure) && this.chunkRules.splits(failure);
  }

  private commitOf({ fate, failure, places, failedRows }: Verdict): Commit {
    const { journal, revision } = this.run;
    const commit = { rows: rangesOf(places), fate, revision, failure };
    const isOpen = fate === 'retrying' || fate === 'raised';
    if (!isOpen) this.leaveBacklog(commit.rows, fate);
    if (fate === 'deadLetter' || fate === 'key' || (fate === 'raised' && failedRows.some(({ letter }) => letter))) {
      const opened = journal.openLetters(this.path, failedRows, failure);
      return { ...commit, letters: numbersIn(opened.numbers), troubles: opened.packed };
    }
    if (isOpen) return { ...commit, troubles: journal.pack(failedRows) };
    if (fate === 'captured') {
      const rows = failedRows.map(({ failures, input }) => ({
        failure: failures.at(-1),
        input,
        round: this.frame.round,
      }));
      return { ...commit, caught: new Rows().add(Datum.of(rows)) };
    }
    // A null keeps no row of a filter, and is no rows of a flat map.
    if (this.rules.units?.gives) return commit;
    return { ...commit, output: { rows: new Rows().add(this.nulled(commit.rows, failedRows)) } };
  }

  private nulled(places: Ranges, failedRows: readonly FailedRow[]): Datum {
    const { nullColumn } = this.chunkRules;
    const rows = failedRows.map(({ input }) => (nullColumn === undefined ? null : withField(input, nullColumn, null)));
    // What a join's chunks give are matches, which have none of its columns.
    const declared = this.rules.handlerStyle ? undefined : this.options.declared;
    if (nullColumn === undefined && !declared) return Datum.of(rows);
    return inPlaceOf(this.unit.rows.at(places), rows, declared);
  }

  /** The rows have an outcome. Unless that is to be lost again, their letters are closed. */
  private leaveBacklog(rows: Ranges, fate: RowFate): void {
    const { failedRows } = this.backlog;
    this.rowsSettled.done += countIn(rows);
    if (fate !== 'done') this.rowsSettled.lost += countIn(rows);
    if (failedRows.size === 0) return;
    const places = numbersIn(rows);
    const letters = places.flatMap((place) => failedRows.get(place)?.letter ?? []);
    if (fate !== 'deadLetter' && fate !== 'key') this.run.journal.close(letters, 'replayed');
    for (const place of places) failedRows.delete(place);
  }
}
