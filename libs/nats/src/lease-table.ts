/** Memory shared with the keeper thread. A slot's version is odd while it holds an ack subject. */
export interface LeasePage {
  readonly versions: Int32Array;
  readonly lengths: Int32Array;
  readonly subjects: Uint8Array;
}

const PAGE_SLOTS = 256;
const SLOT_BYTES = 384;

/**
 * The leases that this process holds, where the keeper thread can read them while the main thread is blocked.
 * Taking and freeing a slot sends no message; only a new page does.
 */
export class LeaseTable {
  readonly pages: LeasePage[] = [];
  readonly #free: number[] = [];
  readonly #pageAdded: (page: LeasePage) => void;

  constructor(pageAdded: (page: LeasePage) => void) {
    this.#pageAdded = pageAdded;
  }

  take(ackSubject: string): number {
    if (this.#free.length === 0) this.#addPage();
    const slot = this.#free.pop()!;
    const { versions, lengths, subjects } = this.pages[Math.floor(slot / PAGE_SLOTS)]!;
    const index = slot % PAGE_SLOTS;
    lengths[index] = (subjects as Buffer).write(ackSubject, index * SLOT_BYTES, SLOT_BYTES);
    Atomics.add(versions, index, 1);
    return slot;
  }

  free(slot: number): void {
    Atomics.add(this.pages[Math.floor(slot / PAGE_SLOTS)]!.versions, slot % PAGE_SLOTS, 1);
    this.#free.push(slot);
  }

  #addPage(): void {
    const page = {
      versions: new Int32Array(new SharedArrayBuffer(PAGE_SLOTS * 4)),
      lengths: new Int32Array(new SharedArrayBuffer(PAGE_SLOTS * 4)),
      subjects: Buffer.from(new SharedArrayBuffer(PAGE_SLOTS * SLOT_BYTES)),
    };
    const end = this.pages.push(page) * PAGE_SLOTS;
    for (let slot = end - 1; slot >= end - PAGE_SLOTS; slot--) this.#free.push(slot);
    this.#pageAdded(page);
  }
}
