import type { AnyFunction } from '@spillway/graph';
import {
  allOf,
  andThen,
  numbersIn,
  pushRange,
  rangesAt,
  rangesOf,
  type Cancel,
  type Eventually,
  type Ranges,
} from '@spillway/base';
import type { FailedCall, Report, RowWork } from '@spillway/history';
import { asBase, chunkBytes, rowsOf, weigh, type Output, type Rows } from '@spillway/values';
import { CallContext } from './call-context.ts';
import { GivenRows } from './given-rows.ts';
import { handlerOf, invoke, Thrown, Withdrawn } from './invoke.ts';
import type { Job } from './job.ts';
import { guardOf, invokeProtected } from '../protection/protected-call.ts';
import { isHedged, outputOf, valueOfResults } from './row-results.ts';
import { rowCalls, type RowCalls } from './row-calls.ts';

/** Slow rows are reported this often unless the task says otherwise, so that a crash repeats little paid work. */
const defaultReportEveryMs = 1000;
/** A failure is reported sooner, since it may stop the node. */
const reportFailureMs = 50;
/** Handlers that never wait give way to I/O this often. */
const giveWayEveryMs = 20;
/** Once so many calls in a row have returned at once, the clock is read only after every eighth. */
const quickCalls = 64;

/**
 * Makes one attempt at each row of a chunk, and reports every outcome. It decides nothing.
 * If nothing has to be waited for it returns at once, so that one chunk's rows are garbage before the next is decoded.
 */
export function performRows(job: Job, work: RowWork): Eventually<Report> {
  const input = rowsOf(job.task.input) as Rows;
  return andThen(
    allOf<unknown>([handlerOf(job), job.task.others?.load(), asBase(input), input.prefetch()]),
    (loaded) => {
      const [handler, others, stored] = loaded as [AnyFunction, unknown, Rows];
      const output = outputOf(job, stored);
      return andThen(GivenRows.load(stored), (given) =>
        new RowAttempt(job, work, handler, given, output).run(
          rowCalls(job, handler, given, others, output !== undefined && !isHedged(job)),
        ),
      );
    },
  );
}

class RowAttempt {
  /** Undefined if they follow one another. */
  private readonly places: number[] | undefined;
  private readonly isProtected: boolean;
  private next = 0;
  private answered = 0;
  /** The rows that have a result to report, as ranges, and those results. */
  private done: number[] = [];
  private results: unknown[] = [];
  private failed: FailedCall[] = [];
  /** The weight of the results, where rows are called one by one. */
  private doneBytes = 0;
  /** The weight of the results since it last waited for a commit. */
  private uncommittedBytes = 0;
  /** Resolves when the latest report is committed. */
  private lastCommit: Promise<void> | undefined;
  /** What must be committed before more rows are started. */
  private awaitedCommit: Promise<void> | undefined;
  private reportAt = Infinity;
  private cancelReport: Cancel | undefined;
  private giveWayAt = 0;

  constructor(
    private readonly job: Job,
    private readonly work: RowWork,
    private readonly handler: AnyFunction,
    private readonly given: GivenRows,
    private readonly output: Output | undefined,
  ) {
    this.places = work.places.length > 2 ? numbersIn(work.places) : undefined;
    this.isProtected = guardOf(job) !== undefined || job.task.protection !== undefined;
  }

  run(calls: RowCalls): Eventually<Report> {
    const { job, work, given } = this;
    this.giveWayAt = job.tools.clock.now() + giveWayEveryMs;
    const lanes = calls.isBatched
      ? [this.batch(calls)]
      : Array.from({ length: Math.min(work.lanes, given.count) }, () => this.lane(calls));
    const isDone = this.answered === given.count || job.reason !== undefined;
    return andThen(isDone ? undefined : this.outlast(lanes), () => this.takeReport(true));
  }

  /** Resolves when the lanes have ended, the job is stopped, or the node's deadline has passed. */
  private outlast(lanes: readonly Promise<void>[]): Promise<unknown> {
    const { job, work } = this;
    const expire = (): void => job.abort(new DOMException("The node's deadline has passed.", 'TimeoutError'));
    const cancel = work.endsAt < Infinity ? job.tools.clock.at(work.endsAt, expire) : undefined;
    return new Promise((resolve, reject) => {
      job.watch({ abort: resolve });
      Promise.all(lanes).then(resolve, reject);
    }).finally(cancel);
  }

  private async batch(calls: RowCalls & { isBatched: true }): Promise<void> {
    const { job, given, work } = this;
    if (job.reason) return;
    const context = new CallContext(job, job.task.attempt, work.places, given);
    let outcome = (guardOf(job) ? invokeProtected : invoke)(job, this.handler, context, calls.of());
    if (outcome instanceof Promise) outcome = await outcome;
    if (this.isLate(job.tools.clock.now()) || outcome instanceof Withdrawn) return;
    if (outcome instanceof Thrown)
      this.failed.push({ places: numbersIn(work.places), inputs: given.rows, failure: outcome.failure });
    else [this.done, this.results] = [[0, outcome.length], outcome];
    this.answered = given.count;
  }

