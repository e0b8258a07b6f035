import { sleep } from '@spillway/base';
import { isEngineError } from '@spillway/engine';
import type { CacheStore } from './cache-store.ts';

/** How long a task waits. A caller is waiting for a run that is not durable, which otherwise has no need of the store. */
const waitMs = { durable: { usual: 30_000, failing: 2000 }, online: { usual: 2000, failing: 50 } };
/** Long enough for a cluster to elect a leader, since giving up means paying for the rows. */
const retryMs = { inAll: 10_000, between: 200 };
const warnEveryMs = 60_000;

/** Keeps trouble with reading the cache, or with writing it, from failing a run or holding it up for long. */
export class Patience {
  private isFailing = false;
  private warnedAt = -Infinity;

  constructor(
    private readonly store: CacheStore,
    /** A sentence that says what cannot be done, and what follows from that. */
    private readonly trouble: string,
    private readonly isClosing: () => boolean,
  ) {}

  /** Repeats the call through a short outage. Resolves with undefined if it fails. */
  async attempt<T>(call: () => Promise<T>): Promise<T | undefined> {
    const { clock } = this.store;
    for (const until = clock.now() + retryMs.inAll; ;) {
      try {
        const result = await call();
        this.isFailing = false;
        return result;
      } catch (error) {
        if (this.isClosing()) return undefined;
        if (!isEngineError(error, 'unavailable') || this.isFailing || clock.now() >= until) {
          this.fail((error as Error).message);
          return undefined;
        }
      }
      await sleep(clock, retryMs.between);
    }
  }

  /** Resolves with undefined if `work`, which never rejects, takes too long or is not done by the time `until`. */
  waitFor<T>(work: Promise<T>, isDurable: boolean, until = Infinity): Promise<T | undefined> {
    const { clock } = this.store;
    const ms = waitMs[isDurable ? 'durable' : 'online'][this.isFailing ? 'failing' : 'usual'];
    const givesUpAt = clock.now() + ms;
    return new Promise((resolve) => {
      const cancel = clock.at(Math.min(givesUpAt, until), () => {
        if (givesUpAt <= until) this.fail(`The store has not answered for ${ms} ms.`);
        resolve(undefined);
      });
      void work.then((result) => {
        cancel();
        resolve(result);
      });
    });
  }

  private fail(cause: string): void {
    const { clock, logger } = this.store;
    this.isFailing = true;
    if (clock.now() - this.warnedAt < warnEveryMs) return;
    this.warnedAt = clock.now();
    logger.warn({}, `${this.trouble} ${cause}`);
  }
}
