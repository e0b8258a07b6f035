import { CacheLog } from './cache-log.ts';
import type { CacheStore } from './cache-store.ts';
import { cachedNodes } from './catalogue.ts';
import { inTurns } from './in-turns.ts';
import { Ledger } from './ledger.ts';
import { byLastUse, bytesOf, type Segment } from './records.ts';
import { evict } from './tidying.ts';

/** Shares of the store's capacity. They are below the 80% at which new runs are refused, so the cache never causes that. */
const share = { watchedAbove: 0.5, evictedTo: 0.65, evictedAbove: 0.7, unwrittenAbove: 0.75 };
/** Of the cache, at a time. */
const evictedShare = 0.05;
const readingHoldsMs = 1000;
const mostBytesPerReading = 32 * 1024 * 1024;
/** When removing entries frees nothing, some other part of the store is the fullest, and more entries would go in vain. */
const restMs = 60_000;

/** Gives the room of the least recently used entries, of any node, back to the store. Its calls reject as the engine's do. */
export class Room {
  /** Measures the store, and removes entries if it is crowded. */
  readonly make = inTurns(() => this.measureAndEvict());
  private reading = { share: 0, at: -Infinity, bytes: 0 };
  private bytesSeen = 0;
  private restsUntil = -Infinity;
  private readonly logs = new Map<string, CacheLog>();

  constructor(
    private readonly store: CacheStore,
    /** Stores which entries this process has used. */
    private readonly noteUses: () => Promise<unknown>,
  ) {}

  /** Whether the store has room for more entries. */
  async takesMore(): Promise<boolean> {
    await this.grewBy(0);
    return this.reading.share <= share.unwrittenAbove;
  }

  /** The capacity is not known in bytes, so the store is measured whenever what has been added to it has grown by an eighth. */
  async grewBy(bytes: number): Promise<void> {
    const { reading } = this;
    this.bytesSeen += bytes;
    const allowed = reading.share > share.watchedAbove ? 0 : mostBytesPerReading;
    const isOld = this.store.clock.now() - reading.at > readingHoldsMs;
    if (isOld || this.bytesSeen - reading.bytes > Math.min(allowed, reading.bytes / 8)) await this.make();
  }

  /** For when the store may be another one. */
  forget(): void {
    this.logs.clear();
  }

  /** Resolves with whether the store has a cache at all. */
  async removeExpired(): Promise<boolean> {
    const nodes = await cachedNodes(this.store);
    for (const [node, expires] of nodes) {
      if (!expires) continue;
      const log = await this.logOf(node);
      const now = this.store.clock.date();
      const expired = [...log.ledger.segments.values()].filter(({ expiresAt }) => expiresAt <= now);
      if (expired.length > 0) await evict(log, expired);
    }
    return nodes.size > 0;
  }

  /** Removes a few of the least recently used entries, of those last used before `date`. Resolves with whether that made room. */
  async removeUsedBefore(date: number): Promise<boolean> {
    const { engine } = this.store;
    await this.noteUses();
    const logs = await Promise.all([...(await cachedNodes(this.store)).keys()].map((node) => this.logOf(node)));
    const all = logs.flatMap(({ ledger }) => [...ledger.segments.values()]).sort(byLastUse);
    const oldest = new Set<Segment>();
    let bytesLeft = evictedShare * bytesOf(all);
    for (const segment of all) {
      if (bytesLeft <= 0 || segment.usedAt >= date) break;
      oldest.add(segment);
      bytesLeft -= bytesOf([segment]);
    }
    if (oldest.size === 0) return false;
    const before = await engine.fullness();
    for (const log of logs) {
      const own = [...log.ledger.segments.values()].filter((segment) => oldest.has(segment));
      if (own.length > 0) await evict(log, own);
    }
    return before === 1 || (await engine.fullness()) < before;
  }

  private async measureAndEvict(): Promise<void> {
    const { engine, clock } = this.store;
    const bytes = this.bytesSeen;
    let fullness = await engine.fullness();
    if (fullness > share.evictedAbove && clock.now() >= this.restsUntil) {
      await this.removeExpired();
      fullness = await engine.fullness();
      // Runs may be filling the store as fast as this empties it, so one removal that seems to free nothing proves little.
      for (let inVain = 0; fullness > share.evictedTo && inVain < 3; fullness = await engine.fullness())
        inVain = (await this.removeUsedBefore(Infinity)) ? 0 : inVain + 1;
      const isAnyLeft = [...this.logs.values()].some(({ ledger }) => ledger.segments.size > 0);
      if (fullness > share.evictedAbove && isAnyLeft) this.restsUntil = clock.now() + restMs;
    }
    this.reading = { share: fullness, at: clock.now(), bytes };
  }

  private async logOf(node: string): Promise<CacheLog> {
    const log = this.logs.get(node) ?? new CacheLog(this.store, node, () => new Ledger());
    this.logs.set(node, log);
    await log.catchUp();
    return log;
  }
}
