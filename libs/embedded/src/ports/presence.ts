import type { Liveness, Presence } from '@spillway/engine';
import { buckets } from '../store/buckets.ts';
import { packEnvelope, unpackEnvelope, type Envelope } from '../store/fields.ts';
import type { Members } from '../processes/members.ts';
import type { TableStore } from '../store/table-store.ts';

/** The kernel always knows whether a process exists, so no worker is ever `silent`. */
export class EmbeddedPresence implements Presence {
  readonly #store: TableStore;
  readonly #members: Members;

  constructor(store: TableStore, members: Members) {
    this.#store = store;
    this.#members = members;
  }

  async announce(worker: string, bytes: Uint8Array): Promise<void> {
    const member = await this.#members.join();
    await this.#store.later((tables) => {
      const earlier = [...tables.entries(buckets.workers)].find(({ value }) => unpackEnvelope(value).name === worker);
      tables.put(
        buckets.workers,
        earlier?.key ?? tables.newKey(),
        packEnvelope({ number: member, name: worker, bytes }),
      );
    });
  }

  async probe(worker: string): Promise<Liveness> {
    return (await this.#living()).some(({ name }) => name === worker) ? 'alive' : 'gone';
  }

  async list(): Promise<Uint8Array[]> {
    return (await this.#living()).map(({ bytes }) => bytes);
  }

  async #living(): Promise<Envelope[]> {
    await this.#members.removeDead();
    return this.#store.later((tables) =>
      Array.from(tables.entries(buckets.workers), ({ value }) => unpackEnvelope(value)),
    );
  }
}
