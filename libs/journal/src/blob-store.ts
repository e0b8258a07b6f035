import { decode, type BlobAddress, type BlobReader, type Datum, type Eventually } from '@spillway/protocol';
import { LRUCache } from 'lru-cache';
import type { Store } from './store.ts';

/** In encoded bytes; decoded rows take several times that. A larger blob counts as a quarter of it. */
const cacheBytes = 4 * 1024 * 1024;

/** Blobs, decoded, with the most recent kept in memory. */
export class BlobStore implements BlobReader {
  private readonly cache = new LRUCache<string, { data: unknown }>({ maxSize: cacheBytes });
  private readonly fetching = new Map<string, Promise<unknown>>();

  constructor(private readonly store: Store) {}

  newAddress(owner: string): BlobAddress {
    return { owner, name: this.store.uniqueId() };
  }

  read({ owner, name }: BlobAddress): Eventually<unknown> {
    const cached = this.cache.get(name);
    if (cached) return cached.data;
    let fetched = this.fetching.get(name);
    if (!fetched) {
      fetched = this.bytesAt({ owner, name })
        .then((bytes) => this.remember(name, decode(bytes), bytes))
        .finally(() => this.fetching.delete(name));
      this.fetching.set(name, fetched);
    }
    return fetched;
  }

  bytesAt({ owner, name }: BlobAddress): Promise<Uint8Array> {
    return this.store.persist(() => this.store.engine.blobs.get(owner, name), Infinity);
  }

  write({ owner, name }: BlobAddress, bytes: Uint8Array, patienceMs: number): Promise<void> {
    return this.store.persist(() => this.store.engine.blobs.put(owner, name, bytes), patienceMs);
  }

  /** Writes the datum, and frees its memory. */
  async move(datum: Datum, address: BlobAddress, patienceMs: number): Promise<void> {
    const bytes = datum.encoded();
    await this.write(address, bytes, patienceMs);
    if (datum.isDecoded) this.remember(address.name, datum.load(), bytes);
    datum.moveTo(address, this);
  }

  private remember(name: string, data: unknown, bytes: Uint8Array): unknown {
    this.cache.set(name, { data }, { size: Math.min(bytes.length, cacheBytes / 4) });
    return data;
  }
}
