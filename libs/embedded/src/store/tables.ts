import type { Base, Checkpoint, Entry } from '../lmdb/base.ts';
import { buckets, mustLast } from './buckets.ts';
import type { Direction } from '../lmdb/checked-tree.ts';
import type { LogFrame, Write } from '../log/frames.ts';
import { Overlay } from './overlay.ts';
import type { Position, WriteAheadLog } from '../log/write-ahead-log.ts';

/** What an entry costs besides its bucket and value: its key and LMDB's node header. */
const entryOverheadBytes = 20;

const unread: Checkpoint = { generation: -1, lastKey: 0, usedBytes: 0, hasLog: true };

/**
 * The store's present content: the checkpoint in LMDB, under the commits in the write-ahead log. Used only under the
 * store's lock. The values that it returns are shared, and must be copied before they leave the engine.
 */
export class Tables {
  readonly #base: Base;
  readonly #log: WriteAheadLog;
  readonly #overlays = new Map<string, Overlay>();
  #checkpoint = unread;
  #uncommitted: Write[] = [];
  #lastKey = 0;
  #usedBytes = 0;
  #neededOffset = 0;

  constructor(base: Base, log: WriteAheadLog) {
    this.#base = base;
    this.#log = log;
  }

  get usedBytes(): number {
    return this.#usedBytes;
  }

  get lastKey(): number {
    return this.#lastKey;
  }

  get uncommittedWrites(): number {
    return this.#uncommitted.length;
  }

  /** How far the log must be on disk for what was read and written since the last call to survive a power cut. */
  takeNeeds(): Position {
    const offset = this.#neededOffset;
    this.#neededOffset = 0;
    return { generation: this.#checkpoint.generation, offset, lastKey: this.#lastKey };
  }

  /** A key above every other in the store, so that a sequence or an id is never used twice. */
  newKey(): number {
    return ++this.#lastKey;
  }

  get(bucket: string, key: number): Uint8Array | undefined {
    const change = this.#consult(bucket)?.changes.get(key);
    if (change !== undefined) return change ?? undefined;
    return key > this.#checkpoint.lastKey ? undefined : this.#base.get(bucket, key);
  }

  put(bucket: string, key: number, value: Uint8Array): void {
    this.#usedBytes += sizeOf(bucket, value) - sizeOf(bucket, this.get(bucket, key));
    this.#write({ bucket, key, change: value });
  }

  /** Returns what was there. */
  remove(bucket: string, key: number): Uint8Array | undefined {
    const value = this.get(bucket, key);
    if (!value) return undefined;
    this.#usedBytes -= sizeOf(bucket, value);
    this.#write({ bucket, key, change: null });
    return value;
  }

  /** Counts bytes that are kept outside the tables. Goes with a write, or is not stored. */
  charge(bytes: number): void {
    this.#usedBytes += bytes;
  }

  /** The entries with positive keys, from `from` on. The bucket must not change while they are read. */
  *entries(bucket: string, from = 1, direction: Direction = 'up'): Generator<Entry, void> {
    const overlay = this.#consult(bucket) ?? new Overlay();
    const step = direction === 'up' ? 1 : -1;
    let index = direction === 'up' ? overlay.countBelow(from) : overlay.countBelow(from + 1) - 1;

    function* changesUpTo(limit: number): Generator<Entry, void> {
      for (let key = overlay.keys[index]; key && key * step <= limit * step; key = overlay.keys[(index += step)]) {
        const value = overlay.changes.get(key);
        if (value) yield { key, value };
      }
    }

    if (direction === 'down' || from <= this.#checkpoint.lastKey) {
      for (const entry of this.#base.entries(bucket, from, direction)) {
        yield* changesUpTo(entry.key);
        if (!overlay.changes.has(entry.key)) yield entry;
      }
    }
    yield* changesUpTo(step * Infinity);
  }

  /** Takes in what other processes have committed. Throws `damaged`, with the commits before the damage taken in. */
  catchUp(): void {
    const checkpoint = this.#base.checkpoint();
    if (checkpoint.generation !== this.#checkpoint.generation) {
      this.#checkpoint = checkpoint;
      this.#overlays.clear();
      this.#setTotals(checkpoint);
      this.#log.rewind(checkpoint.generation, checkpoint.lastKey);
    }
    for (const frame of this.#log.unread()) {
      for (const write of frame.writes) this.#apply(write, this.#log.end.offset);
      this.#setTotals(frame);
    }
    this.#log.verify();
    this.#neededOffset = 0;
  }

  /** Returns whether there was anything to commit. */
  commit(): boolean {
    if (this.#uncommitted.length === 0) return false;
    this.#log.append({ lastKey: this.#lastKey, usedBytes: this.#usedBytes, writes: this.#uncommitted });
    this.#uncommitted = [];
    return true;
  }

  /** Undoes uncommitted writes, by having the next `catchUp` read everything again. */
  rollBack(): void {
    this.#uncommitted = [];
    this.#checkpoint = unread;
  }

  /** Moves the log's content into LMDB's open transaction. */
  writeCheckpoint(): void {
    for (const [bucket, { changes }] of this.#overlays) {
      for (const [key, change] of changes) this.#base.set(bucket, key, change);
    }
    const generation = this.#checkpoint.generation + 1;
    this.#base.setCheckpoint({ generation, lastKey: this.#lastKey, usedBytes: this.#usedBytes, hasLog: true });
  }

  #consult(bucket: string): Overlay | undefined {
    const overlay = this.#overlays.get(bucket);
    if (overlay) this.#neededOffset = Math.max(this.#neededOffset, overlay.lastingOffset);
    return overlay;
  }

  #setTotals({ lastKey, usedBytes }: LogFrame | Checkpoint): void {
    this.#lastKey = lastKey;
    this.#usedBytes = usedBytes;
  }

  #write(write: Write): void {
    this.#uncommitted.push(write);
    this.#apply(write, this.#log.end.offset + 1);
    this.#consult(write.bucket);
  }

  #apply({ bucket, key, change }: Write, offset: number): void {
    let overlay = this.#overlays.get(bucket);
    if (!overlay) this.#overlays.set(bucket, (overlay = new Overlay()));
    if (mustLast(bucket, key, !change)) overlay.lastingOffset = offset;
    // A key made since the checkpoint is not in LMDB, so there is nothing for its removal to hide.
    if (!change && key > this.#checkpoint.lastKey) overlay.drop(key);
    else overlay.set(key, change);
  }
}

/** That a process has the store open takes no room from its data. */
function sizeOf(bucket: string, value: Uint8Array | undefined): number {
  return value && bucket !== buckets.members ? entryOverheadBytes + bucket.length + value.length : 0;
}
