import type { Cancel } from '@spillway/base';
import { FormatError, isEngineError, passOverDamage } from '@spillway/engine';
import pLimit from 'p-limit';
import { takeBack } from '../ownership/aside.ts';
import { listedBatches, settleListing, type Listed } from '../indexes/catalog.ts';
import { ListingCheck, unsettledBatches } from './listing-check.ts';
import { LostBatches } from '../ownership/lost-batches.ts';
import { overdueBatches, startOverdue } from '../parking/overdue-batches.ts';
import { isParked } from '../parking/parked-batches.ts';
import { removeBatch } from './removal.ts';
import type { Store } from '../store.ts';
import { activityKeptMs, summariesBefore, type SummaryIndex } from '../indexes/summaries.ts';
import { SweepTurns } from './sweep-turns.ts';

/** How long runs that have ended are kept. Unfinished runs, and runs with open dead letters, are always kept. */
export interface Retention {
  /** Default 7 days. */
  readonly maxAgeMs?: number;
  /** Default 1,000,000. Runs with a key and runs without one are counted apart, so that others do not make a key be forgotten. */
  readonly maxRuns?: number;
}

/** The results that nodes have cached, which share the store's room with the runs. Its calls never reject. */
export interface SweptCache {
  /** Removes a few of the entries that were last used before `date`. Resolves with whether there were any. */
  removeUsedBefore(date: number): Promise<boolean>;
  /** Removes the entries that have expired, and others if the store is still short of room. */
  sweep(): Promise<void>;
}

const sweepEveryMs = 60_000;
/** Whatever the caps, a caller has this long to fetch a result. */
const youngMs = 60_000;
/** Past this share of `maxBytes`, the oldest runs go. Those with a key stay, or the key would run again. */
const crowdedAt = 0.6;
const crowdedActivityMs = 15 * 60_000;
const removalsAtOnce = 64;
/** Keeps reading a large index to a small share of one worker's time. By count, since a slow read may be only an outage. */
const restPerListingMs = 1;
const mostChecked = 1000;
const mostRemembered = 200_000;

/** What needs room is left to a later sweep, so that this one gets to make some. */
function unlessFull(error: unknown): undefined {
  if (!isEngineError(error, 'full')) throw error;
}

/** Removes what retention no longer keeps, and mends what a dead process left half done. */
export class Sweeper {
  private cancel: Cancel | undefined;
  private sweeping: Promise<void> | undefined;
  private isStopped = false;
  private readonly maxAgeMs: number;
  private readonly maxRuns: number;
  private readonly periodMs: number;
  private readonly listings: ListingCheck;
  private readonly turns: SweepTurns;

  constructor(
    private readonly store: Store,
    private readonly queues: readonly string[],
    { maxAgeMs = 7 * 86_400_000, maxRuns = 1_000_000 }: Retention = {},
    private readonly cache?: SweptCache,
  ) {
    this.maxAgeMs = maxAgeMs;
    this.maxRuns = maxRuns;
    this.periodMs = Math.max(100, Math.min(sweepEveryMs, maxAgeMs / 4));
    this.listings = new ListingCheck(store, Math.max(maxAgeMs, youngMs));
    this.turns = new SweepTurns(store, this.periodMs);
  }

  start(): void {
    const { clock, logger } = this.store;
    this.sweeping = this.round()
      .catch((error: unknown) => {
        if (!this.isStopped) logger.warn({}, `Old runs could not be removed this time. ${(error as Error).message}`);
      })
      .then(() => {
        if (!this.isStopped)
          this.cancel = clock.at(clock.now() + this.periodMs, () => this.start(), { keepAlive: false });
      });
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    this.cancel?.();
    await this.sweeping;
  }

  private async round(): Promise<void> {
    const { store } = this;
    await takeBack(store, this.queues).catch(unlessFull);
    const began = store.clock.now();
    const turn = await this.turns.take();
    if (turn === undefined) return;
    const stopRenewing = this.turns.renew(turn);
    const restMs = (await this.sweep(store.clock.date()).finally(stopRenewing)) * restPerListingMs;
    const leftMs = began + restMs - store.clock.now();
    if (leftMs > this.periodMs) await this.turns.extend(turn, leftMs);
  }

