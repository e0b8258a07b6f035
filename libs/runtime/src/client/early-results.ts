import { beginsWith, type RunEnd } from '@spillway/actors';
import type { Clock } from '@spillway/base';
import { nothing, Rows, rowsOf, tablesOf, type Table } from '@spillway/values';

/** A smaller or slower result is written in so small a share of its run's time that a head start is not worth a file left open. */
const worthwhile = { bytes: 4 * 1024 * 1024, bytesPerMs: 1000 };

/** The first rows of a run's result, as they reach one reader. */
class FirstRows {
  /** The supervisor adds to this list. */
  parts: readonly Rows[] = [];
  end: Promise<RunEnd> | undefined;
  private wake: (() => void) | undefined;

  constructor(end: Promise<RunEnd>) {
    const settle = (): void => {
      this.end = end;
      this.wake?.();
    };
    end.then(settle, settle);
  }

  /** Another list is of another supervisor, whose rows are not those that have been read. */
  take(parts: readonly Rows[]): void {
    if (this.parts.length === 0) this.parts = parts;
    this.wake?.();
  }

  /** Each part once, from the first, until the run has ended. */
  async *each(): AsyncGenerator<Rows> {
    for (let next = 0; !this.end;) {
      if (next < this.parts.length) yield Rows.concat(this.parts.slice(next, (next = this.parts.length)));
      else await new Promise<void>((resolve) => (this.wake = resolve));
    }
  }

  /** The whole result. It throws if the run fails, or ends with other rows than those that were given. */
  async *tables(): AsyncGenerator<Table> {
    const given = new Rows();
    for await (const rows of this.each()) {
      given.append(rows);
      yield* tablesOf(rows);
    }
    const { value = nothing, failure } = await (this.end as Promise<RunEnd>);
    const all = rowsOf(value);
    if (failure || !all || !beginsWith(all, given)) throw new Error('The run has not ended with its first rows.');
    if (all.count > given.count) yield* tablesOf(all.slice(given.count, all.count));
  }
}

/** Lets a file be written while its run, which this process supervises, is still making the rows. */
export class EarlyResults {
  private readonly readers = new Map<string, FirstRows>();

  constructor(private readonly clock: Clock) {}

  isRead(id: string): boolean {
    return this.readers.has(id);
  }

  offer(id: string, parts: readonly Rows[]): void {
    this.readers.get(id)?.take(parts);
  }

  /** Resolves once a head start is worthwhile, or with undefined if the run ends first or has such a reader already. */
  async headStart(id: string, ending: () => Promise<RunEnd>): Promise<(() => AsyncIterable<Table>) | undefined> {
    if (this.isRead(id)) return undefined;
    const first = new FirstRows(ending().finally(() => this.readers.delete(id)));
    this.readers.set(id, first);
    const began = this.clock.now();
    let bytes = 0;
    for await (const { size } of first.each()) {
      bytes += size;
      const wanted = Math.max(worthwhile.bytes, (this.clock.now() - began) * worthwhile.bytesPerMs);
      if (bytes >= wanted) return () => first.tables();
    }
    return undefined;
  }
}
