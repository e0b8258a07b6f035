import type { Cancel } from '@spillway/base';
import { decodeReplaceable, encodeMessage, type IndexEntry } from '@spillway/engine';
import type { Store } from '../store.ts';

/** A worker starts a new summary this often. */
const periodMs = 60_000;
export const activityKeptMs = 86_400_000;

export type SummaryIndex = 'losses' | 'activity';

export interface Summary<T> {
  readonly worker: string;
  /** When it was last written. */
  readonly at: number;
  readonly content: T;
}

export interface SummaryRules<T> {
  readonly index: SummaryIndex;
  readonly writeAfterMs: number;
  fresh(): T;
  /** What to store of it. It may ask for the next write, by calling `touch`. */
  stored(draft: T): unknown;
}

/** Keeps one index entry for each minute in which a worker had something to tell. With nothing new, it writes nothing. */
export class SummaryWriter<T> {
  private draft: T;
  private period = 0;
  /** Names each summary, since a minute comes twice if the clock is set back. */
  private summaries = 0;
  private cancel: Cancel | undefined;
  private writing: Promise<unknown> = Promise.resolve();
  private readonly unwritten = new Map<string, Uint8Array>();
  private isClosed = false;

  constructor(
    private readonly store: Store,
    private readonly worker: string,
    private readonly rules: SummaryRules<T>,
  ) {
    this.draft = rules.fresh();
  }

  /** The summary of the minute that `date` is in, to be changed. It is written a little later. */
  edit(date: number): T {
    const period = Math.floor(date / periodMs);
    if (period !== this.period) {
      void this.flush();
      this.draft = this.rules.fresh();
      this.period = period;
      this.summaries++;
    }
    this.touch();
    return this.draft;
  }

  /** Has it written a little later. */
  touch(): void {
    if (this.cancel || this.isClosed) return;
    const { clock } = this.store;
    this.cancel = clock.at(clock.now() + this.rules.writeAfterMs, this.write, { keepAlive: false });
  }

  private readonly write = (): void => {
    this.edit(this.store.clock.date());
    void this.flush();
  };

  async flush(): Promise<void> {
    if (this.cancel) {
      this.cancel();
      this.cancel = undefined;
      const { worker, rules } = this;
      const { engine, clock, logger } = this.store;
      const key = `${worker}/${this.summaries}`;
      const bytes = encodeMessage({ worker, at: clock.date(), content: rules.stored(this.draft) });
      this.unwritten.set(key, bytes);
      // In an outage the writes queue up, and only the latest of each summary is worth making.
      const write = async (): Promise<void> => {
        const latest = this.unwritten.get(key);
        if (this.unwritten.delete(key)) await engine.indexes.put(rules.index, key, latest as Uint8Array);
      };
      this.writing = this.writing.then(write).catch((error: unknown) => {
        logger.warn({}, `A summary of ${rules.index} was not stored. ${(error as Error).message}`);
      });
    }
    await this.writing;
  }

  close(): Promise<void> {
    this.isClosed = true;
    return this.flush();
  }
}

/** Newest first: all that were written since then, and some from just before. */
export async function* readSummaries<T>(store: Store, index: SummaryIndex, since: number): AsyncGenerator<Summary<T>> {
  for await (const entry of store.engine.indexes.scan(index)) {
    const summary = summaryIn<T>(store, index, entry);
    if (!summary) continue;
    // The margin is for writes that were held up.
    if (summary.at < since - periodMs) return;
    yield summary;
  }
}

/** The keys of the summaries that were last written before then. */
export async function* summariesBefore(store: Store, index: SummaryIndex, time: number): AsyncGenerator<string> {
  for await (const entry of store.engine.indexes.scan(index)) {
    if ((summaryIn(store, index, entry)?.at ?? -Infinity) < time) yield entry.key;
  }
}

function summaryIn<T>({ logger }: Store, index: SummaryIndex, { key, bytes }: IndexEntry): Summary<T> | undefined {
  return decodeReplaceable(bytes, `The summary of ${index} ${key}`, logger) as Summary<T> | undefined;
}
