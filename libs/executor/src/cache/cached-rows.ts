import { rulesOf } from '@spillway/actors';
import { allOf, type Eventually } from '@spillway/base';
import type { Getter } from '@spillway/values';
import type { GivenRows } from '../invoke/given-rows.ts';
import type { Job } from '../invoke/job.ts';
import { faultFor } from '../invoke/rehearse.ts';
import type { RowCalls } from '../invoke/row-calls.ts';
import { CachedCalls, takeCached, unfit } from './cached-calls.ts';
import type { ResultCache } from './result-cache.ts';
import type { Found } from './search.ts';

/** The rows of a chunk's task whose node has a cache. */
export class CachedRows {
  /** The calls of the node, which also add their results to the cache. */
  readonly calls: RowCalls;
  private readonly cached: CachedCalls;
  private readonly isHit: Uint8Array;

  constructor(
    private readonly job: Job,
    cache: ResultCache,
    given: GivenRows,
    others: unknown,
    private readonly plain: RowCalls,
  ) {
    const cached = (this.cached = new CachedCalls(job, cache, others, given.count, contentOf(job, given)));
    this.isHit = new Uint8Array(given.count);
    // What a filter returns need not be plain data.
    const isVerdict = rulesOf(job.node.kind).units?.gives === 'kept' && !job.node.options.output;
    const alone = (result: unknown): unknown[] => [isVerdict ? Boolean(result) : result];
    this.calls = plain.isBatched
      ? {
          isBatched: true,
          of(places) {
            const call = plain.of(places);
            return { ...call, ...cached.adding(call, places, call.resultsIn) };
          },
        }
      : { isBatched: false, of: (at) => cached.adding(plain.of(at), [at], alone) };
  }

  /** The places of the rows that `hits` has not given. */
  get misses(): number[] {
    const misses: number[] = [];
    for (let at = this.isHit.indexOf(0); at >= 0; at = this.isHit.indexOf(0, at + 1)) misses.push(at);
    return misses;
  }

  /** The outputs of the rows that the cache has, just as their calls would give them. A row with a fault to rehearse is called. */
  async *hits(): AsyncGenerator<Found> {
    const { job, isHit } = this;
    const { attempt, rows, faults } = job.task;
    const wanted: number[] = [];
    for (let at = 0; at < isHit.length; at++)
      if (!faults || !faultFor(job, rows?.attempts?.[at] ?? attempt)) wanted.push(at);
    for await (const found of this.cached.find(wanted)) {
      const outputs = await this.take(found);
      const isFit = (_: unknown, at: number): boolean => outputs[at] !== unfit;
      const hits = outputs.includes(unfit)
        ? { places: found.places.filter(isFit), results: outputs.filter(isFit) }
        : { places: found.places, results: outputs };
      for (const at of hits.places) isHit[at] = 1;
      if (job.reason) return;
      yield hits;
    }
  }

  stored(): Promise<void> {
    return this.cached.stored();
  }

  private async take({ places, results }: Found): Promise<unknown[]> {
    const { plain } = this;
    const each = (take: (at: number, result: unknown) => unknown): Eventually<unknown[]> =>
      allOf(places.map((at, nth) => takeCached(() => take(at, results[nth]))));
    if (!plain.isBatched) return each((at, result) => plain.of(at).take(result));
    const all = places.length > 0 ? await takeCached(() => plain.of(places).takeEach(results)) : [];
    if (all !== unfit) return all;
    return each(async (at, result) => (await plain.of([at]).takeEach([result]))[0]);
  }
}

/** All of the row, or of the column that the node is `on`, even if the handler reads less. A join's rows are its keys. */
function contentOf({ node }: Job, given: GivenRows): Getter {
  const on = rulesOf(node.kind).handlerStyle ? undefined : node.options.on;
  return on === undefined && !given.areObjects ? (at) => given.rows[at] : given.taker(on);
}
