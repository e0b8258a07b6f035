import { andThen, type Eventually } from '@spillway/base';
import { copy, type Getter } from '@spillway/values';
import { CallContext } from '../invoke/call-context.ts';
import type { Invocation } from '../invoke/invoke.ts';
import type { Job } from '../invoke/job.ts';
import { keysOf } from './keys.ts';
import { entryOf } from './pages.ts';
import type { ResultCache } from './result-cache.ts';
import type { Found } from './search.ts';

/** A chunk's last report must reach its supervisor soon after the node's deadline. */
const pastDeadlineMs = 100;

/** The cache, as one task uses it. Its results are known by their places, from 0. Nothing here throws or rejects. */
export class CachedCalls {
  private readonly keys: Buffer;
  private hasAdded = false;

  /** `contentAt` gives what the handler gets for a place, besides `others`. */
  constructor(
    private readonly job: Job,
    private readonly cache: ResultCache,
    others: unknown,
    count: number,
    contentAt: Getter,
  ) {
    this.keys = keysOf(job.node, job.task, others, count, contentAt);
  }

  /** The results that the cache has, as the handler returned them. It ends early if the job is stopped. */
  async *find(places: readonly number[]): AsyncGenerator<Found> {
    const { job, cache } = this;
    const search = cache.of(job.node).search(this.keys, places);
    while (!search.isOver) {
      const step = cache.reading.attempt(() => search.step());
      const found = await cache.reading.waitFor(step, job.task.isDurable);
      if (!found || job.reason) return;
      yield found;
    }
  }

  /** The same call, whose results go to the cache once they have passed its checks. `resultsIn` gives one for each place. */
  adding<T>(how: Invocation<T>, places: readonly number[], resultsIn: (returned: unknown) => unknown[]): Invocation<T> {
    let latest: CallContext | undefined;
    const take = (returned: unknown): Eventually<T> =>
      andThen(how.take(returned), (taken) => {
        // A handler that was told to stop may have returned only a part of its result.
        if (!this.job.reason && !(latest && CallContext.wasStopped(latest))) this.add(places, resultsIn(returned));
        return taken;
      });
    return { call: (handler, context) => how.call(handler, (latest = context)), take };
  }

  /** Resolves when what has been added is stored, or the wait is given up. */
  async stored(): Promise<void> {
    const { job, cache } = this;
    if (!this.hasAdded) return;
    this.hasAdded = false;
    const { isDurable, rows } = job.task;
    await cache.writing.waitFor(cache.of(job.node).flush(), isDurable, rows && rows.endsAt + pastDeadlineMs);
  }

  private add(places: readonly number[], results: readonly unknown[]): void {
    const own = this.cache.of(this.job.node);
    const date = this.job.tools.clock.date();
    this.hasAdded = true;
    places.forEach((place, at) => {
      try {
        own.add(entryOf(this.keys, place, date, copy(results[at])));
      } catch {
        // It is not plain data in a part that its node does not keep, such as a match past the first `k`.
      }
    });
  }
}

/** Stands for a result from the cache that fails its node's checks, which may have changed since. It is made again. */
export const unfit = Symbol('unfit');

export function takeCached<T>(take: () => Eventually<T>): Eventually<T | typeof unfit> {
  try {
    const taken = take();
    return taken instanceof Promise ? taken.catch(() => unfit) : taken;
  } catch {
    return unfit;
  }
}
