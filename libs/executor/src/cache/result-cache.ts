import type { Cancel } from '@spillway/base';
import { isEngineError, type Subscription } from '@spillway/engine';
import type { CacheOptions, Node } from '@spillway/graph';
import type { CacheStore } from './cache-store.ts';
import { NodeCache, type Shared } from './node-cache.ts';
import { PageReader } from './page-reader.ts';
import { Patience } from './patience.ts';
import { Room } from './room.ts';

/** The index of a node that has had no task for this long leaves the worker's memory. */
const idleMs = 10 * 60_000;

/** A worker's side of the cache. None of its calls rejects. */
export class ResultCache implements Shared {
  readonly pages = new PageReader();
  readonly room: Room;
  readonly reading: Patience;
  readonly writing: Patience;
  private readonly nodes = new Map<Node, { readonly cache: NodeCache; usedAt: number }>();
  private readonly background = new Set<Promise<unknown>>();
  private readonly reconnections: Subscription;
  private cancelReview: Cancel | undefined;
  private isClosing = false;

  constructor(readonly store: CacheStore) {
    const patience = (trouble: string): Patience => new Patience(store, trouble, () => this.isClosing);
    this.reading = patience('The cache cannot be read, so handlers are called for results that it may have.');
    this.writing = patience('The cache cannot be written, so later runs will not reuse these results.');
    this.room = new Room(store, () => Promise.all(this.caches.map((cache) => cache.noteUses())));
    this.reconnections = store.engine.onReconnect(() => {
      this.room.forget();
      for (const cache of this.caches) cache.forget();
    });
  }

  of(node: Node): NodeCache {
    const { clock } = this.store;
    let known = this.nodes.get(node);
    if (!known) {
      known = { cache: new NodeCache(this, node.key, node.options.cache as CacheOptions), usedAt: 0 };
      this.nodes.set(node, known);
      this.reviewLater();
    }
    known.usedAt = clock.now();
    return known.cache;
  }

  inBackground(work: () => Promise<unknown>): void {
    if (this.isClosing) return;
    const done: Promise<unknown> = this.keepUp(work).finally(() => this.background.delete(done));
    this.background.add(done);
  }

  async removeUsedBefore(date: number): Promise<boolean> {
    return (await this.keepUp(() => this.room.removeUsedBefore(date))) ?? false;
  }

  async sweep(): Promise<void> {
    await this.keepUp(async () => {
      if (await this.room.removeExpired()) await this.room.make();
    });
  }

  async close(): Promise<void> {
    this.isClosing = true;
    this.cancelReview?.();
    this.reconnections.stop();
    if (this.nodes.size === 0) return;
    const stored = this.caches.flatMap((cache) => [cache.flush(), cache.noteUses()]);
    await this.writing.waitFor(Promise.allSettled([...stored, ...this.background]), true);
  }

  private get caches(): NodeCache[] {
    return [...this.nodes.values()].map(({ cache }) => cache);
  }

  /** Housekeeping is not repeated, since it comes round again. Others tell of a store that is away or full. */
  private keepUp<T>(work: () => Promise<T>): Promise<T | undefined> {
    return work().catch((error: unknown) => {
      const isKnown = this.isClosing || isEngineError(error, 'unavailable') || isEngineError(error, 'full');
      if (!isKnown) this.store.logger.warn({}, `The cache could not be tidied this time. ${(error as Error).message}`);
      return undefined;
    });
  }

  private reviewLater(): void {
    const { clock } = this.store;
    const review = (): void => {
      this.cancelReview = undefined;
      for (const [node, { usedAt }] of this.nodes) if (clock.now() - usedAt >= idleMs) this.nodes.delete(node);
      if (this.nodes.size > 0) this.reviewLater();
    };
    this.cancelReview ??= clock.at(clock.now() + idleMs, review, { keepAlive: false });
  }
}
