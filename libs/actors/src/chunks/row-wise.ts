import { suggest } from '@spillway/graph';
import { andThen, DefinitionError, pushRange, type Eventually, type Failure } from '@spillway/base';
import type { LossKind } from '@spillway/history';
import { chunkRows, Rows } from '@spillway/values';
import type { Place } from '../kernel/actor.ts';
import { within, type Commit, type Segment } from './layout.ts';
import { ChunkActor, type ChunkRules } from './chunk.ts';
import type { Unit } from '../fan-out/plan.ts';
import { FanOut } from '../fan-out/fan-out.ts';
import type { Failed, Loss, Succeeded } from '../kernel/outcome.ts';

const defaultBatchSize = 100;
const defaultConcurrency = { rows: 64, batches: 16 };
/** Chunks at work at once, where each makes many calls: enough to keep several workers busy. */
const mostChunks = 16;
const smallestChunk = 32;

/** A fan-out in which every row has an outcome of its own: a map or a join. */
export abstract class RowWise extends FanOut<ChunkActor> {
  protected readonly cutting = { wholeOnly: false, sizeFor: (count: number): number => this.sizeFor(count) };
  private readonly layouts = new Map<Unit, Segment[]>();
  private lanes = 1;

  protected abstract get rules(): Omit<ChunkRules, 'lanes'>;

  protected turnsFor(count: number): number {
    const turns = this.rules.isBatched ? this.concurrency : Math.max(1, Math.min(this.concurrency, mostChunks, count));
    this.lanes = Math.floor(this.concurrency / turns);
    return turns;
  }

  protected spawnUnit(place: Omit<Place, 'kind'>, unit: Unit): ChunkActor {
    return new ChunkActor({ ...place, kind: 'chunk' }, unit, { ...this.rules, lanes: this.lanes });
  }

  protected hearUnit(unit: Unit, outcome: Succeeded | Failed, chunk: ChunkActor): number {
    // The other rows would likely fail the same way. Those already done are kept for the replay.
    if (outcome.type === 'failed') this.end(outcome);
    const layout = chunk.layout();
    this.layouts.set(unit, layout);
    return layout.reduce((lost, { commit, from, to }) => (commit.fate === 'done' ? lost : lost + to - from), 0);
  }

  /** What stands for each row that the units worked on, in order. */
  protected *segments(): Generator<Segment> {
    for (const { unit, from, to } of this.plan.stretches) yield* within(this.layouts.get(unit) ?? [], from, to);
  }

  /** Throws unless some row has the column `on`. A row that merely lacks it gives undefined. */
  protected checkColumn(rows: Rows): Eventually<void> {
    const { on } = this.options;
    if (on === undefined || rows.count === 0) return;
    const has = (batch: unknown[]): boolean => batch.some((row) => Object.hasOwn(Object(row) as object, on));
    const search = async (first: unknown): Promise<void> => {
      let hasRows = false;
      for await (const batch of rows.batches()) {
        if (has(batch)) return;
        hasRows ||= batch.some((row) => row !== null);
      }
      if (!hasRows) return;
      const columns = typeof first === 'object' ? Object.keys(first ?? {}) : [];
      throw new DefinitionError(`${this.node.key}: no row has the column '${on}'. ${suggest(on, columns)}`);
    };
    return andThen(rows.slice(0, 1).load(), (first) => (has(first) ? undefined : search(first[0])));
  }

  private get concurrency(): number {
    return this.options.concurrency ?? defaultConcurrency[this.rules.isBatched ? 'batches' : 'rows'];
  }

  /** Chunks of equal size that fill whole waves, so that the last wave is as wide as the others. */
  private sizeFor(count: number): number {
    if (this.rules.isBatched) return this.options.batchSize ?? defaultBatchSize;
    const width = Math.min(this.concurrency, mostChunks);
    const waves = Math.ceil(count / (width * chunkRows));
    return (
      this.options.chunkSize ??
      (waves > 8 ? chunkRows : Math.max(smallestChunk, Math.ceil(count / (width * waves || 1))))
    );
  }
}

/** Sums the rows that were not done into one loss for each fate. */
export class LossTally {
  private readonly byFate = new Map<string, { count: number; failure: Failure; letters: number[]; caught: Rows[] }>();

  /** `count` rows were lost through the commit's rows from `offset` on, of which there are `length`. */
  add({ fate, failure, letters, caught }: Commit, offset: number, length: number, count = length): void {
    if (fate === 'done') return;
    const tally = this.byFate.get(fate) ?? { count: 0, failure: failure as Failure, letters: [], caught: [] };
    this.byFate.set(fate, tally);
    tally.count += count;
    for (const letter of letters?.slice(offset, offset + length) ?? []) pushRange(tally.letters, letter, letter + 1);
    if (caught) tally.caught.push(caught.slice(offset, offset + length));
  }

  losses(path: string): Loss[] {
    return [...this.byFate].map(([fate, { caught, ...tally }]) => ({
      path,
      kind: fate as LossKind,
      ...tally,
      caught: caught.length > 0 ? Rows.concat(caught) : undefined,
    }));
  }
}
