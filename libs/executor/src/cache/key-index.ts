/** A print is the start of a key: enough to find its entry, which has the whole key. */
export const printBytes = 8;

/** A hash table from prints to numbers below 2³² - 1. It takes 16 to 32 bytes for each, and none on the JavaScript heap. */
export class KeyIndex {
  size = 0;
  /** For each slot: the two halves of a print, and its number plus one, which is 0 if the slot is free. */
  private slots = new Int32Array(3 * 64);
  private mask = 63;

  /** The number of the print that starts at `offset`; -1 if it has none. */
  get(prints: Buffer, offset: number): number {
    const slot = this.slotOf(prints.readInt32LE(offset), prints.readInt32LE(offset + 4));
    return ((this.slots[slot + 2] as number) >>> 0) - 1;
  }

  set(prints: Buffer, offset: number, number: number): void {
    if (4 * this.size >= this.slots.length) this.grow();
    this.put(prints.readInt32LE(offset), prints.readInt32LE(offset + 4), number + 1);
  }

  private put(first: number, second: number, stored: number): void {
    const { slots } = this;
    const slot = this.slotOf(first, second);
    if (slots[slot + 2] === 0) this.size++;
    slots[slot] = first;
    slots[slot + 1] = second;
    slots[slot + 2] = stored;
  }

  /** Where the print is, or would go. */
  private slotOf(first: number, second: number): number {
    const { slots, mask } = this;
    for (let nth = first & mask; ; nth = (nth + 1) & mask) {
      const slot = 3 * nth;
      if (slots[slot + 2] === 0 || (slots[slot] === first && slots[slot + 1] === second)) return slot;
    }
  }

  private grow(): void {
    const old = this.slots;
    [this.slots, this.mask, this.size] = [new Int32Array(2 * old.length), 2 * this.mask + 1, 0];
    for (let slot = 0; slot < old.length; slot += 3)
      if (old[slot + 2] !== 0) this.put(old[slot] as number, old[slot + 1] as number, old[slot + 2] as number);
  }
}
