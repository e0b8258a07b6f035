/** Memory shared with the keeper thread. A slot's version is odd while it holds an ack subject. */
export interface LeasePage {
  readonly versions: Int32Array;
  readonly lengths: Int32Array;
  readonly subjects: Uint8Array;
}

export interface Slot {
  readonly page: LeasePage;
  readonly index: number;
}

const PAGE_SLOTS = 256;
const SLOT_BYTES = 384;

/**
 * The leases that this process holds, where the keeper thread can read them while the main thread is blocked.
 * Taking and freeing a slot sends no message; only a new page does.
 */
export class LeaseTable {
  readonly pages: LeasePage[] = [];
  readonly #free: Slot[] = [];
  readonly #pageAdded: (page: LeasePage) => void;

  constructor(pageAdded: (page: LeasePage) => void) {
    this.#pageAdded = pageAdded;
  }

  take(ackSubject: string): Slot {
    const slot = this.#free.pop() ?? this.#addPage();
    const { page, index } = slot;
    page.lengths[index] = (page.subjects as Buffer).write(ackSubject, index * SLOT_BYTES, SLOT_BYTES);
    Atomics.add(page.versions, index, 1);
    return slot;
  }

  free(slot: Slot): void {
    Atomics.add(slot.page.versions, slot.index, 1);
    this.#free.push(slot);
  }

  /** Returns the new page's first slot, and lists the others as free. */
  #addPage(): Slot {
    const page = {
      versions: new Int32Array(new SharedArrayBuffer(PAGE_SLOTS * 4)),
      lengths: new Int32Array(new SharedArrayBuffer(PAGE_SLOTS * 4)),
      subjects: Buffer.from(new SharedArrayBuffer(PAGE_SLOTS * SLOT_BYTES)),
    };
    this.pages.push(page);
    for (let index = PAGE_SLOTS - 1; index > 0; index--) this.#free.push({ page, index });
    this.#pageAdded(page);
    return { page, index: 0 };
  }
}
