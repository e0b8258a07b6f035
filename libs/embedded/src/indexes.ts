import type { IndexEntry, Indexes, IndexName } from '@spillway/protocol';
import { buckets } from './buckets.ts';
import { numberAt, packEnvelope, packNumbers, unpackEnvelope } from './fields.ts';
import type { Store } from './store.ts';
import type { Tables } from './tables.ts';

export class EmbeddedIndexes implements Indexes {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  put(index: IndexName, key: string, bytes: Uint8Array): Promise<void> {
    return this.#store.later((tables) => {
      this.#store.requireRoom(tables);
      removeEntry(tables, index, key);
      const position = tables.newKey();
      tables.put(buckets.indexKey(index, key), 0, packNumbers(position));
      tables.put(buckets.index(index), position, packEnvelope({ number: 0, name: key, bytes }));
    });
  }

  remove(index: IndexName, key: string): Promise<void> {
    return this.#store.later((tables) => {
      removeEntry(tables, index, key);
    });
  }

  async *scan(index: IndexName, before = Number.MAX_SAFE_INTEGER): AsyncGenerator<IndexEntry, void> {
    for await (const { key, value } of this.#store.scan(buckets.index(index), before - 1, 'down')) {
      const { name, bytes } = unpackEnvelope(value);
      yield { key: name, position: key, bytes };
    }
  }
}

function removeEntry(tables: Tables, index: IndexName, key: string): void {
  const position = tables.remove(buckets.indexKey(index, key), 0);
  if (position) tables.remove(buckets.index(index), numberAt(position, 0));
}
