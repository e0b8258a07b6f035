import { buckets } from '../store/buckets.ts';
import { numberAt, packEnvelope, unpackEnvelope } from '../store/fields.ts';
import type { TableStore } from '../store/table-store.ts';

/** Long enough for a process whose main thread was blocked to catch up. */
const keepMs = 10 * 60_000;

/** Milliseconds on the system's monotonic clock, which all processes of a machine share until it restarts. */
export function machineTime(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

export interface Broadcast {
  readonly subject: string;
  readonly bytes: Uint8Array;
  /** By `machineTime`. */
  readonly sentAt: number;
}

/** Carries broadcasts between processes, through the store. */
export class Broadcasts {
  readonly #store: TableStore;
  /** The sender's own subscribers have had these already. */
  readonly #own = new Set<number>();
  #from: number;

  constructor(store: TableStore) {
    this.#store = store;
    this.#from = store.now((tables) => tables.lastKey) + 1;
  }

  send({ subject, bytes, sentAt }: Broadcast): Promise<void> {
    return this.#store.later((tables) => {
      const expired: number[] = [];
      for (const { key, value } of tables.entries(buckets.broadcasts)) {
        // One that seems to come from the future was sent before the machine restarted.
        if (Math.abs(machineTime() - numberAt(value, 0)) < keepMs) break;
        expired.push(key);
      }
      for (const key of expired) tables.remove(buckets.broadcasts, key);
      const key = tables.newKey();
      tables.put(buckets.broadcasts, key, packEnvelope({ number: sentAt, name: subject, bytes }));
      this.#own.add(key);
    });
  }

  /** What others have sent since the last call. */
  receive(): Broadcast[] {
    return this.#store.now((tables) => {
      const entries = [...tables.entries(buckets.broadcasts, this.#from)].filter(({ key }) => !this.#own.has(key));
      this.#from = tables.lastKey + 1;
      this.#own.clear();
      return entries.map(({ value }) => {
        const { number, name, bytes } = unpackEnvelope(value);
        return { subject: name, bytes, sentAt: number };
      });
    });
  }
}
