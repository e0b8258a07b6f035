import {
  clockErrorMs,
  decodeMessage,
  encodeMessage,
  FormatError,
  isEngineError,
  type Cancel,
} from '@spillway/protocol';
import pLimit from 'p-limit';
import { takeBack } from './aside.ts';
import { listedBatches, settleListing, type Listed } from './catalog.ts';
import { ListingCheck, unsettledBatches } from './listing-check.ts';
import { removeBatch } from './removal.ts';
import type { Store } from './store.ts';
import { activityKeptMs, summariesBefore, type SummaryIndex } from './summaries.ts';

/** How long runs that have ended are kept. Unfinished runs, and runs with open dead letters, are always kept. */
export interface Retention {
  /** Default 7 days. */
  readonly maxAgeMs?: number;
  /** Default 1,000,000. */
  readonly maxRuns?: number;
}

interface Turn {
  readonly turn: number;
  readonly at: number;
  readonly until: number;
}

const turnLog = 'sweeper';
const sweepEveryMs = 60_000;
/** Whatever the caps, a caller has this long to fetch a result. */
const youngMs = 60_000;
/** Past this share of the store, the oldest runs go, so that it does not fill up and refuse new ones. */
const crowdedAt = 0.6;
const crowdedActivityMs = 15 * 60_000;
const removalsAtOnce = 64;
/** Keeps reading a large index to a small share of one worker's time. By count, since a slow read may be only an outage. */
const restPerListingMs = 1;
const mostChecked = 1000;
const mostRemembered = 200_000;

/** What needs room is left to a later sweep, so that this one gets to make some. */
function unlessFull(error: unknown): void {
  if (!isEngineError(error, 'full')) throw error;
}

/** Removes what retention no longer keeps. The workers take turns, by a lease in a log. */
export class Sweeper {
  private cancel: Cancel | undefined;
  private sweeping: Promise<void> | undefined;
  private isStopped = false;
  private readonly maxAgeMs: number;
  private readonly maxRuns: number;
  private readonly periodMs: number;
  private readonly listings: ListingCheck;

  constructor(
    private readonly store: Store,
    private readonly queues: readonly string[],
    { maxAgeMs = 7 * 86_400_000, maxRuns = 1_000_000 }: Retention = {},
  ) {
    this.maxAgeMs = maxAgeMs;
    this.maxRuns = maxRuns;
    this.periodMs = Math.max(100, Math.min(sweepEveryMs, maxAgeMs / 4));
    this.listings = new ListingCheck(store, Math.max(maxAgeMs, youngMs));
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
    const turn = await this.takeTurn();
    if (turn === undefined) return;
    const stopRenewing = this.renewTurn(turn);
    const restMs = (await this.sweep(store.clock.date()).finally(stopRenewing)) * restPerListingMs;
    const leftMs = began + restMs - store.clock.now();
    if (leftMs > this.periodMs) await this.extendTurn(turn, leftMs);
  }

  /** A second sweeper would only repeat this one's removals, and slow them down. */
  private renewTurn(turn: number): Cancel {
    const { clock } = this.store;
    const later = (): Cancel => clock.at(clock.now() + this.periodMs / 2, renew, { keepAlive: false });
    const renew = (): void => {
      this.extendTurn(turn, this.periodMs).catch(() => undefined);
      cancel = later();
    };
    let cancel = later();
    return () => cancel();
  }

  private async extendTurn(turn: number, forMs: number): Promise<void> {
    await this.store.engine.logs.append(turnLog, this.turnRecord(turn, forMs));
  }

  private turnRecord(turn: number, forMs: number): Uint8Array {
    const at = this.store.clock.date();
    return encodeMessage({ turn, at, until: at + forMs } satisfies Turn);
  }

  private async takeTurn(): Promise<number | undefined> {
    const { logs } = this.store.engine;
    const last = await logs.last(turnLog);
    const { at = 0, until = 0, turn = 0 } = last ? (decodeMessage(last.bytes) as Partial<Turn>) : {};
    const date = this.store.clock.date();
    // A turn that was taken in the future is from before the clock was set back.
    if (until > date && at < date + clockErrorMs) return undefined;
    const isLong = turn % 100 === 99;
    if (isLong) await logs.remove(turnLog);
    try {
      await logs.append(turnLog, this.turnRecord(turn + 1, this.periodMs), isLong ? 0 : (last?.sequence ?? 0));
      return turn + 1;
    } catch (error) {
      if (isEngineError(error, 'conflict')) return undefined;
      // Only a sweep makes room, so every worker may have a turn.
      if (isEngineError(error, 'full')) return turn + 1;
      throw error;
    }
  }

  /** Resolves with how many listings the next sweep would only read again; with 0 if more are left to remove. */
  private async sweep(now: number): Promise<number> {
    const { store } = this;
    const expired: Listed[] = [];
    const doubted: Listed[] = [];
    let spare: Listed[] = [];
    const lettered = new Set<string>();
    let newer = 0;
    let read = 0;
    for await (const listed of listedBatches(store, 'runs')) {
      const { ended } = listed;
      read++;
      if (ended?.hasOpenLetters ?? true) lettered.add(listed.batch);
      if (this.isStopped || expired.length >= mostRemembered) break;
      if (!ended || (ended.hasOpenLetters && ended.runs === 1)) {
        if (doubted.length < mostChecked && this.listings.isDue(listed, now)) doubted.push(listed);
        continue;
      }
      const age = now - ended.at;
      if (age > this.maxAgeMs || (newer >= this.maxRuns && age > youngMs)) expired.push(listed);
      else if (age > youngMs && spare.push(listed) > 2 * mostRemembered) spare = spare.slice(mostRemembered);
      newer += ended.runs;
    }
    await this.removeAll(expired);
    while (spare.length > 0 && !this.isStopped && (await store.engine.fullness()) > crowdedAt) {
      await this.removeAll(spare.splice(-Math.ceil(spare.length / 20)));
    }
    await this.forAll(doubted, (listed) => this.listings.check(listed));
    await this.forAll(await unsettledBatches(store, lettered, mostChecked), (batch) => settleListing(store, batch));
    const isCrowded = (await store.engine.fullness()) > crowdedAt;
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
        if (!(error instanceof FormatError)) unlessFull(error);
      }
    });
  }
}
