import { makeFailure } from '@spillway/failures';
import { hasTables } from '@spillway/values';
import { FanOut } from '../fan-out/fan-out.ts';
import type { EndedRows } from '../fan-out/first-rows.ts';
import type { NextUnit } from '../fan-out/starter.ts';
import type { Cursor, Unit, UnitSize } from '../fan-out/plan.ts';
import type { Failed, Succeeded } from '../kernel/outcome.ts';
import type { ActorSetup } from '../kernel/roles.ts';
import { ChunkActor, type ChunkRules } from './chunk.ts';
import { within, type Commit, type Segment } from './layout.ts';
import { chunkMs, evenSize, lanesOfEach, nextChunk, type Flow, type Pace } from './sizing.ts';

const defaultBatchSize = 100;

export type RowRules = Pick<ChunkRules, 'nullColumn' | 'splits' | 'raisedFate'>;

/** A fan-out in which every row has an outcome of its own: a map or a join. */
export abstract class RowWise extends FanOut<ChunkActor> {
  /** By the units' numbers: the layouts of those that have ended, and the commits of those that may be started again. */
  private readonly layouts = new Map<number, Segment[]>();
  private carried: Map<number, Commit[]> | undefined;
  private chunkRules: ChunkRules | undefined;
  private pace: Pace | undefined;
  private beganAt: number | undefined;
  /** How far its readers have had its rows. */
  private offered: Cursor = { stretch: 0, rows: 0 };

  protected abstract get rowRules(): RowRules;

  protected get defaultConcurrency(): number {
    return this.isBatched ? 16 : 64;
  }

  protected get wholeOnly(): boolean {
    return false;
  }

  /** If it may go on without a batch that has failed, the other rows of that batch are lost too. */
  protected get dependsOnGrouping(): boolean {
    if (!this.isBatched) return false;
    const { rowRules, options } = this;
    // No batch is split for this.
    const example = makeFailure({ kind: 'network', message: 'A batch has failed.' }, this.here());
    const { onError = 'raise', ignoreOn, logOn } = options;
    const absorbs = (onError !== 'raise' && onError !== 'retry') || !!ignoreOn?.length || !!logOn?.length;
    return absorbs || rowRules.raisedFate(example) !== 'raised';
  }

  protected get rowsInCall(): number {
    return this.isBatched ? this.sizeFor(0).rows : 1;
  }

  protected sizeFor(count: number): UnitSize {
    if (this.isBatched) return { rows: this.options.batchSize ?? defaultBatchSize, isExact: true };
    return { rows: this.options.chunkSize ?? evenSize(count, this.concurrency, hasTables(this.input)), isExact: false };
  }

  override lanesFor(rows: number): number {
    if (this.isBatched) return 1;
    const { total, hasAllRows } = this.plan;
    const chunks = hasAllRows ? Math.ceil(total / this.sizeFor(total).rows) : Infinity;
    return Math.min(rows, lanesOfEach(chunks, this.concurrency));
  }

  override nextUnit(): NextUnit {
    const isFlowing = this.hasReaders || this.plan.backlog < this.plan.total || !this.plan.hasAllRows;
    return isFlowing && !this.isBatched && !this.options.chunkSize ? nextChunk(this.flow) : super.nextUnit();
  }

  protected get unitKind(): 'chunk' {
    return 'chunk';
  }

  protected spawnUnit(setup: ActorSetup, unit: Unit): ChunkActor {
    this.chunkRules ??= {
      ...this.rowRules,
      isBatched: this.isBatched,
      reportEveryMs: () => (this.hasReaders ? Math.min(500, chunkMs(this.flow)) : undefined),
      timed: (pace) => this.keepPace(pace),
    };
    return new ChunkActor(setup, unit, this.chunkRules, this.carried?.get(unit.number));
  }

  /** The other rows would likely fail the same way. Those already done are kept for the replay. */
  protected endsWith(): boolean {
    return true;
  }

  protected keep(unit: Unit, _outcome: Succeeded | Failed, chunk: ChunkActor): void {
    this.layouts.set(unit.number, chunk.layout());
    if (this.isInputOpen() && chunk.commits.some(({ fate }) => fate !== 'done')) this.keepStopped(unit, chunk);
    else this.carried?.delete(unit.number);
  }

  protected lostOfEnded(unit: Unit): number | undefined {
    // One with failures is started again if some of its rows are gone, to see which of the failures still count.
    if (unit.wantedCount < unit.rows.count && this.carried?.has(unit.number)) return undefined;
    const layout = this.layouts.get(unit.number);
    return layout?.reduce((lost, { commit, from, to }) => (commit.fate === 'done' ? lost : lost + to - from), 0);
  }

  protected override keepStopped({ number }: Unit, { commits }: ChunkActor): void {
    const settled = commits.filter(({ fate }) => fate !== 'retrying' && fate !== 'raised');
    (this.carried ??= new Map()).set(number, settled);
  }

  /** What stands for each row that the units worked on, in order. */
  protected *segments(): Generator<Segment> {
    for (const { unit, from, to } of this.plan.stretches) yield* within(this.layouts.get(unit.number) ?? [], from, to);
  }

  /** As `segments`, for the rows that have become final since it was last called, up to the first that has not. */
  protected *nextSegments(): Generator<Segment> {
    for (const segment of this.finalSegments(this.offered)) {
      if (segment.commit.fate !== 'done') this.passLostRow();
      yield segment;
    }
  }

  protected *endedRows(cursor: Cursor): Generator<EndedRows> {
    for (const { commit, from, to } of this.finalSegments(cursor)) {
      const failure = commit.fate === 'deadLetter' ? commit.failure : undefined;
      yield { count: to - from, failure, isEarlier: commit.revision < this.run.revision };
    }
  }

  /** Has `nextSegments` begin with the first row again. */
  protected rewind(): void {
    this.offered = { stretch: 0, rows: 0 };
  }

  /** From `cursor`, which it moves, up to the first row that is not final. */
  private *finalSegments(cursor: Cursor): Generator<Segment> {
    const { plan } = this;
    for (let stretch = plan.stretches[cursor.stretch]; stretch; stretch = plan.stretches[++cursor.stretch]) {
      const { unit, to } = stretch;
      const ended = this.layouts.get(unit.number);
      const live = ended ? undefined : this.turns?.actorOf(unit);
      const from = stretch.from + cursor.rows;
      const end = ended ? to : Math.min(to, live?.settledUpTo ?? 0);
      if (end > from) yield* within(ended ?? live?.layout() ?? [], from, end);
      cursor.rows = end < to ? Math.max(from, end) - stretch.from : 0;
      if (end < to) return;
    }
  }

  private get isBatched(): boolean {
    return this.rules.units?.isBatched(this.node) ?? false;
  }

  private get flow(): Flow {
    const { concurrency, hasReaders, plan, pace, now } = this;
    const ageMs = now - (this.beganAt ??= now);
    const isTable = hasTables(this.input);
    return {
      concurrency,
      total: plan.total,
      backlog: plan.backlog,
      uncut: plan.uncut,
      hasReaders,
      isTable,
      pace,
      ageMs,
    };
  }

  private keepPace({ callMs, callsInLane }: Pace): void {
    const { pace = { callMs, callsInLane } } = this;
    this.pace = { callMs: (pace.callMs + callMs) / 2, callsInLane: Math.max(pace.callsInLane, callsInLane) };
  }
}
