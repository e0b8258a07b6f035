import { Beacons } from './beacons.ts';
import { buckets } from '../store/buckets.ts';
import { storageError } from '../errors.ts';
import { numberAt } from '../store/fields.ts';
import { returnMessage } from '../ports/messages.ts';
import type { TableStore } from '../store/table-store.ts';
import type { Tables } from '../store/tables.ts';

/** The open engines that hold leases, write blobs or have announced a worker. One that only inspects never joins. */
export class Members {
  readonly #store: TableStore;
  readonly #beacons: Beacons;
  #joining: Promise<number> | undefined;
  #id: number | undefined;
  #others: readonly { readonly id: number; readonly address: string }[] = [];

  constructor(store: TableStore) {
    this.#store = store;
    this.#beacons = new Beacons(store.dir);
  }

  /** Resolves with this engine's member id. */
  join(): Promise<number> {
    return (this.#joining ??= this.#register().catch((error: unknown) => {
      this.#joining = undefined;
      throw storageError(this.#store.dir, error);
    }));
  }

  /** Whether a member that `removeDead` last saw may have died since. */
  get hasLostTouch(): boolean {
    return this.#others.some(({ address }) => !this.#beacons.isWatched(address));
  }

  /** Removes the members that have died, with their workers, and returns their leases to the queues. */
  async removeDead(): Promise<void> {
    this.#others = this.#store
      .now((tables) => [...tables.entries(buckets.members)])
      .filter(({ key }) => key !== this.#id)
      .map(({ key, value }) => ({ id: key, address: Buffer.from(value).toString() }));
    await Promise.all(
      this.#others.map(async ({ id, address }) => {
        if (await this.#beacons.isLit(address)) return;
        this.#store.now((tables) => {
          removeMember(tables, id);
        });
        this.#beacons.clear(address);
      }),
    );
  }

  async living(): Promise<number[]> {
    await this.removeDead();
    return this.#store.now((tables) => Array.from(tables.entries(buckets.members), ({ key }) => key));
  }

  async leave(): Promise<void> {
    try {
      const id = await this.#joining;
      if (id === undefined) return;
      await this.#store.later((tables) => {
        removeMember(tables, id);
      });
    } finally {
      await this.#beacons.close();
    }
  }

  async #register(): Promise<number> {
    // Refuses, if the store is closed, before a socket is opened.
    this.#store.now(() => undefined);
    const address = await this.#beacons.light();
    return (this.#id = this.#store.now((tables) => {
      const id = tables.newKey();
      tables.put(buckets.members, id, Buffer.from(address));
      return id;
    }));
  }
}

function removeMember(tables: Tables, member: number): void {
  for (const { key } of [...tables.entries(buckets.held(member))]) returnMessage(tables, member, key, 0);
  for (const { key, value } of [...tables.entries(buckets.workers)]) {
    if (numberAt(value, 0) === member) tables.remove(buckets.workers, key);
  }
  tables.remove(buckets.members, member);
}
