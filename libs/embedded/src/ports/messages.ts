import { buckets } from '../store/buckets.ts';
import { copy, numberAt, packEnvelope, packNumbers, unpackEnvelope } from '../store/fields.ts';
import { resize } from '../store/sizes.ts';
import type { Tables } from '../store/tables.ts';

export interface Message {
  readonly id: number;
  readonly bytes: Uint8Array;
}

interface Return {
  readonly id: number;
  /** As stored: on the machine's clock, which may be set. */
  readonly storedDueAt: number;
  /** On the clock of `performance.now`. */
  readonly dueAt: number;
}

/** Hands out one queue's messages, and remembers enough to avoid reading what cannot have changed. */
export class QueueReader {
  readonly #queue: string;
  readonly #isSettled: (id: number) => boolean;
  #freshFrom = 1;
  #returnsSeen = 0;
  #returns: Return[] = [];

  constructor(queue: string, isSettled: (id: number) => boolean) {
    this.#queue = queue;
    this.#isSettled = isSettled;
  }

  /** When the next returned message is due, on the clock of `performance.now`, or `Infinity`. */
  get nextDueAt(): number {
    return this.#returns.reduce((earliest, { dueAt }) => Math.min(earliest, dueAt), Infinity);
  }

  /** Leases the oldest message that is due to `member`, unless that message is not on disk yet. */
  take(tables: Tables, member: number): Message | 'unsynced' | undefined {
    const message = this.#takeReturned(tables) ?? this.#takeFresh(tables);
    if (typeof message === 'object') {
      tables.put(
        buckets.held(member),
        message.id,
        packEnvelope({ number: 0, name: this.#queue, bytes: message.bytes }),
      );
    }
    return message;
  }

  /** Forgets what it knew, after a `take` that was not committed. */
  reset(): void {
    this.#freshFrom = 1;
    this.#returnsSeen = 0;
  }

  #takeReturned(tables: Tables): Message | undefined {
    const bucket = buckets.returned(this.#queue);
    const mark = tables.get(bucket, 0);
    if (mark && numberAt(mark, 0) !== this.#returnsSeen) {
      this.#returnsSeen = numberAt(mark, 0);
      const known = new Map(this.#returns.map((entry) => [entry.id, entry]));
      this.#returns = Array.from(tables.entries(bucket), ({ key, value }) => {
        const earlier = known.get(key);
        return earlier?.storedDueAt === numberAt(value, 0) ? earlier : timeReturn(key, value);
      });
    }
    const now = performance.now();
    for (;;) {
      const index = this.#returns.findIndex((one) => one.dueAt <= now);
      const [due] = index < 0 ? [] : this.#returns.splice(index, 1);
      if (!due) return undefined;
      // Another process may have taken it.
      const value = tables.remove(bucket, due.id);
      if (value) return { id: due.id, bytes: unpackEnvelope(value).bytes };
    }
  }

  #takeFresh(tables: Tables): Message | 'unsynced' | undefined {
    const bucket = buckets.fresh(this.#queue);
    const [oldest] = tables.entries(bucket, this.#freshFrom);
    if (oldest && !this.#isSettled(oldest.key)) return 'unsynced';
    this.#freshFrom = (oldest?.key ?? tables.lastKey) + 1;
    if (!oldest) return undefined;
    tables.remove(bucket, oldest.key);
    resize(tables, bucket, -1);
    return { id: oldest.key, bytes: copy(oldest.value) };
  }
}

/**
 * The machine's clock is the only one that outlasts a restart, so it says how much of the delay is left. It is asked once,
 * and is not believed if it says that more than the whole delay is left.
 */
function timeReturn(id: number, value: Uint8Array): Return {
  const { number: storedDueAt, name: delayMs } = unpackEnvelope(value);
  // The clock counts whole milliseconds, so one more keeps a delay from ending early.
  const leftMs = Math.min(storedDueAt - Date.now() + 1, Number(delayMs));
  return { id, storedDueAt, dueAt: performance.now() + leftMs };
}

/** Gives a leased message back to its queue, to be delivered again after `delayMs`. */
export function returnMessage(tables: Tables, member: number, id: number, delayMs: number): void {
  const value = tables.remove(buckets.held(member), id);
  if (!value) return;
  const { name: queue, bytes } = unpackEnvelope(value);
  const dueAt = delayMs > 0 ? Date.now() + delayMs : 0;
  tables.put(buckets.returned(queue), id, packEnvelope({ number: dueAt, name: String(delayMs), bytes }));
  tables.put(buckets.returned(queue), 0, packNumbers(tables.newKey()));
}

/** The messages of a queue that have been delivered and not acknowledged. */
export function deliveredMessages(tables: Tables, queue: string): Message[] {
  const messages: Message[] = [];
  for (const member of Array.from(tables.entries(buckets.members), ({ key }) => key)) {
    for (const { key, value } of tables.entries(buckets.held(member))) {
      const { name, bytes } = unpackEnvelope(value);
      if (name === queue) messages.push({ id: key, bytes });
    }
  }
  for (const { key, value } of tables.entries(buckets.returned(queue))) {
    messages.push({ id: key, bytes: unpackEnvelope(value).bytes });
  }
  return messages;
}
