import { Datum, digest, type Rows } from '@spillway/values';
import { misfit } from '../../kernel/expect-rows.ts';
import { RowQueue } from '../../kernel/row-queue.ts';
import type { StoreChunk } from '../../fan-out/copy-out.ts';
import { ChunkWriter } from './chunk-writer.ts';

export type Row = Record<string, unknown>;

/** The keys of a join's rows, numbered in the order of their first rows. */
export class JoinKeys {
  /** The rows that have not been given their matches yet. */
  readonly left = new RowQueue();
  /** For each row, the number of its key; -1 for a null key. */
  readonly keyOfRow: number[] = [];
  /** For each key, how many rows have it. */
  readonly rowsOfKey: number[] = [];
  /** Two maps, so that the digest of a Date or an array never meets a text key that looks the same. */
  private readonly plain = new Map<unknown, number>();
  private readonly compound = new Map<unknown, number>();

  constructor(
    private readonly on: string,
    /** Whether rows with equal keys share one lookup. */
    private readonly isShared: boolean,
    private readonly store: StoreChunk,
  ) {}

  /** Resolves with the keys that no earlier row has. */
  async add(rows: Rows): Promise<Rows> {
    const keys = new ChunkWriter(this.store);
    for await (const batch of rows.batches()) {
      for (const row of batch as (Row | null)[]) this.keyOfRow.push(this.numberOf(row, keys));
      if (!(await keys.flush())) break;
    }
    this.left.add(rows);
    return keys.finish();
  }

  private numberOf(row: Row | null, keys: ChunkWriter): number {
    if (typeof row !== 'object' || Array.isArray(row))
      throw misfit(`Row ${this.keyOfRow.length}`, Datum.of(row), 'A join needs rows that are objects.');
    const key = row && Object.hasOwn(row, this.on) ? row[this.on] : undefined;
    if (key === null || key === undefined) return -1;
    let number: number | undefined;
    if (this.isShared) {
      const [known, identity] = typeof key === 'object' ? [this.compound, digest(key)] : [this.plain, key];
      number = known.get(identity);
      if (number === undefined) known.set(identity, this.rowsOfKey.length);
    }
    if (number === undefined) keys.push(key);
    number ??= this.rowsOfKey.length;
    this.rowsOfKey[number] = (this.rowsOfKey[number] ?? 0) + 1;
    return number;
  }
}
