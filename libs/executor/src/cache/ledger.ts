import { sum, type Added, type ReadRecord, type Segment } from './records.ts';

/** A process that dies while it tidies a log keeps others from that for this long. */
const turnMs = 60_000;

/** The fold of a node's log: which segments it has, and when each was last used. */
export class Ledger {
  readonly segments = new Map<string, Segment>();
  /** The segments that were cleared, and whose blobs may still be there. */
  readonly cleared: Segment[] = [];
  /** Of the last record. */
  sequence = 0;
  /** The bytes of all the records. */
  logBytes = 0;
  /** Totals of `segments`. `small` counts those with no blob. */
  readonly live = { entries: 0, recordBytes: 0, blobBytes: 0, small: 0 };
  /** The record that gave a process its turn to tidy the log. */
  turn = { at: -Infinity, sequence: 0 };
  /** The sequence of the last record that cleared it. */
  clearing = 0;

  apply({ record, sequence, bytes }: ReadRecord): void {
    if (record?.type === 'added') this.add(record, sequence, bytes);
    else if (record?.type === 'dropped') for (const id of record.ids) this.drop(id);
    else if (record?.type === 'used') for (const [id, date] of record.dates) this.use(id, date);
    else if (record?.type === 'cleared') this.clear(sequence);
    else if (record?.type === 'tidying' && !this.isBeingTidied(record.at)) this.turn = { at: record.at, sequence };
    else if (record?.type === 'tidied') this.endTurn(record.isRewritten);
    this.sequence = sequence;
    this.logBytes += bytes;
  }

  /** A turn that was taken in the future is from before the clock was set back. */
  isBeingTidied(date: number): boolean {
    return Math.abs(date - this.turn.at) < turnMs;
  }

  protected added?(segment: Segment, record: Added): void;

  private add(record: Added, sequence: number, recordBytes: number): void {
    const { id, usedAt, expiresAt, counts, sizes, page, copiedFrom = Infinity, replaces = [] } = record;
    const known = this.segments.get(id);
    if (known) return void (known.sequence = sequence);
    const blobBytes = page ? 0 : sum(sizes);
    const segment = { id, entries: sum(counts), recordBytes, blobBytes, expiresAt, sequence, usedAt };
    if (copiedFrom < this.clearing) return void this.cleared.push(segment);
    for (const replaced of replaces) this.drop(replaced);
    this.segments.set(id, segment);
    this.count(segment, 1);
    this.added?.(segment, record);
  }

  private use(id: string, date: number): void {
    const segment = this.segments.get(id);
    if (segment) segment.usedAt = Math.max(segment.usedAt, date);
  }

  private drop(id: string): void {
    const segment = this.segments.get(id);
    if (segment) this.count(segment, -1);
    this.segments.delete(id);
  }

  private clear(sequence: number): void {
    for (const segment of this.segments.values()) {
      this.cleared.push(segment);
      this.drop(segment.id);
    }
    this.clearing = sequence;
  }

  private endTurn(isRewritten: boolean): void {
    this.turn = { at: -Infinity, sequence: 0 };
    if (isRewritten) this.logBytes = this.live.recordBytes;
  }

  private count({ entries, recordBytes, blobBytes }: Segment, sign: 1 | -1): void {
    const { live } = this;
    live.entries += sign * entries;
    live.recordBytes += sign * recordBytes;
    live.blobBytes += sign * blobBytes;
    if (blobBytes === 0) live.small += sign;
  }
}
