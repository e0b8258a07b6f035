import { join } from 'node:path';
import { ABORT } from 'lmdb';
import { CheckedTree, type Direction } from './checked-tree.ts';
import { damagedData, namingDamage } from '../errors.ts';
import { numberAt, packNumbers } from '../store/fields.ts';
import { encodeKey, numberOf } from '../store/keys.ts';
import { dataFile, type Lmdb } from './open-lmdb.ts';
import type { Change } from '../store/overlay.ts';

export interface Entry {
  readonly key: number;
  readonly value: Uint8Array;
}

export interface Checkpoint {
  readonly generation: number;
  readonly lastKey: number;
  readonly usedBytes: number;
  /** False until a new log is on disk. Until then, whatever has the log's name counts for nothing. */
  readonly hasLog: boolean;
}

export const formatVersion = 2;
/** Holds the format's number, where other versions of Spillway look for it. */
export const formatKey = encodeKey('', 0);
export const checkpointKey = encodeKey('', 1);

/** The store as of its last checkpoint, in LMDB. Its write lock is the lock of the whole store. */
export class Base {
  readonly path: string;
  readonly tree: CheckedTree;
  readonly #db: Lmdb;

  constructor(db: Lmdb, dir: string) {
    this.path = join(dir, dataFile);
    this.tree = new CheckedTree(db, this.path);
    this.#db = db;
  }

  /**
   * Runs `work` under the lock, which the kernel frees if its holder dies. Reads take it too: LMDB's read transactions are
   * registered by process id, which two containers can share.
   */
  locked(work: () => void): void {
    this.#transact(() => {
      work();
      return ABORT;
    });
  }

  /** As `locked`, and what `work` writes is on disk when this returns. */
  committed<T>(work: () => T): T {
    return this.#transact(work);
  }

  checkpoint(): Checkpoint {
    const value = this.tree.get(checkpointKey);
    if (!value) throw damagedData(this.path, 'has lost its checkpoint record');
    requireFormat(numberAt(value, 0), formatVersion);
    return {
      generation: numberAt(value, 1),
      lastKey: numberAt(value, 2),
      usedBytes: numberAt(value, 3),
      hasLog: numberAt(value, 4) === 1,
    };
  }

  setCheckpoint({ generation, lastKey, usedBytes, hasLog }: Checkpoint): void {
    this.tree.put(checkpointKey, packNumbers(formatVersion, generation, lastKey, usedBytes, Number(hasLog)));
  }

  get(bucket: string, key: number): Uint8Array | undefined {
    return this.tree.get(encodeKey(bucket, key));
  }

  set(bucket: string, key: number, change: Change): void {
    if (change) this.tree.put(encodeKey(bucket, key), change);
    else this.tree.remove(encodeKey(bucket, key));
  }

  /** The entries with positive keys, from `from` on. */
  *entries(bucket: string, from: number, direction: Direction): Generator<Entry, void> {
    const end = encodeKey(bucket, direction === 'down' ? 0 : Infinity);
    for (const { key, value } of this.tree.range(encodeKey(bucket, from), end, direction)) {
      yield { key: numberOf(key), value };
    }
  }

  close(): Promise<void> {
    return this.#db.close();
  }

  #transact<T>(work: () => T): T {
    try {
      return this.#db.transactionSync(work);
    } catch (error) {
      throw namingDamage(this.path, error);
    }
  }
}

export function requireFormat(found: number, wanted: number): void {
  if (found !== wanted) throw new Error(`it has format ${String(found)}, from another version of Spillway`);
}
