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
import { CachedRows } from '../cache/cached-rows.ts';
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
  const cache = job.node.options.cache && job.tools.cache;
  // A handler's class is not opened for rows that are in the cache.
  return andThen(
    allOf<unknown>([cache ? undefined : handlerOf(job), job.task.others?.load(), asBase(input), input.prefetch()]),
    (loaded) => {
      const [handler, others, stored] = loaded as [AnyFunction | undefined, unknown, Rows];
      const output = outputOf(job, stored);
      return andThen(GivenRows.load(stored), (given) => {
        const calls = rowCalls(job, handler, given, others, output !== undefined && !isHedged(job));
        const attempt = new RowAttempt(job, work, given, output);
        if (cache) return attempt.runWith(new CachedRows(job, cache, given, others, calls));
        return attempt.run(handler as AnyFunction, calls);
      });
    },
  );
}

class RowAttempt {
  /** Undefined if they follow one another. */
  private readonly places: number[] | undefined;
  private readonly isProtected: boolean;
  /** Where the rows to call are in `given`, unless that is all of them; how many they are; and which of them is next. */
  private toCall: readonly number[] | undefined;
  private count: number;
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
  private cached: CachedRows | undefined;
  /** How many of the results came from the cache. */
  private cacheHits = 0;
  /** Resolves when the results of all the reports so far are in the cache. */
  private stored: Promise<unknown> | undefined;

  constructor(
    private readonly job: Job,
    private readonly work: RowWork,
    private readonly given: GivenRows,
    private readonly output: Output | undefined,
  ) {
    this.count = given.count;
    this.places = work.places.length > 2 ? numbersIn(work.places) : undefined;
    this.isProtected = guardOf(job) !== undefined || job.task.protection !== undefined;
  }

  run(handler: AnyFunction, calls: RowCalls): Eventually<Report> {
    const lanes = this.startLanes(handler, calls);
    const isDone = this.answered === this.count || this.job.reason !== undefined;
    return andThen(isDone ? undefined : this.outlast(lanes), () => this.takeReport(true));
  }

  /** As `run`, for only the rows that the cache lacks. */
  async runWith(cached: CachedRows): Promise<Report> {
    this.cached = cached;
    await this.outlast([this.reuseThenCall(cached)]);
    const last = this.takeReport(true);
    await Promise.all([this.stored, cached.stored()]);
    return last;
  }

  private async reuseThenCall(cached: CachedRows): Promise<void> {
    const { job } = this;
    for await (const { places, results } of cached.hits()) {
      // A batch has one report, since its supervisor may race it with a hedge.
      if (cached.calls.isBatched) {
        this.keepBatch(places, results);
        this.cacheHits += places.length;
        continue;
      }
      for (let nth = 0; nth < places.length; nth++) {
        this.keep(places[nth] as number, results[nth]);
        this.cacheHits++;
      }
      await this.awaitedCommit;
    }
    const { length } = (this.toCall = cached.misses);
    if ((this.count = length) === 0 || job.reason || job.isWindingDown?.()) return;
    if (!cached.calls.isBatched && this.done.length > 0) this.report();
    await Promise.all(this.startLanes(await handlerOf(job), cached.calls));
  }

