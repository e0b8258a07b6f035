/** A value, or `null` for a key that has been removed. */
export type Change = Uint8Array | null;

/** One bucket's changes since the last checkpoint, in key order. */
export class Overlay {
  readonly keys: number[] = [];
  readonly changes = new Map<number, Change>();
  /** A place in the log, inside the frame of the last change that must be on disk before anyone hears of it. */
  lastingOffset = 0;

  set(key: number, change: Change): void {
    if (!this.changes.has(key)) {
      if (key > (this.keys.at(-1) ?? -1)) this.keys.push(key);
      else this.keys.splice(this.countBelow(key), 0, key);
    }
    this.changes.set(key, change);
  }

  drop(key: number): void {
    if (this.changes.delete(key)) this.keys.splice(this.countBelow(key), 1);
  }

  countBelow(key: number): number {
    let low = 0;
    let high = this.keys.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.keys[middle] ?? Infinity) < key) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
