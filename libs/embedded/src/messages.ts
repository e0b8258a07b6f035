import { buckets } from './buckets.ts';
import { copy, numberAt, packEnvelope, packNumbers, unpackEnvelope } from './fields.ts';
import { resize } from './sizes.ts';
import type { Tables } from './tables.ts';

export interface Message {
  readonly id: number;
  readonly bytes: Uint8Array;
}

/** Hands out one queue's messages, and remembers enough to avoid reading what cannot have changed. */
export class QueueReader {
  readonly #queue: string;
  #freshFrom = 1;
  #returnsSeen = 0;
  #returns: { readonly id: number; readonly dueAt: number }[] = [];

  constructor(queue: string) {
    this.#queue = queue;
  }

  /** When the next returned message is due, or `Infinity`. */
  get nextDueAt(): number {
    return this.#returns.reduce((earliest, { dueAt }) => Math.min(earliest, dueAt), Infinity);
  }

  /** Leases the oldest message that is due to `member`. */
  take(tables: Tables, member: number, now: number): Message | undefined {
    const message = this.#takeReturned(tables, now) ?? this.#takeFresh(tables);
    if (message) {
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

  #takeReturned(tables: Tables, now: number): Message | undefined {
    const bucket = buckets.returned(this.#queue);
    const mark = tables.get(bucket, 0);
    if (mark && numberAt(mark, 0) !== this.#returnsSeen) {
      this.#returnsSeen = numberAt(mark, 0);
      this.#returns = Array.from(tables.entries(bucket), ({ key, value }) => ({ id: key, dueAt: numberAt(value, 0) }));
    }
    for (;;) {
      const index = this.#returns.findIndex(({ dueAt }) => dueAt <= now);
      const [due] = index < 0 ? [] : this.#returns.splice(index, 1);
      if (!due) return undefined;
      // Another process may have taken it.
      const value = tables.remove(bucket, due.id);
      if (value) return { id: due.id, bytes: unpackEnvelope(value).bytes };
    }
  }

  #takeFresh(tables: Tables): Message | undefined {
    const bucket = buckets.fresh(this.#queue);
    const [oldest] = tables.entries(bucket, this.#freshFrom);
    this.#freshFrom = (oldest?.key ?? tables.lastKey) + 1;
    if (!oldest) return undefined;
    tables.remove(bucket, oldest.key);
    resize(tables, bucket, -1);
    return { id: oldest.key, bytes: copy(oldest.value) };
  }
}

/** Gives a leased message back to its queue, to be delivered again from `dueAt` on. */
export function returnMessage(tables: Tables, member: number, id: number, dueAt: number): void {
  const value = tables.remove(buckets.held(member), id);
  if (!value) return;
  const { name: queue, bytes } = unpackEnvelope(value);
  tables.put(buckets.returned(queue), id, packEnvelope({ number: dueAt, name: '', bytes }));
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
