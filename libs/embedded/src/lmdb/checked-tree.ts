import { crc32 } from 'node:zlib';
import { damagedData } from '../errors.ts';
import { checkedBytes, describeKey } from '../store/keys.ts';
import type { Lmdb } from './open-lmdb.ts';

export type Direction = 'up' | 'down';

/** Every other key lies between these two, so a walk that meets neither has been cut off by damage. */
const bounds = [Buffer.of(0), Buffer.of(0xff)];
const checksumBytes = 4;

/**
 * LMDB's tree, with a checksum after each value, since LMDB has none. Reads throw `damaged`.
 *
 * Damage to a key would make an entry look absent. A search that such a key leads astray ends next to that key, or between
 * keys that are out of order, so an entry is only taken for absent once both its neighbours have been checked.
 */
export class CheckedTree {
  readonly #db: Lmdb;
  readonly #path: string;

  constructor(db: Lmdb, path: string) {
    this.#db = db;
    this.#path = path;
  }

  /** Needed once, before the first read. */
  addBounds(): void {
    for (const key of bounds) this.put(key, new Uint8Array());
  }

  get(key: Buffer): Buffer | undefined {
    const stored = this.#db.getBinary(key);
    if (stored) return this.#unseal(key, stored);
    if (this.#nearest(key, 'up').equals(key) || this.#nearest(key, 'down').equals(key)) throw this.#damageAt(key);
    return undefined;
  }

  put(key: Buffer, value: Uint8Array): void {
    const stored = Buffer.allocUnsafe(value.length + checksumBytes);
    stored.set(value);
    stored.writeUInt32LE(checksumOf(key, stored.subarray(0, value.length)), value.length);
    this.#db.putSync(key, stored);
  }

  remove(key: Buffer): void {
    this.#db.removeSync(key);
  }

  /** The entries from `start` up to, and without, `end`. */
  *range(start: Buffer, end: Buffer, direction: Direction): Generator<{ key: Buffer; value: Buffer }, void> {
    const step = direction === 'up' ? 1 : -1;
    const hasStart = this.#nearest(start, direction === 'up' ? 'down' : 'up').equals(start);
    let previous: Buffer | undefined;
    for (const { key, value: stored } of this.#db.getRange({ start, reverse: direction === 'down' })) {
      const order = key.compare(previous ?? start) * step;
      if (order !== (hasStart && !previous ? 0 : 1)) throw this.#damageAt(key);
      const value = this.#unseal(key, stored as Buffer);
      if (key.compare(end) * step >= 0) return;
      yield { key, value };
      previous = key;
    }
    throw this.#damageAt(previous ?? start);
  }

  /** The first key from `start` on. */
  #nearest(start: Buffer, direction: Direction): Buffer {
    const [entry] = this.#db.getRange({ start, reverse: direction === 'down' });
    if (!entry || entry.key.compare(start) === (direction === 'up' ? -1 : 1)) throw this.#damageAt(start);
    this.#unseal(entry.key, entry.value as Buffer);
    return entry.key;
  }

  #unseal(key: Buffer, stored: Buffer): Buffer {
    const length = stored.length - checksumBytes;
    const value = stored.subarray(0, length);
    if (length < 0 || checksumOf(key, value) !== stored.readUInt32LE(length)) throw this.#damageAt(key);
    return value;
  }

  #damageAt(key: Buffer): Error {
    return damagedData(this.#path, `is damaged at or next to ${describeKey(key)}`);
  }
}

function checksumOf(key: Buffer, value: Buffer): number {
  const ofKey = crc32(key, value.length);
  const checked = value.subarray(0, checkedBytes(key, value));
  // Given an empty buffer, zlib may forget the checksum so far.
  return checked.length > 0 ? crc32(checked, ofKey) : ofKey;
}
