import { andThen, type Eventually } from '@spillway/base';
import { damageError, withChecksum, withoutChecksum } from '@spillway/engine';
import { decode, type BlobAddress, type BlobReader, type DatumAddress } from '@spillway/values';
import { LRUCache } from 'lru-cache';
import type { EngineAccess } from '../engine-access.ts';
import { Pack } from './pack.ts';

const megabyte = 1024 * 1024;
/** Both in encoded bytes. Few chunks are kept decoded, since rows that outlive the young heap are slow to collect. */
const cacheBytes = { blobs: 12 * megabyte, decoded: 16 * megabyte };
const mostDecoded = 4;
/** Ends the name of every blob, and says how it is stored: with a checksum after it. */
const nameSuffix = '.crc';

/** Reads and writes blobs, and keeps the most recent in memory. */
export class BlobStore implements BlobReader {
  // Anything larger than a quarter of a cache counts as a quarter, so that it is kept too.
  private readonly blobs = new LRUCache<string, Uint8Array>({
    maxSize: cacheBytes.blobs,
    sizeCalculation: (bytes) => Math.min(bytes.length, cacheBytes.blobs / 4),
  });
  private readonly decoded = new LRUCache<string, { data: unknown }>({ max: mostDecoded, maxSize: cacheBytes.decoded });
  private readonly fetching = new Map<string, Promise<Uint8Array>>();
  private readonly unwritten = new Map<string, Pack>();

  constructor(private readonly store: EngineAccess) {}

  newAddress(owner: string): BlobAddress {
    return { owner, name: this.store.uniqueId() + nameSuffix };
  }

  /** What is added to it can be read at once. It must be written or dropped. */
  newPack(owner: string, likelySize: number): Pack {
    const pack = new Pack(this.newAddress(owner), likelySize);
    this.unwritten.set(pack.address.name, pack);
    return pack;
  }

  async writePack(pack: Pack, patienceMs: number, after?: Promise<void>): Promise<void> {
    try {
      if (after) await after;
      const bytes = pack.finish();
      await this.put(pack.address, bytes, patienceMs);
      this.blobs.set(pack.address.name, bytes);
    } finally {
      this.dropPack(pack);
    }
  }

  dropPack(pack: Pack): void {
    this.unwritten.delete(pack.address.name);
  }

  read(address: DatumAddress, isInPart: boolean): Eventually<unknown> {
    const key = `${address.name} ${address.from}`;
    const known = this.decoded.get(key);
    if (known) return known.data;
    return andThen(this.bytesOf(address), (own) => {
      const found = this.decoded.get(key) ?? { data: decode(own, true) };
      if (isInPart) this.decoded.set(key, found, { size: Math.min(own.length, cacheBytes.decoded / 4) });
      return found.data;
    });
  }

  bytesOf(address: DatumAddress): Eventually<Uint8Array> {
    const { name, from, to } = address;
    return (
      this.unwritten.get(name)?.between(from, to) ?? andThen(this.fetch(address), (blob) => blob.subarray(from, to))
    );
  }

  /** Rejects with `missing` or `damaged`. */
  async bytesAt({ owner, name }: BlobAddress): Promise<Uint8Array> {
    const stored = await this.get({ owner, name });
    const bytes = withoutChecksum(stored);
    if (!bytes) throw damageError(`The stored value ${name} of ${owner}`);
    return bytes;
  }

  write(address: BlobAddress, bytes: Uint8Array, patienceMs: number): Promise<void> {
    return this.put(address, withChecksum(bytes), patienceMs);
  }

  /** It is copied unchecked, so that damage is met by the run that reads it, and holds up no other. */
  async copy(from: BlobAddress, owner: string, patienceMs: number): Promise<void> {
    await this.put({ owner, name: from.name }, await this.get(from), patienceMs);
  }

  fetch(address: BlobAddress): Eventually<Uint8Array> {
    const { name } = address;
    let fetched = this.blobs.get(name) ?? this.fetching.get(name);
    if (!fetched) {
      fetched = this.bytesAt(address)
        .then((bytes) => (this.blobs.set(name, bytes), bytes))
        .finally(() => this.fetching.delete(name));
      this.fetching.set(name, fetched);
    }
    return fetched;
  }

  private get({ owner, name }: BlobAddress): Promise<Uint8Array> {
    return this.store.persist(() => this.store.engine.blobs.get(owner, name), Infinity);
  }

  private put({ owner, name }: BlobAddress, bytes: Uint8Array, patienceMs: number): Promise<void> {
    return this.store.persist(() => this.store.engine.blobs.put(owner, name, bytes), patienceMs);
  }
}
