import { isFatal, numbersIn, rangesOf, type Failure, type Ranges } from '@spillway/base';
import { packFailedRows, type ActorHistory, type FailedCall, type RowFate, type FailedRow } from '@spillway/history';
import { Datum, Rows, rowsOf, withField, type Value } from '@spillway/values';
import type { Place } from '../kernel/actor.ts';
import { Attempting, type Result } from '../attempts/attempting.ts';
import { Backlog } from './backlog.ts';
import { layoutOf, recordedCommit, restoredCommit, type Commit, type Segment } from './layout.ts';
import type { Unit } from '../fan-out/plan.ts';

/** How long an executor has, after the node's deadline, to report the rows that it finished in time. */
const lastReportMs = 250;

const fates = { retry: 'retrying', ignore: 'ignored', log: 'logged', deadLetter: 'deadLetter' } as const;

/** How the chunks of one node treat their rows. */
export interface ChunkRules {
  /** Whether one call takes many rows. */
  readonly isBatched: boolean;
  readonly lanes: number;
  /** The column that a null goes into; without one it stands for the row. */
  readonly nullColumn: string | undefined;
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
  readonly troubles: FailedRow[];
}

/** Sees some rows of a map or a join through to an outcome each. Only the rows that failed are sent out again. */
export class ChunkActor extends Attempting {
  readonly rowsSettled = { done: 0, lost: 0 };
  private readonly commits: Commit[];
  private readonly backlog: Backlog;

  constructor(
    place: Place,
    private readonly unit: Unit,
    private readonly rules: ChunkRules,
  ) {
    super(place);
    const { ledger } = place.run;
    this.commits = ledger ? (this.past?.commits ?? []).map((commit) => restoredCommit(ledger, commit)) : [];
    this.backlog = new Backlog(unit.rows, rules.isBatched);
  }

  get rowsInTrouble(): number {
    return this.backlog.troubles.size;
  }

  layout(): Segment[] {
    return layoutOf(this.commits, this.unit.rows.count);
  }

  protected override get isRowByRow(): boolean {
    return !this.rules.isBatched;
  }

  protected begin(): void {
    const { past, unit, backlog } = this;
    if (!past || !this.run.ledger) {
      backlog.add({ places: numbersIn(unit.wanted), attempt: 1, dueAt: 0 });
      return this.tryAgain();
    }
    const timeOf = (date: number, writtenAt = past.updatedAt): number => this.clock.timeOf(date, writtenAt);
    this.with(backlog.resume(this.layout(), unit.wanted, this.run.ledger, past.detail.letter, timeOf), () => {
      this.rowsSettled.done = unit.wantedCount - backlog.size;
      if (backlog.size === 0 && past.state === 'succeeded') this.restore(past);
      else this.resume();
    });
  }

  /** A success is judged row by row instead, since other rows of it may be wanted now. */
  protected override stands(past: ActorHistory): boolean {
    return past.finished?.failed !== undefined && super.stands(past);
  }

  /** An edit is of one row or batch, which the backlog sees to. */
  protected override takeEdit(): void {}

  /** Rows that were held out, and raise when they are replayed, keep their own letters. */
  protected override leaveLetter(failure: Failure, input?: Value): Ranges {
    const raised = this.commits.findLast((commit) => commit.fate === 'raised' && commit.failure === failure);
    return raised?.letters ? rangesOf(raised.letters) : super.leaveLetter(failure, input);
  }

  protected override watchDeadline(): void {
    const check = (isLast: boolean) => (): void =>
      this.tell(() => {
        if ((this.state === 'running' || this.heldFor) && !isLast) this.setTimer(this.now + lastReportMs, check(true));
        else this.expire(this.overrun());
      });
    this.cancelDeadline = this.run.setTimer(this.endsAt, check(false));
  }

  protected tryAgain(): void {
    const { backlog, now } = this;
    backlog.recall();
    const { dueAt } = backlog;
    if (dueAt === undefined) return this.succeed(new Rows());
    if (now >= this.endsAt) return this.expire(this.overrun());
    if (dueAt > now) return this.waitUntil(dueAt, {}, () => this.tryAgain());
    const calls = backlog.send(now);
    const places = rangesOf(calls.length > 1 ? calls.flatMap((call) => call.places) : (calls[0]?.places ?? []));
    const attempts = calls.length > 1 ? calls.flatMap((call) => call.places.map(() => call.attempt)) : undefined;
    this.attempt = calls.reduce((most, call) => Math.max(most, call.attempt), 1);
    const work = { places, attempts, lanes: this.rules.lanes, endsAt: this.endsAt, k: this.options.k };
    this.dispatch(backlog.inputOf(places), { attempt: this.attempt, rowsIn: this.unit.rows.count }, work);
  }

  protected hearResult(result: Result): void {
    if (result.type === 'failed') return this.fail(result.failure);
    if (result.type !== 'rows') return;
    if (result.places.length > 0) this.clearSuspicion();
    this.settle(result.failed, result.places, rowsOf(result.value));
    if (result.isLast && !this.hasEnded) this.tryAgain();
  }

  protected override expire(overrun: Failure): void {
    this.halt();
    this.setTimer(Infinity, () => undefined);
    this.backlog.recall();
    const places = this.backlog.send(Infinity).flatMap((call) => call.places);
    // One that is still reading its history meets the deadline when it has.
    if (places.length === 0) return this.state === 'pending' ? undefined : this.tryAgain();
    this.with(this.backlog.inputOf(rangesOf(places)).load(), (inputs) => {
      const failure = { ...overrun, retryable: false };
      const each = places.map((place, at) => ({ places: [place], inputs: [inputs[at]], failure }));
      this.settle(this.rules.isBatched ? [{ places, inputs, failure }] : each);
      if (!this.hasEnded) this.succeed(new Rows());
    });
  }

