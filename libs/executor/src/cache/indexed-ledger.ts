import { KeyIndex, printBytes } from './key-index.ts';
import { Ledger } from './ledger.ts';
import { mostInPage } from './pages.ts';
import type { Added, Segment } from './records.ts';

/** Where a page is in its segment. */
export interface PageAddress {
  readonly segment: Segment;
  readonly from: number;
  readonly to: number;
  readonly count: number;
}

/** A ledger that also knows where the latest entry of each key is, for one version of its node. */
export class IndexedLedger extends Ledger {
  /** How many entries it has indexed, those of dropped segments included. */
  private indexed = 0;
  private readonly index = new KeyIndex();
  private readonly pages: PageAddress[] = [];

  constructor(
    private readonly version: string,
    /** Is given each page that came with its record. */
    private readonly onPage: (address: PageAddress, bytes: Uint8Array) => void,
  ) {
    super();
  }

  /** Whether a new one would take much less memory. */
  get isBloated(): boolean {
    return this.indexed > 1.25 * this.live.entries + 100_000;
  }

  /** The place of the entry whose key starts at `offset`, for `pageAt` and `slotAt`; -1 if it has none. */
  placeOf(keys: Buffer, offset: number): number {
    return this.index.get(keys, offset);
  }

  pageAt(place: number): PageAddress {
    return this.pages[Math.floor(place / mostInPage)] as PageAddress;
  }

  slotAt(place: number): number {
    return place % mostInPage;
  }

  protected override added(segment: Segment, { version, counts, sizes, prints, page }: Added): void {
    if (version !== this.version) return;
    let [from, offset] = [0, 0];
    counts.forEach((count, at) => {
      const address = { segment, from, to: (from += sizes[at] as number), count };
      const first = (this.pages.push(address) - 1) * mostInPage;
      for (let slot = 0; slot < count; slot++, offset += printBytes) this.index.set(prints, offset, first + slot);
      if (page) this.onPage(address, page);
    });
    this.indexed += segment.entries;
  }
}
