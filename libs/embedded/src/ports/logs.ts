import { EngineError, type LogRecord, type Logs } from '@spillway/engine';
import { buckets } from '../store/buckets.ts';
import { copy, numberAt, packNumbers } from '../store/fields.ts';
import type { TableStore } from '../store/table-store.ts';
import type { Tables } from '../store/tables.ts';

export class EmbeddedLogs implements Logs {
  readonly #store: TableStore;

  constructor(store: TableStore) {
    this.#store = store;
  }

  append(log: string, bytes: Uint8Array, expected?: number): Promise<number> {
    const bucket = buckets.log(log);
    return this.#store.later((tables) => {
      const last = lastSequence(tables, bucket);
      if (expected !== undefined && expected !== last) {
        throw new EngineError('conflict', `Log ${log} ends at ${String(last)}, not at ${String(expected)}.`);
      }
      this.#store.requireRoom(tables);
      const sequence = tables.newKey();
      tables.put(bucket, 0, packNumbers(sequence));
      tables.put(bucket, sequence, bytes);
      return sequence;
    });
  }

  async *read(log: string, after: number): AsyncGenerator<LogRecord, void> {
    for await (const { key, value } of this.#store.scan(buckets.log(log), after + 1, 'up')) {
      yield { sequence: key, bytes: copy(value) };
    }
  }

  last(log: string): Promise<LogRecord | undefined> {
    const bucket = buckets.log(log);
    return this.#store.later((tables) => {
      const sequence = lastSequence(tables, bucket);
      const value = sequence > 0 ? tables.get(bucket, sequence) : undefined;
      return value && { sequence, bytes: copy(value) };
    });
  }

  remove(log: string, upTo = Infinity): Promise<void> {
    const bucket = buckets.log(log);
    return this.#store.later((tables) => {
      const keys: number[] = [];
      for (const { key } of tables.entries(bucket, 1)) {
        if (key > upTo) break;
        keys.push(key);
      }
      for (const key of keys) tables.remove(bucket, key);
      if (lastSequence(tables, bucket) <= upTo) tables.remove(bucket, 0);
    });
  }
}

function lastSequence(tables: Tables, bucket: string): number {
  const head = tables.get(bucket, 0);
  return head ? numberAt(head, 0) : 0;
}
