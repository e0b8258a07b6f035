import { chunkBytes } from '@spillway/values';
import type { CacheLog } from './cache-log.ts';
import type { IndexedLedger, PageAddress } from './indexed-ledger.ts';
import { keyBytes } from './keys.ts';
import type { PageReader } from './page-reader.ts';
import { holds, resultIn } from './pages.ts';

/** The pages that one step of a search may read. */
const mostReadBytes = 2 * chunkBytes;

/** Some results, and the places of their keys. */
export interface Found {
  readonly places: number[];
  readonly results: unknown[];
}

/** Looks for the results of some keys, about a chunk's worth at a time, so that large ones do not pile up in memory. */
export class Search {
  private ledger: IndexedLedger | undefined;
  /** For each wanted key: where its entry is in that ledger, or -1. */
  private entries: readonly number[] = [];
  private next = 0;
  /** The keys whose pages were gone, and may have moved. Undefined while those are looked for again. */
  private moved: number[] | undefined = [];

  constructor(
    private readonly log: CacheLog<IndexedLedger>,
    private readonly pages: PageReader,
    private readonly keys: Buffer,
    /** The places in `keys` to look for. */
    private wanted: readonly number[],
    private readonly madeAfter: number,
    private readonly onUse: (address: PageAddress) => void,
  ) {}

  get isOver(): boolean {
    return this.next === this.wanted.length && !this.moved?.length;
  }

  /** Rejects as the engine does, and may then be called again. */
  async step(): Promise<Found> {
    if (this.next === this.wanted.length) this.turnToMoved();
    const ledger = this.ledger ?? (await this.locate());
    const { keys, wanted, madeAfter } = this;
    const { entries, pages } = this.plan(ledger);
    const reads = [...pages].filter(([, page]) => !page);
    await Promise.all(reads.map(async ([address]) => pages.set(address, await this.pages.read(this.log, address))));
    const found: Found = { places: [], results: [] };
    let last: PageAddress | undefined;
    for (const entry of entries) {
      const at = wanted[this.next++] as number;
      if (entry < 0) continue;
      const address = ledger.pageAt(entry);
      const page = pages.get(address);
      if (!page) this.moved?.push(at);
      if (!page || !holds(page, ledger.slotAt(entry), keys, at, madeAfter)) continue;
      found.places.push(at);
      found.results.push(resultIn(page, ledger.slotAt(entry)));
      if (address !== last) this.onUse((last = address));
    }
    return found;
  }

  /** A loop of its own, in which the processor can wait for several parts of a large index at once. */
  private async locate(): Promise<IndexedLedger> {
    await this.log.catchUp();
    const { ledger } = this.log;
    this.entries = this.wanted.map((at) => ledger.placeOf(this.keys, at * keyBytes));
    return (this.ledger = ledger);
  }

  private turnToMoved(): void {
    [this.wanted, this.next] = [this.moved ?? [], 0];
    this.moved = this.ledger = undefined;
  }

  /** Where the entries of the next keys are, or -1; and their pages, as far as those are in memory. */
  private plan(ledger: IndexedLedger): { entries: number[]; pages: Map<PageAddress, Buffer | undefined> } {
    const { wanted } = this;
    const entries: number[] = [];
    const pages = new Map<PageAddress, Buffer | undefined>();
    let [resultBytes, readBytes] = [0, 0];
    for (let next = this.next; next < wanted.length && resultBytes < chunkBytes && readBytes < mostReadBytes; next++) {
      let entry = this.entries[next] as number;
      const address = entry < 0 ? undefined : ledger.pageAt(entry);
      if (address && !pages.has(address)) {
        if (ledger.segments.has(address.segment.id)) {
          const page = this.pages.peek(address);
          pages.set(address, page);
          if (!page) readBytes += address.to - address.from;
        } else entry = -1;
      }
      if (address && entry >= 0) resultBytes += (address.to - address.from) / address.count;
      entries.push(entry);
    }
    return { entries, pages };
  }
}
