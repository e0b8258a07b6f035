/** Memory shared with the renewer thread. A slot's version is odd while it holds an ack subject. */
export interface LeasePage {
  readonly versions: Int32Array;
  readonly lengths: Int32Array;
  readonly subjects: Uint8Array;
}

export interface Slot {
  readonly page: LeasePage;
  readonly index: number;
}

export const RENEW: Uint8Array = Buffer.from('+WPI');

const PAGE_SLOTS = 256;
const SLOT_BYTES = 384;

/**
 * The leases that this process holds, where the renewer thread can read them while the main thread is blocked.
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

/** Returns a function that gives, for each round of renewals, the ack subjects to send `RENEW` to. `pages` may grow. */
export function renewalsOf(pages: readonly LeasePage[]): () => Generator<string> {
  const seenByPage: Int32Array[] = [];
  return function* () {
    for (const [at, { versions, lengths, subjects }] of pages.entries()) {
      const seen = (seenByPage[at] ??= new Int32Array(PAGE_SLOTS));
      for (let slot = 0; slot < PAGE_SLOTS; slot++) {
        const version = Atomics.load(versions, slot);
        // A lease is left alone in its first round: a renewal that crossed its release would undo the delay asked for.
        if ((version & 1) === 1 && version === seen[slot]) {
          const subject = Buffer.from(subjects.buffer, slot * SLOT_BYTES, lengths[slot]).toString();
          if (Atomics.load(versions, slot) === version) yield subject;
        }
        seen[slot] = version;
      }
    }
  };
}
