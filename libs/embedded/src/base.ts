import { hash } from 'node:crypto';
import { ABORT } from 'lmdb';
import { buckets } from './buckets.ts';
import { numberAt, packNumbers } from './fields.ts';
import { openLmdb, type Lmdb } from './open-lmdb.ts';
import type { Change } from './overlay.ts';

export interface Entry {
  readonly key: number;
  readonly value: Uint8Array;
}

export interface Checkpoint {
  readonly generation: number;
  readonly lastKey: number;
  readonly usedBytes: number;
}

export type Direction = 'up' | 'down';

const formatVersion = 1;
/** LMDB refuses a longer key. */
const maxKeyBytes = 1978;
const checkpointKey = encodeKey('', 0);

/** The store as of its last checkpoint, in LMDB. Its write lock is the lock of the whole store. */
export class Base {
  readonly #db: Lmdb;

  private constructor(db: Lmdb) {
    this.#db = db;
  }

  static async open(dir: string): Promise<Base> {
    const base = new Base(await openLmdb(dir));
    try {
      base.#claim();
      return base;
    } catch (error) {
      await base.close();
      throw error;
    }
  }

  /**
   * Runs `work` under the lock, which the kernel frees if its holder dies. Reads take it too: LMDB's read transactions are
   * registered by process id, which two containers can share.
   */
  locked(work: () => void): void {
    this.#db.transactionSync(() => {
      work();
      return ABORT;
    });
  }

  /** As `locked`, and what `work` writes is on disk when this returns. */
  committed(work: () => void): void {
    this.#db.transactionSync(work);
  }

  checkpoint(): Checkpoint {
    const value = this.#db.getBinaryFast(checkpointKey);
    if (!value) throw new Error('its checkpoint record is missing');
    return { generation: numberAt(value, 1), lastKey: numberAt(value, 2), usedBytes: numberAt(value, 3) };
  }

  setCheckpoint({ generation, lastKey, usedBytes }: Checkpoint): void {
    this.#db.putSync(checkpointKey, packNumbers(formatVersion, generation, lastKey, usedBytes));
  }

  get(bucket: string, key: number): Uint8Array | undefined {
    return this.#db.getBinary(encodeKey(bucket, key));
  }

  set(bucket: string, key: number, change: Change): void {
    if (change) this.#db.putSync(encodeKey(bucket, key), change);
    else this.#db.removeSync(encodeKey(bucket, key));
  }

  /** The entries with positive keys, from `from` on. */
  *entries(bucket: string, from: number, direction: Direction): Generator<Entry, void> {
    const reverse = direction === 'down';
    const range = { start: encodeKey(bucket, from), end: encodeKey(bucket, reverse ? 0 : Infinity), reverse };
    for (const { key, value } of this.#db.getRange(range)) yield { key: key.readDoubleBE(key.length - 8), value };
  }

  close(): Promise<void> {
    return this.#db.close();
  }

  #claim(): void {
    this.committed(() => {
      const value = this.#db.getBinary(checkpointKey);
      if (value) {
        const version = numberAt(value, 0);
        if (version !== formatVersion)
          throw new Error(`it has format ${String(version)}, from another version of Spillway`);
      } else if (this.#db.getKeysCount() > 0) {
        throw new Error('it holds the database of another program');
      } else {
        // Starting from the clock keeps a log left over from a deleted data file from being taken for this one's.
        this.setCheckpoint({ generation: Date.now(), lastKey: 0, usedBytes: 0 });
      }
    });
  }
}

/** The length keeps one bucket from being a prefix of another, and big-endian doubles that are not negative sort as bytes. */
function encodeKey(bucket: string, key: number): Buffer {
  const length = Buffer.byteLength(bucket);
  if (length + 10 > maxKeyBytes) return encodeKey(buckets.hashed(hash('sha256', bucket)), key);
  const bytes = Buffer.allocUnsafe(length + 10);
  bytes.writeUInt16BE(length, 0);
  bytes.write(bucket, 2);
  bytes.writeDoubleBE(key, length + 2);
  return bytes;
}
