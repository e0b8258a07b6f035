import { damageError, passOverDamage, withoutChecksum } from '@spillway/engine';
import { LRUCache } from 'lru-cache';
import type { CacheLog } from './cache-log.ts';
import type { PageAddress } from './indexed-ledger.ts';

/** Enough for a million small results, so that those can be asked for in any order. */
const keptBytes = 128 * 1024 * 1024;
/** A page of a blob with fewer entries is not kept: reading it again costs little more than decoding one of them. */
const leastKeptEntries = 8;
const overheadBytes = 256;

/** Reads and checks pages for all the nodes of a worker, and keeps the most recent in memory. */
export class PageReader {
  private readonly kept = new LRUCache<PageAddress, Buffer>({
    maxSize: keptBytes,
    sizeCalculation: ({ length }) => length + overheadBytes,
  });
  private readonly reading = new Map<PageAddress, Promise<Buffer | undefined>>();

  /** Undefined unless it is in memory. */
  peek(address: PageAddress): Buffer | undefined {
    return this.kept.get(address);
  }

  /** Resolves with undefined if it is gone or damaged. */
  read(log: CacheLog, address: PageAddress): Promise<Buffer | undefined> {
    let page = this.reading.get(address);
    if (!page) {
      page = log
        .readPage(address.segment, address.from, address.to)
        .then((bytes) => bytes && this.take(log, address, bytes))
        .finally(() => this.reading.delete(address));
      this.reading.set(address, page);
    }
    return page;
  }

  take({ store, node }: CacheLog, address: PageAddress, bytes: Uint8Array): Buffer | undefined {
    const page = withoutChecksum(bytes) as Buffer | undefined;
    if (!page) {
      const damage = damageError(`The cache of ${node}`, undefined, 'leave it');
      passOverDamage(store.logger, damage, 'The results that it held are made again.');
    } else if (address.count >= leastKeptEntries || address.segment.blobBytes === 0) this.kept.set(address, page);
    return page;
  }
}
