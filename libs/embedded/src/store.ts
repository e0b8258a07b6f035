import { join } from 'node:path';
import { EngineError, type Logger } from '@spillway/protocol';
import { Base, type Direction, type Entry } from './base.ts';
import { closedError, storageError } from './errors.ts';
import { Tables } from './tables.ts';
import { WriteAheadLog } from './write-ahead-log.ts';

export const maxRecordBytes = 1024 * 1024;

/** Bounds each process's overlay, and the pause that a checkpoint takes. */
const checkpointEveryBytes = 2 * 1024 * 1024;
/** About the most that a power cut loses. */
const syncAfterMs = 200;
const pageEntries = 256;
const pageBytes = 1024 * 1024;

/** Runs under the lock. It may refuse by throwing an `EngineError`, but only before it has written anything. */
export type Operation<T> = (tables: Tables) => T;

interface Pending {
  readonly operation: Operation<unknown>;
  readonly resolve: (result: unknown) => void;
  readonly reject: (error: EngineError) => void;
}

/**
 * Ordered tables that several processes share, with serial transactions.
 *
 * LMDB is safe from a power cut only if every commit waits for the disk, which takes from 0.2 to many milliseconds. So a
 * commit is one unsynced write to a log, and LMDB takes the log's content in one synced transaction when it has grown.
 */
export class Store {
  readonly dir: string;
  readonly #maxBytes: number;
  readonly #logger: Logger;
  readonly #base: Base;
  readonly #log: WriteAheadLog;
  readonly #tables: Tables;
  #state: 'open' | 'closed' = 'open';
  #pending: Pending[] = [];
  #checkpointAtBytes = checkpointEveryBytes;
  #positionAtLastNews: string | undefined;
  #syncTimer: NodeJS.Timeout | undefined;
  #syncs: Promise<unknown> = Promise.resolve();

  private constructor(dir: string, maxBytes: number, logger: Logger, base: Base) {
    this.dir = dir;
    this.#maxBytes = maxBytes;
    this.#logger = logger;
    this.#base = base;
    this.#log = new WriteAheadLog(join(dir, 'recent.wal'));
    this.#tables = new Tables(base, this.#log);
  }

  static async open(dir: string, maxBytes: number, logger: Logger): Promise<Store> {
    const base = await Base.open(dir);
    try {
      return new Store(dir, maxBytes, logger, base);
    } catch (error) {
      await base.close();
      throw error;
    }
  }

  /** Runs `operation` with the others of this turn of the event loop, in order and in one commit. */
  later<T>(operation: Operation<T>): Promise<T> {
    if (this.#state === 'closed') return Promise.reject(closedError(this.dir));
    return new Promise<T>((resolve, reject) => {
      const pending = { operation, resolve: resolve as Pending['resolve'], reject };
      if (this.#pending.push(pending) === 1) setImmediate(this.#flush);
    });
  }

  /** Runs `operation` at once, after those that were waiting. Throws only `EngineError`. */
  now<T>(operation: Operation<T>): T {
    if (this.#state === 'closed') throw closedError(this.dir);
    this.#flush();
    return this.#transact(operation);
  }

  /** Whether any process has written, or a transaction has failed, since the last call. It does not take the lock. */
  takeNews(): boolean {
    const earlier = this.#positionAtLastNews;
    this.#positionAtLastNews = this.#log.position;
    return earlier !== this.#positionAtLastNews || this.#log.hasUnread();
  }

  /** Reads a bucket a page at a time, so that neither the lock nor much memory is held for long. */
  async *scan(bucket: string, from: number, direction: Direction): AsyncGenerator<Entry, void> {
    for (let next: number | undefined = from; next !== undefined && next > 0;) {
      const start: number = next;
      const page: Page = await this.later((tables) => firstPage(tables.entries(bucket, start, direction)));
      yield* page.entries;
      next = page.next;
    }
  }

  /** Throws `full` if the store is at its cap. Only new data asks: what frees space or moves it must always work. */
  requireRoom(tables: Tables): void {
    if (tables.usedBytes < this.#maxBytes) return;
    throw new EngineError(
      'full',
      `The store in ${this.dir} has reached its limit of ${String(this.#maxBytes)} bytes. Raise the limit, or discard dead letters.`,
    );
  }

  /** Resolves once every commit so far would survive a power cut. */
  sync(): Promise<void> {
    if (this.#state === 'closed') return Promise.reject(closedError(this.dir));
    const synced = this.#log.sync();
    this.#syncs = Promise.allSettled([this.#syncs, synced]).then(() => undefined);
    return synced;
  }

  async close(): Promise<void> {
    this.#flush();
    if (this.#syncTimer) this.#syncInBackground();
    this.#state = 'closed';
    await this.#syncs;
    this.#log.close();
    await this.#base.close();
  }

  readonly #flush = (): void => {
    const batch = this.#pending;
    if (batch.length === 0) return;
    this.#pending = [];
    try {
      const results = this.#transact((tables) => batch.map(({ operation }) => resultOrRefusal(operation, tables)));
      batch.forEach(({ resolve, reject }, index) => {
        const result = results[index];
        if (result instanceof EngineError) reject(result);
        else resolve(result);
      });
    } catch (error) {
      for (const { reject } of batch) reject(storageError(this.dir, error));
    }
  };

  #transact<T>(operation: Operation<T>): T {
    let result!: T;
    try {
      this.#base.locked(() => {
        this.#tables.catchUp();
        result = operation(this.#tables);
        if (this.#tables.commit()) this.#syncTimer ??= setTimeout(this.#syncInBackground, syncAfterMs).unref();
      });
    } catch (error) {
      this.#tables.rollBack();
      this.#positionAtLastNews = undefined;
      throw storageError(this.dir, error);
    }
    if (this.#syncTimer && this.#log.bytes >= this.#checkpointAtBytes) this.#checkpoint();
    return result;
  }

  #checkpoint(): void {
    try {
      this.#base.committed(() => {
        this.#tables.catchUp();
        // Another process may have got there first.
        if (this.#log.bytes >= checkpointEveryBytes) this.#tables.writeCheckpoint();
      });
      this.#checkpointAtBytes = checkpointEveryBytes;
    } catch (error) {
      this.#checkpointAtBytes = this.#log.bytes + checkpointEveryBytes;
      this.#logger.warn(
        { dir: this.dir, err: error },
        'The store could not take a checkpoint. Its log keeps the data.',
      );
    }
  }

  readonly #syncInBackground = (): void => {
    clearTimeout(this.#syncTimer);
    this.#syncTimer = undefined;
    this.sync().catch((error: unknown) => {
      this.#logger.error({ dir: this.dir, err: error }, 'The store could not flush its latest writes to disk.');
    });
  };
}

interface Page {
  readonly entries: Entry[];
  readonly next?: number;
}

function firstPage(source: Iterable<Entry>): Page {
  const entries: Entry[] = [];
  let bytes = 0;
  for (const entry of source) {
    if (entries.length === pageEntries || bytes >= pageBytes) return { entries, next: entry.key };
    entries.push(entry);
    bytes += entry.value.length;
  }
  return { entries };
}

function resultOrRefusal(operation: Operation<unknown>, tables: Tables): unknown {
  try {
    return operation(tables);
  } catch (error) {
    if (error instanceof EngineError) return error;
    throw error;
  }
}
