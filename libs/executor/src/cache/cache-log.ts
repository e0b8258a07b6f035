import { decodeReplaceable, encodeMessage, FormatError, isEngineError, type LogRecord } from '@spillway/engine';
import pLimit from 'p-limit';
import type { CacheStore } from './cache-store.ts';
import { inTurns } from './in-turns.ts';
import type { Ledger } from './ledger.ts';
import { inRuns, pagesOf } from './pages.ts';
import { printBytes } from './key-index.ts';
import { blobName, logOf, ownerOf, type Added, type CacheRecord, type ReadRecord, type Segment } from './records.ts';

/** A segment's size is also how finely the least recently used entries are told from the others. */
export const mostInSegment = { bytes: 2 * 1024 * 1024, entries: 2048 };
/** Up to this, a segment goes into its record, since a blob costs an embedded store several syncs. */
const smallBytes = 16 * 1024;
export const mostIdsInRecord = 500;

export type SegmentTerms = Pick<Added, 'version' | 'usedAt' | 'expiresAt' | 'copiedFrom' | 'replaces'>;

/** Reads and writes the log and the blobs of one node's cache. Any number of processes may. Its calls reject as the engine's do. */
export class CacheLog<L extends Ledger = Ledger> {
  ledger: L;
  /** Resolves when `ledger` has all that was stored before the call. It may then be another object. */
  readonly catchUp = inTurns(() => this.readOn());
  private readonly name: string;
  private forgotten: L | undefined;

  constructor(
    readonly store: CacheStore,
    readonly node: string,
    private readonly newLedger: () => L,
  ) {
    this.name = logOf(node);
    this.ledger = newLedger();
  }

  /** Has the next `catchUp` read the log from its start. */
  forget(): void {
    this.forgotten = this.ledger;
  }

  append(record: CacheRecord): Promise<number> {
    return this.store.engine.logs.append(this.name, encodeMessage(record));
  }

  async *records(after = 0): AsyncGenerator<ReadRecord> {
    for await (const stored of this.store.engine.logs.read(this.name, after))
      yield { sequence: stored.sequence, record: this.open(stored), bytes: stored.bytes.length };
  }

  /** Without `upTo`, all of them. */
  removeRecords(upTo?: number): Promise<void> {
    return this.store.engine.logs.remove(this.name, upTo);
  }

  /** Stores the entries, in as many segments as they need. */
  async add(entries: readonly Buffer[], terms: SegmentTerms): Promise<void> {
    const runs = inRuns(entries, mostInSegment.bytes, mostInSegment.entries);
    const adding = runs.map((own) => this.addSegment(own, terms));
    await Promise.allSettled(adding);
    await Promise.all(adding);
  }

  async noteUses(dates: readonly (readonly [id: string, date: number])[]): Promise<void> {
    for (let from = 0; from < dates.length; from += mostIdsInRecord)
      await this.append({ type: 'used', dates: dates.slice(from, from + mostIdsInRecord) });
  }

  /** The blobs go first, so that this makes room in a store that is full. */
  async drop(segments: readonly Pick<Segment, 'id' | 'blobBytes'>[]): Promise<void> {
    for (let from = 0; from < segments.length; from += mostIdsInRecord) {
      const some = segments.slice(from, from + mostIdsInRecord);
      await this.removeBlobs(some);
      await this.append({ type: 'dropped', ids: some.map(({ id }) => id) }).catch(unlessFull);
    }
  }

  async removeBlobs(segments: readonly Pick<Segment, 'id' | 'blobBytes'>[]): Promise<void> {
    const { blobs } = this.store.engine;
    const stored = segments.filter(({ blobBytes }) => blobBytes > 0);
    await pLimit(16).map(stored, ({ id }) => blobs.remove(ownerOf(id)));
  }

  /** Unchecked; undefined if it is no longer there. */
  async readPage({ id, blobBytes, sequence }: Segment, from: number, to: number): Promise<Uint8Array | undefined> {
    if (blobBytes > 0) {
      return this.store.engine.blobs.getPiece(ownerOf(id), blobName, from, to).catch((error: unknown) => {
        if (!isEngineError(error, 'missing')) throw error;
        return undefined;
      });
    }
    for await (const { record } of this.records(sequence - 1))
      return record?.type === 'added' && record.id === id ? record.page : undefined;
    return undefined;
  }

  /** The record goes first, so that a process that dies here leaves no blob that nothing refers to. */
  private async addSegment(entries: readonly Buffer[], terms: SegmentTerms): Promise<void> {
    const { engine, uniqueId } = this.store;
    const id = uniqueId();
    const made = pagesOf(entries);
    const [counts, pages] = [made.map(({ count }) => count), made.map(({ bytes }) => bytes)];
    const sizes = pages.map(({ length }) => length);
    const page = pages.length === 1 && (sizes[0] as number) <= smallBytes ? pages[0] : undefined;
    const prints = Buffer.allocUnsafe(entries.length * printBytes);
    entries.forEach((entry, at) => entry.copy(prints, at * printBytes, 0, printBytes));
    await this.append({ type: 'added', id, counts, sizes, prints, page, ...terms });
    if (page) return;
    const blob = [{ id, blobBytes: 1 }];
    await engine.blobs.putPieces(ownerOf(id), blobName, pages).catch(async (error: unknown) => {
      await this.drop(blob);
      throw error;
    });
    // Whoever cleared the cache meanwhile may have found no blob to remove.
    await this.catchUp();
    if (this.ledger.clearing > 0 && !this.ledger.segments.has(id)) await this.removeBlobs(blob);
  }

  private async readOn(): Promise<void> {
    const last = await this.store.engine.logs.last(this.name);
    const { ledger } = this;
    if (ledger !== this.forgotten) {
      if (ledger.sequence === (last?.sequence ?? 0)) return;
      if (ledger.sequence > 0 && (await this.readInto(ledger))) return;
    }
    const fresh = this.newLedger();
    // A rewrite may move a record from ahead of this reader to beyond the end of its reading, so it reads on once more.
    if (await this.readInto(fresh)) for await (const each of this.records(fresh.sequence)) fresh.apply(each);
    [this.ledger, this.forgotten] = [fresh, undefined];
  }

  /** False if the last record that the ledger has taken is gone, since later ones may then be gone too. */
  private async readInto(ledger: L): Promise<boolean> {
    let isJoined = ledger.sequence === 0;
    for await (const each of this.records(Math.max(0, ledger.sequence - 1))) {
      if (isJoined) ledger.apply(each);
      else if (each.sequence === ledger.sequence) isJoined = true;
      else break;
    }
    return isJoined;
  }

  private open({ bytes }: LogRecord): CacheRecord | undefined {
    try {
      return decodeReplaceable(bytes, `The cache of ${this.node}`, this.store.logger) as CacheRecord | undefined;
    } catch (error) {
      if (error instanceof FormatError) return undefined;
      throw error;
    }
  }
}

export function unlessFull(error: unknown): undefined {
  if (!isEngineError(error, 'full')) throw error;
}