  private async lane(calls: RowCalls & { isBatched: false }): Promise<void> {
    const { job, given, work } = this;
    const { clock } = job.tools;
    const { reportEveryMs = defaultReportEveryMs } = work;
    let [now, quickInARow] = [0, 0];
    while (this.next < given.count && !job.reason) {
      if (job.isWindingDown?.()) {
        // For every lane, so that the chunk cannot go on with only some of them.
        this.next = given.count;
        return;
      }
      if (this.awaitedCommit) {
        await this.awaitedCommit;
        continue;
      }
      let outcome = this.callRows(calls, quickInARow > quickCalls && work.endsAt === Infinity ? 8 : 1);
      const at = this.next - 1;
      if (!(outcome instanceof Promise || outcome instanceof Thrown)) quickInARow++;
      if (outcome instanceof Promise) outcome = await outcome;
      const before = now;
      if ((now = clock.now()) > before + 1) quickInARow = 0;
      if (this.isLate(now) || outcome instanceof Withdrawn) return;
      if (outcome instanceof Thrown)
        this.failed.push({ places: [this.placeAt(at)], inputs: [given.rows[at]], failure: outcome.failure });
      else this.keep(at, outcome);
      this.answered++;
      this.reportBy(now + (outcome instanceof Thrown ? reportFailureMs : reportEveryMs));
      job.rowEnded?.(now);
      if (now < this.giveWayAt) continue;
      await new Promise<void>((resolve) => clock.soon(resolve));
      this.giveWayAt = clock.now() + giveWayEveryMs;
    }
  }

  /** Calls up to `most` rows, while each returns at once. It keeps the results of all but the last, and gives that one's outcome. */
  private callRows(calls: RowCalls & { isBatched: false }, most: number): unknown {
    const { job, given, handler, isProtected } = this;
    const { attempts } = this.work;
    const last = Math.min(this.next + most, given.count) - 1;
    for (;;) {
      const at = this.next++;
      const place = this.placeAt(at);
      const context = new CallContext(job, attempts?.[at] ?? job.task.attempt, place, given, at);
      const outcome = isProtected
        ? invokeProtected(job, handler, context, calls.of(at), { place, input: given.rows[at] })
        : invoke(job, handler, context, calls.of(at));
      if (at === last || job.reason || this.awaitedCommit) return outcome;
      if (typeof outcome === 'object' && (outcome instanceof Promise || outcome instanceof Thrown)) return outcome;
      this.keep(at, outcome);
      this.answered++;
    }
  }

  /** Reports the earlier results first if they fill a chunk, and then holds up the lanes until they are committed. */
  private keep(at: number, output: unknown): void {
    const bytes = weigh(output, Infinity);
    if (this.uncommittedBytes + bytes > chunkBytes) {
      if (this.done.length > 0) this.report();
      this.uncommittedBytes = 0;
      const awaited: Promise<void> | undefined = this.lastCommit?.then(() => {
        if (this.awaitedCommit === awaited) this.awaitedCommit = undefined;
      });
      this.awaitedCommit = awaited;
    }
    pushRange(this.done, at, at + 1);
    this.results.push(output);
    this.doneBytes += bytes;
    this.uncommittedBytes += bytes;
  }

  private placeAt(at: number): number {
    return this.places ? (this.places[at] as number) : (this.work.places[0] as number) + at;
  }

  private isLate(now: number): boolean {
    return this.job.reason !== undefined || now > this.work.endsAt;
  }

  private reportBy(time: number): void {
    if (time >= this.reportAt) return;
    this.cancelReport?.();
    this.reportAt = time;
    this.cancelReport = this.job.tools.clock.at(time, () => this.report());
  }

  private report(): void {
    this.lastCommit = this.job.report(this.takeReport(false));
  }

  private takeReport(isLast: boolean): Report {
    const { failed } = this;
    const [done, results] = inOrder(this.done, this.results);
    const value = valueOfResults(this.job, results, this.doneBytes || undefined, done, this.given, this.output);
    this.cancelReport?.();
    [this.done, this.results, this.failed, this.doneBytes, this.reportAt] = [[], [], [], 0, Infinity];
    const places = rangesAt(this.work.places, done);
    failed.sort((a, b) => (a.places[0] as number) - (b.places[0] as number));
    return { type: 'rows', places, value, failed, isLast };
  }
}

function inOrder(ranges: Ranges, results: unknown[]): [Ranges, unknown[]] {
  if (ranges.every((at, place) => place === 0 || at > (ranges[place - 1] as number))) return [ranges, results];
  const done = numbersIn(ranges);
  const order = [...done.keys()].sort((a, b) => (done[a] as number) - (done[b] as number));
  return [rangesOf(order.map((place) => done[place] as number)), order.map((place) => results[place])];
}
