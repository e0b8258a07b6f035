import { setImmediate } from 'node:timers/promises';
import { declare, inBatches, tableOf, tablesIn, type Field, type RowStream, type Table } from '@spillway/values';

export type Rows = Iterable<unknown> | AsyncIterable<unknown> | RowStream;

/** Writers make several copies of a batch, so one of wide rows is shorter. */
const batchLimits = { rows: 2048, bytes: 2 * 1024 * 1024 };

/** A turn of the event loop may go to a run's handlers for as long, so pausing after each table would starve the writer. */
const pauseEveryMs = 20;

/** The rows to write, as tables. */
export class Source {
  /** Whether `tables` may be called again. Of a user's own stream, that is not known. */
  readonly isRepeatable: boolean;
  /** The rows that the last call of `tables` has given. */
  count = 0;
  #pauseAt = 0;
  #unread: AsyncIterable<Table> | undefined;

  constructor(
    private readonly rows: Rows,
    private readonly signal: AbortSignal | undefined,
    private readonly declared: readonly Field[] = [],
  ) {
    this.#unread = tablesIn(rows);
    this.isRepeatable = this.#unread !== undefined || Array.isArray(rows);
  }

  /** Lets timers and signals through now and then, and rejects if the write has been aborted. */
  async pause(): Promise<void> {
    if (performance.now() > this.#pauseAt) {
      await setImmediate();
      this.#pauseAt = performance.now() + pauseEveryMs;
    }
    this.signal?.throwIfAborted();
  }

  async *tables(): AsyncGenerator<Table> {
    const tables = this.#unread ?? tablesIn(this.rows) ?? inBatches(this.rows, batchLimits);
    this.#unread = undefined;
    this.count = 0;
    for await (const given of tables) {
      await this.pause();
      const table = Array.isArray(given) ? tableOf(given) : given;
      this.count += table.count;
      yield declare(table, this.declared, table.columns);
    }
    if (this.count === 0 && this.declared.length > 0) yield declare(tableOf([]), this.declared);
  }
}
