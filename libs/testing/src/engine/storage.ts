import type { IndexEntry, IndexName, LogRecord } from '@spillway/engine';
import { engineError } from './errors.ts';

/** The server's logs, blobs and indexes. */
export class Storage {
  protected readonly logs = new Map<string, LogRecord[]>();
  protected readonly blobs = new Map<string, Map<string, Uint8Array>>();
  protected readonly indexes = new Map<IndexName, Map<string, IndexEntry>>();
  protected sequence = 0;
  private position = 0;
  private usedBytes = 0;

  constructor(
    private readonly maxBytes: number,
    readonly pageSize: number,
  ) {}

  get fullness(): number {
    return this.usedBytes / this.maxBytes;
  }

  /** Calls back once all that has been written is safe, which in memory is at once. */
  afterSync(answer: () => void): void {
    answer();
  }

  append(log: string, bytes: Uint8Array, expected: number | undefined): number {
    const records = this.logs.get(log) ?? [];
    if (expected !== undefined && expected !== (records.at(-1)?.sequence ?? 0))
      throw engineError('conflict', `${log} is not at sequence ${expected}.`);
    this.use(bytes.length);
    records.push({ sequence: ++this.sequence, bytes });
    this.logs.set(log, records);
    return this.sequence;
  }

  recordsAfter(log: string, after: number): LogRecord[] {
    return (this.logs.get(log) ?? []).filter(({ sequence }) => sequence > after).slice(0, this.pageSize);
  }

  last(log: string): LogRecord | undefined {
    return this.logs.get(log)?.at(-1);
  }

  removeLog(log: string, upTo = Infinity): void {
    const records = this.logs.get(log) ?? [];
    for (const { sequence, bytes } of records) if (sequence <= upTo) this.usedBytes -= bytes.length;
    const later = records.filter(({ sequence }) => sequence > upTo);
    if (later.length > 0) this.logs.set(log, later);
    else this.logs.delete(log);
  }

  putBlob(owner: string, name: string, bytes: Uint8Array): void {
    const owned = this.blobs.get(owner) ?? new Map<string, Uint8Array>();
    if (!owned.has(name)) this.use(bytes.length);
    this.blobs.set(owner, owned.set(name, bytes));
  }

  blob(owner: string, name: string): Uint8Array {
    const bytes = this.blobs.get(owner)?.get(name);
    if (!bytes) throw engineError('missing', `There is no blob ${owner}/${name}.`);
    return bytes;
  }

  removeBlobs(owner: string): void {
    for (const bytes of this.blobs.get(owner)?.values() ?? []) this.usedBytes -= bytes.length;
    this.blobs.delete(owner);
  }

  putEntry(index: IndexName, key: string, bytes: Uint8Array): void {
    const entries = this.indexes.get(index) ?? new Map<string, IndexEntry>();
    entries.delete(key);
    this.indexes.set(index, entries.set(key, { key, position: ++this.position, bytes }));
  }

  removeEntry(index: IndexName, key: string): void {
    this.indexes.get(index)?.delete(key);
  }

  indexSize(index: IndexName): number {
    return this.indexes.get(index)?.size ?? 0;
  }

  entriesBefore(index: IndexName, before: number): IndexEntry[] {
    const entries = [...(this.indexes.get(index)?.values() ?? [])];
    return entries
      .filter(({ position }) => position < before)
      .slice(-this.pageSize)
      .reverse();
  }

  private use(bytes: number): void {
    if (this.usedBytes + bytes > this.maxBytes) throw engineError('full', 'The store is full.');
    this.usedBytes += bytes;
  }
}