  private startLanes(handler: AnyFunction, calls: RowCalls): Promise<void>[] {
    this.giveWayAt = this.job.tools.clock.now() + giveWayEveryMs;
    if (calls.isBatched) return [this.batch(handler, calls)];
    return Array.from({ length: Math.min(this.work.lanes, this.count) }, () => this.lane(handler, calls));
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

  private async batch(handler: AnyFunction, calls: RowCalls & { isBatched: true }): Promise<void> {
    const { job, given, work, toCall } = this;
    if (job.reason) return;
    const own = toCall ?? numbersIn([0, given.count]);
    const places = toCall ? rangesAt(work.places, rangesOf(toCall)) : work.places;
    const inputs = (): readonly unknown[] => own.map((at) => given.rows[at]);
    const context = new CallContext(job, job.task.attempt, places, own.length < given.count ? inputs() : given);
    let outcome = (guardOf(job) ? invokeProtected : invoke)(job, handler, context, calls.of(own));
    if (outcome instanceof Promise) outcome = await outcome;
    if (this.isLate(job.tools.clock.now()) || outcome instanceof Withdrawn) return;
    if (outcome instanceof Thrown)
      this.failed.push({ places: numbersIn(places), inputs: inputs(), failure: outcome.failure });
    else this.keepBatch(own, outcome);
    this.answered = this.count;
  }

  private keepBatch(own: readonly number[], outputs: unknown[]): void {
    for (const at of own) pushRange(this.done, at, at + 1);
    this.results = this.results.length > 0 ? this.results.concat(outputs) : outputs;
  }

  private async lane(handler: AnyFunction, calls: RowCalls & { isBatched: false }): Promise<void> {
    const { job, given, work } = this;
    const { clock } = job.tools;
    const { reportEveryMs = defaultReportEveryMs } = work;
    let [now, quickInARow] = [0, 0];
    while (this.next < this.count && !job.reason) {
      if (job.isWindingDown?.()) {
        // For every lane, so that the chunk cannot go on with only some of them.
        this.next = this.count;
        return;
      }
      if (this.awaitedCommit) {
        await this.awaitedCommit;
        continue;
      }
      let outcome = this.callRows(handler, calls, quickInARow > quickCalls && work.endsAt === Infinity ? 8 : 1);
      const at = this.rowAt(this.next - 1);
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
  private callRows(handler: AnyFunction, calls: RowCalls & { isBatched: false }, most: number): unknown {
    const { job, given, isProtected } = this;
    const { attempts } = this.work;
    const last = Math.min(this.next + most, this.count);
    for (;;) {
      const at = this.rowAt(this.next++);
      const place = this.placeAt(at);
      const context = new CallContext(job, attempts?.[at] ?? job.task.attempt, place, given, at);
      const outcome = isProtected
        ? invokeProtected(job, handler, context, calls.of(at), { place, input: given.rows[at] })
        : invoke(job, handler, context, calls.of(at));
      if (this.next === last || job.reason || this.awaitedCommit) return outcome;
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

  private rowAt(nth: number): number {
    return this.toCall ? (this.toCall[nth] as number) : nth;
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

  /** A result goes to the cache before it is committed, so that a crash cannot come between the two. */
  private report(): void {
    const { job, cached } = this;
    const report = this.takeReport(false);
    if (cached) this.stored = Promise.all([this.stored, cached.stored()]);
    this.lastCommit = this.stored ? this.stored.then(() => job.report(report)) : job.report(report);
  }

  private takeReport(isLast: boolean): Report {
    const { failed } = this;
    const [done, results] = inOrder(this.done, this.results);
    const value = valueOfResults(this.job, results, this.doneBytes || undefined, done, this.given, this.output);
    this.cancelReport?.();
    [this.done, this.results, this.failed, this.doneBytes, this.reportAt] = [[], [], [], 0, Infinity];
    const places = rangesAt(this.work.places, done);
    failed.sort((a, b) => (a.places[0] as number) - (b.places[0] as number));
    if (!this.cached) return { type: 'rows', places, value, failed, isLast };
    const { cacheHits } = this;
    this.cacheHits = 0;
    return { type: 'rows', places, value, failed, isLast, cacheHits };
  }
}

function inOrder(ranges: Ranges, results: unknown[]): [Ranges, unknown[]] {
  if (ranges.every((at, place) => place === 0 || at > (ranges[place - 1] as number))) return [ranges, results];
  const done = numbersIn(ranges);
  const order = [...done.keys()].sort((a, b) => (done[a] as number) - (done[b] as number));
  return [rangesOf(order.map((place) => done[place] as number)), order.map((place) => results[place])];
}