  /** Resolves with how many listings the next sweep would only read again; with 0 if more are left to remove. */
  private async sweep(now: number): Promise<number> {
    const { store } = this;
    const expired: Listed[] = [];
    const doubted: Listed[] = [];
    let spare: Listed[] = [];
    const lettered = new Set<string>();
    const unfinished: Listed[] = [];
    const newer = { keyed: 0, unkeyed: 0 };
    let read = 0;
    for await (const listed of listedBatches(store, 'runs')) {
      const { ended } = listed;
      read++;
      if (ended?.hasOpenLetters ?? true) lettered.add(listed.batch);
      if (this.isStopped || expired.length >= mostRemembered) break;
      const isDue = (listed.startAt ?? 0) <= now && !isParked(listed.parked, now);
      if (!ended && isDue && unfinished.length < mostRemembered) unfinished.push(listed);
      if (!ended || (ended.hasOpenLetters && ended.runs === 1)) {
        if (doubted.length < mostChecked && this.listings.isDue(listed, now)) doubted.push(listed);
        continue;
      }
      // If the clock has been set forward, no run is the older for it.
      const age = store.clock.now() - store.clock.timeOf(ended.at, ended.at);
      const sort = listed.blobOwner ? 'keyed' : 'unkeyed';
      if (age > this.maxAgeMs || (newer[sort] >= this.maxRuns && age > youngMs)) expired.push(listed);
      else if (sort === 'unkeyed' && age > youngMs && spare.push(listed) > 2 * mostRemembered)
        spare = spare.slice(mostRemembered);
      newer[sort] += ended.runs;
    }
    await this.removeAll(expired);
    while (spare.length > 0 && !this.isStopped && (await store.engine.fullness('maxBytes')) > crowdedAt) {
      if (await this.cache?.removeUsedBefore(spare.at(-1)?.ended?.at ?? 0)) continue;
      await this.removeAll(spare.splice(-Math.ceil(spare.length / 20)));
    }
    await this.cache?.sweep();
    await this.forAll(unfinished, ({ batch, uploadFor, pipeline }) =>
      LostBatches.of(store).requeueIfLost(uploadFor ?? batch, pipeline),
    );
    const overdue = (await overdueBatches(store).catch(unlessFull)) ?? [];
    await this.forAll(overdue, (listed) => startOverdue(store, listed));
    await this.forAll(doubted, (listed) => this.listings.check(listed));
    await this.forAll(await unsettledBatches(store, lettered, mostChecked), (batch) => settleListing(store, batch));
    const isCrowded = (await store.engine.fullness('maxBytes')) > crowdedAt;
    await this.removeSummaries('losses', now - this.maxAgeMs);
    await this.removeSummaries(
      'activity',
      now - Math.min(this.maxAgeMs, isCrowded ? crowdedActivityMs : activityKeptMs),
    );
    return expired.length >= mostRemembered ? 0 : read - expired.length;
  }

  private async removeSummaries(index: SummaryIndex, before: number): Promise<void> {
    for await (const key of summariesBefore(this.store, index, before)) {
      if (this.isStopped) return;
      await this.store.engine.indexes.remove(index, key);
    }
  }

  private removeAll(batches: readonly Listed[]): Promise<void> {
    return this.forAll(batches, (listed) => removeBatch(this.store, listed));
  }

  private async forAll<T>(batches: readonly T[], treat: (listed: T) => Promise<void>): Promise<void> {
    await pLimit(removalsAtOnce).map(batches.toReversed(), async (listed) => {
      try {
        if (!this.isStopped) await treat(listed);
      } catch (error) {
        // A journal that a newer version wrote is that version's to remove.
        if (error instanceof FormatError || isEngineError(error, 'full')) return;
        passOverDamage(this.store.logger, error, 'Retention leaves it as it is.');
      }
    });
  }
}