  /** Records, in one entry, the rows that are done and what is decided for those that failed. */
  private settle(failed: readonly FailedCall[], done: Ranges = [], output?: Rows): void {
    const { ledger, revision } = this.run;
    const commits: Commit[] = done.length > 0 ? [{ rows: done, fate: 'done', revision, output }] : [];
    const places = numbersIn(done);
    this.backlog.answered(places);
    this.leaveBacklog(places, 'done');
    const verdicts = new Map<string, Verdict>();
    let raised: FailedCall | undefined;
    for (const call of failed) {
      this.backlog.answered(call.places);
      raised ??= this.judge(call, verdicts);
    }
    for (const verdict of verdicts.values()) commits.push(this.commitOf(verdict));
    for (const commit of commits) this.commits.push(commit);
    if (ledger) this.record({ commits: commits.map((commit) => recordedCommit(ledger, commit)) });
    if (this.heldFor) this.note({ waitingFor: this.heldFor });
    if (!raised) return this.place.supervisor.advanced?.();
    this.fail(raised.failure, Datum.of(this.rules.isBatched ? raised.inputs : raised.inputs[0]));
  }

  /** Adds the call's rows to a verdict, or splits it. Returns the call if its failure is to be raised. */
  private judge(call: FailedCall, verdicts: Map<string, Verdict>): FailedCall | undefined {
    const { places, inputs } = call;
    const { decision, failure } = this.decide(call.failure);
    if (decision.kind !== 'retry' && places.length > 1 && !isFatal(failure) && this.mayStillSplit(failure)) {
      const half = Math.ceil(places.length / 2);
      for (const part of [places.slice(0, half), places.slice(half)]) {
        this.backlog.add({ places: part, attempt: failure.attempt, dueAt: 0 });
      }
      return undefined;
    }
    const fate = decision.kind === 'raise' ? this.rules.raisedFate(failure) : fates[decision.kind];
    const delayMs = decision.kind === 'retry' ? decision.delayMs : undefined;
    const retry = delayMs === undefined ? undefined : { attempt: failure.attempt + 1, dueAt: this.now + delayMs };
    const stored = retry && { ...retry, dueAt: this.clock.dateOf(retry.dueAt), scheduledAt: this.clock.date() };
    if (retry) this.backlog.add({ places, ...retry });
    else if (fate !== 'raised') this.run.announce(this.node, failure);
    if (retry || fate === 'logged') this.run.log(this.node, failure, delayMs);
    const key = `${fate} ${failure.kind} ${failure.code}`;
    const verdict = verdicts.get(key) ?? { fate, failure, places: [], troubles: [] };
    verdicts.set(key, verdict);
    places.forEach((place, at) => {
      const { failures = [], letter } = this.backlog.troubles.get(place) ?? {};
      const trouble = { input: inputs[at], failures: [...failures, failure], letter, ...stored };
      this.backlog.troubles.set(place, trouble);
      verdict.places.push(place);
      verdict.troubles.push(trouble);
    });
    if (fate !== 'raised') return undefined;
    for (const earlier of verdict.troubles[0]?.failures.slice(0, -1) ?? []) this.remember(earlier);
    return { ...call, failure };
  }

  private mayStillSplit(failure: Failure): boolean {
    // A breaker has not looked at the rows, and would refuse each half as well.
    return this.now < this.endsAt && failure.code !== 'BREAKER_OPEN' && this.rules.splits(failure);
  }

  private commitOf({ fate, failure, places, troubles }: Verdict): Commit {
    const { ledger, revision } = this.run;
    const commit = { rows: rangesOf(places), fate, revision, failure };
    const isOpen = fate === 'retrying' || fate === 'raised';
    if (!isOpen) this.leaveBacklog(places, fate);
    if (fate === 'deadLetter' || fate === 'key' || (fate === 'raised' && troubles.some(({ letter }) => letter))) {
      const opened = ledger?.openLetters(this.path, troubles, failure);
      return { ...commit, letters: opened && numbersIn(opened.numbers), troubles: opened?.troubles };
    }
    if (isOpen) return { ...commit, troubles: ledger && packFailedRows(troubles) };
    if (fate === 'captured') {
      const rows = troubles.map(({ failures, input }) => ({
        failure: failures.at(-1),
        input,
        round: this.frame.round,
      }));
      return { ...commit, caught: new Rows().add(Datum.of(rows)) };
    }
    return { ...commit, output: new Rows().add(Datum.of(troubles.map(({ input }) => this.nulled(input)))) };
  }

  private nulled(row: unknown): unknown {
    const { nullColumn } = this.rules;
    return nullColumn === undefined ? null : withField(row, nullColumn, null);
  }

  /** The rows have an outcome. Unless that is to be lost again, their letters are closed. */
  private leaveBacklog(places: readonly number[], fate: RowFate): void {
    const { troubles } = this.backlog;
    this.rowsSettled.done += places.length;
    if (fate !== 'done') this.rowsSettled.lost += places.length;
    if (troubles.size === 0) return;
    const letters = places.flatMap((place) => troubles.get(place)?.letter ?? []);
    if (fate !== 'deadLetter' && fate !== 'key') this.run.ledger?.close(letters, 'replayed');
    for (const place of places) troubles.delete(place);
  }
}
