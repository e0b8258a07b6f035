import type { Cancel } from '@spillway/base';
import { isEngineError } from '@spillway/engine';
import type { CacheOptions } from '@spillway/graph';
import { CacheLog, unlessFull } from './cache-log.ts';
import type { CacheStore } from './cache-store.ts';
import { listNode } from './catalogue.ts';
import { inTurns } from './in-turns.ts';
import { IndexedLedger } from './indexed-ledger.ts';
import { versionOf } from './keys.ts';
import type { PageReader } from './page-reader.ts';
import type { Patience } from './patience.ts';
import { sum } from './records.ts';
import type { Room } from './room.ts';
import { Search } from './search.ts';
import { isUntidy, tidy } from './tidying.ts';

/** A result is stored this soon even if it is not reported yet, so that a crash repeats little but the calls in flight. */
const storeWithinMs = 50;
const noteUsesWithinMs = 1000;

/** What the caches of a worker's nodes share. */
export interface Shared {
  readonly store: CacheStore;
  readonly pages: PageReader;
  readonly room: Room;
  readonly reading: Patience;
  readonly writing: Patience;
  /** Runs housekeeping that no task waits for. */
  inBackground(work: () => Promise<unknown>): void;
}

/** One node's cache on one worker. Whatever its tasks add at about the same time is stored together. */
export class NodeCache {
  /** Resolves when all that was added before the call is stored, or cannot be. It never rejects. */
  readonly flush = inTurns(() => this.storeAdded());
  /** Stores which entries have been used. */
  readonly noteUses = inTurns(() => this.storeUses());
  private readonly log: CacheLog<IndexedLedger>;
  private readonly version: string;
  private readonly ttlMs: number;
  private added: Buffer[] = [];
  /** By the id of a segment. */
  private readonly uses = new Map<string, number>();
  private cancelFlush: Cancel | undefined;
  private cancelNotes: Cancel | undefined;
  private listing: Promise<void> | undefined;
  private tidying: Promise<void> | undefined;

  constructor(
    private readonly shared: Shared,
    node: string,
    options: CacheOptions,
  ) {
    const version = (this.version = versionOf(options));
    this.ttlMs = options.ttlMs ?? Infinity;
    const newLedger = (): IndexedLedger =>
      new IndexedLedger(version, (address, bytes) => shared.pages.take(this.log, address, bytes));
    this.log = new CacheLog(shared.store, node, newLedger);
  }

  /** It finds all that any worker had stored before its first step. */
  search(keys: Buffer, wanted: readonly number[]): Search {
    const { store, pages } = this.shared;
    const date = store.clock.date();
    if (this.log.ledger.isBloated) this.log.forget();
    return new Search(this.log, pages, keys, wanted, date - this.ttlMs, ({ segment }) => this.use(segment.id, date));
  }

  add(entry: Buffer): void {
    const { clock } = this.shared.store;
    this.added.push(entry);
    this.cancelFlush ??= clock.at(clock.now() + storeWithinMs, () => void this.flush(), { keepAlive: false });
  }

  /** For when the store may be another one. */
  forget(): void {
    this.listing = undefined;
    this.log.forget();
  }

  private use(segment: string, date: number): void {
    const { clock } = this.shared.store;
    this.uses.set(segment, date);
    this.cancelNotes ??= clock.at(clock.now() + noteUsesWithinMs, () => this.afterUses(), { keepAlive: false });
  }

  /** A run that only has hits fills the store too, with its journal. */
  private afterUses(): void {
    this.shared.inBackground(() => this.noteUses().then(() => this.shared.room.grewBy(0)));
  }

  private async storeUses(): Promise<void> {
    const dates = [...this.uses];
    this.uses.clear();
    this.cancelNotes?.();
    this.cancelNotes = undefined;
    await this.log.noteUses(dates).catch(unlessFull);
    this.tidyIfNeeded();
  }

  private async storeAdded(): Promise<void> {
    const { store, room, writing } = this.shared;
    const entries = this.added;
    this.cancelFlush?.();
    [this.added, this.cancelFlush] = [[], undefined];
    if (entries.length === 0) return;
    const usedAt = store.clock.date();
    await writing.attempt(async () => {
      if (!(await room.takesMore()))
        throw new Error('The store is over 75% full. Give it more room, or shorten the retention.');
      await this.list();
      const terms = { version: this.version, usedAt, expiresAt: usedAt + this.ttlMs };
      await this.log.add(entries, terms).catch(async (error: unknown) => {
        if (isEngineError(error, 'full')) await room.make();
        throw error;
      });
    });
    // What goes wrong here is told by the next write, which asks for room first.
    await room.grewBy(sum(entries.map(({ length }) => length))).catch(() => undefined);
    this.tidyIfNeeded();
  }

  private list(): Promise<void> {
    this.listing ??= listNode(this.shared.store, this.log.node, this.ttlMs < Infinity).catch((error: unknown) => {
      this.listing = undefined;
      throw error;
    });
    return this.listing;
  }

  private tidyIfNeeded(): void {
    if (this.tidying || !isUntidy(this.log.ledger)) return;
    this.shared.inBackground(() => (this.tidying = tidy(this.log).finally(() => (this.tidying = undefined))));
  }
}
