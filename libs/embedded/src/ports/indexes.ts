import type { IndexEntry, Indexes, IndexName } from '@spillway/engine';
import { buckets } from '../store/buckets.ts';
import { numberAt, packEnvelope, packNumbers, unpackEnvelope } from '../store/fields.ts';
import { resize, sizeOf } from '../store/sizes.ts';
import type { TableStore } from '../store/table-store.ts';
import type { Tables } from '../store/tables.ts';

export class EmbeddedIndexes implements Indexes {
  readonly #store: TableStore;

  constructor(store: TableStore) {
    this.#store = store;
  }

  put(index: IndexName, key: string, bytes: Uint8Array): Promise<void> {
    return this.#store.later((tables) => {
      this.#store.requireRoom(tables);
      if (!removeEntry(tables, index, key)) resize(tables, buckets.index(index), 1);
      const position = tables.newKey();
      tables.put(buckets.indexKey(index, key), 0, packNumbers(position));
      tables.put(buckets.index(index), position, packEnvelope({ number: 0, name: key, bytes }));
    });
  }

  remove(index: IndexName, key: string): Promise<void> {
    return this.#store.later((tables) => {
      if (removeEntry(tables, index, key)) resize(tables, buckets.index(index), -1);
    });
  }

  size(index: IndexName): Promise<number> {
    return this.#store.later((tables) => sizeOf(tables, buckets.index(index)));
  }

  async *scan(index: IndexName, before = Number.MAX_SAFE_INTEGER): AsyncGenerator<IndexEntry, void> {
    for await (const { key, value } of this.#store.scan(buckets.index(index), before - 1, 'down')) {
      const { name, bytes } = unpackEnvelope(value);
      yield { key: name, position: key, bytes };
    }
  }
}

/** Returns whether there was one. */
function removeEntry(tables: Tables, index: IndexName, key: string): boolean {
  const position = tables.remove(buckets.indexKey(index, key), 0);
  if (position) tables.remove(buckets.index(index), numberAt(position, 0));
  return position !== undefined;
}
