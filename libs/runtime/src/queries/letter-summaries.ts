import { letterSummaryIn, type LetterSummary, type Store } from '@spillway/journal';
import pLimit from 'p-limit';

/** For a count, reading the whole index again takes at most one part in this many of the time. */
const restFactor = 20;
const quickReadMs = 50;

/** This process's copy of the summary of each batch with open letters. After the first call it reads only what is new. */
export class LetterSummaries {
  private summaries = new Map<string, LetterSummary>();
  private position = 0;
  private restsUntil = 0;
  private readonly inTurn = pLimit(1);

  constructor(private readonly store: Store) {
    // A store that has been replaced uses its positions again.
    store.engine.onReconnect(
      () => void this.inTurn(() => ([this.summaries, this.position] = [new Map<string, LetterSummary>(), 0])),
    );
  }

  /** By batch, the most recently changed last. */
  read(): Promise<ReadonlyMap<string, LetterSummary>> {
    return this.inTurn(async () => new Map(await this.refresh(true)));
  }

  /** In a large index, letters that have just been closed may be counted for some seconds more. */
  count(): Promise<number> {
    return this.inTurn(async () => {
      let total = 0;
      for (const { count } of (await this.refresh(this.store.clock.now() >= this.restsUntil)).values()) total += count;
      return total;
    });
  }

  private async refresh(mayReadAll: boolean): Promise<ReadonlyMap<string, LetterSummary>> {
    const { engine, clock } = this.store;
    await this.readAfter(this.position, this.summaries);
    // An entry that is removed leaves no trace but in the size.
    if (!mayReadAll || (await engine.indexes.size('causes')) >= this.summaries.size) return this.summaries;
    const began = clock.now();
    await this.readAfter(0, new Map());
    const tookMs = clock.now() - began;
    this.restsUntil = tookMs > quickReadMs ? began + tookMs * restFactor : 0;
    return this.summaries;
  }

  /** An entry that is written again during a scan moves out of its reach, so a second scan follows. */
  private async readAfter(after: number, summaries: Map<string, LetterSummary>): Promise<void> {
    const position = await this.scanInto(summaries, await this.scanInto(summaries, after));
    [this.summaries, this.position] = [summaries, position];
  }

  /** Resolves with the newest position that it saw. */
  private async scanInto(summaries: Map<string, LetterSummary>, after: number): Promise<number> {
    const found: [string, LetterSummary][] = [];
    let newest = after;
    for await (const entry of this.store.engine.indexes.scan('causes')) {
      const { key, position } = entry;
      if (position <= after) break;
      newest = Math.max(newest, position);
      found.push([key, letterSummaryIn(this.store, entry)]);
    }
    for (const [batch, summary] of found.reverse()) {
      summaries.delete(batch);
      summaries.set(batch, summary);
    }
    return newest;
  }
}
