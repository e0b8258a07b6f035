import type { Logger } from '@spillway/base';
import { EngineError } from '@spillway/engine';
import type { Base, Entry } from '../lmdb/base.ts';
import type { Direction } from '../lmdb/checked-tree.ts';
import { closedError, failedSync, storageError } from '../errors.ts';
import type { FileUpgrade } from './file-upgrade.ts';
import { prepareStore } from './prepare.ts';
import { Syncs } from '../log/syncs.ts';
import { Tables } from './tables.ts';
import { WriteAheadLog, type Position } from '../log/write-ahead-log.ts';

export const maxRecordBytes = 1024 * 1024;

/** Bounds each process's overlay, and the pause that a checkpoint takes. */
const checkpointEveryBytes = 2 * 1024 * 1024;
/** With `sync: false`, how long a write waits for a sync, unless the thread is busy. */
const syncAfterMs = 200;
const pageEntries = 256;
const pageBytes = 1024 * 1024;

export interface StoreOptions {
  readonly maxBytes: number;
  /** Whether an operation waits until what it has written and read is on disk. */
  readonly sync: boolean;
  readonly logger: Logger;
  readonly upgrade?: FileUpgrade | undefined;
}

/** Runs under the lock, and may be run again if its commit is given up. It may refuse by throwing an `EngineError`. */
export type Operation<T> = (tables: Tables) => T;

interface Pending {
  readonly operation: Operation<unknown>;
  readonly resolve: (result: unknown) => void;
  readonly reject: (error: EngineError) => void;
}

/**
 * Ordered tables that several processes share, with serial transactions.
 *
 * A commit of LMDB syncs twice, and writes every page on the way to each key. So a commit is one write to a log, whose
 * sync is shared by all who wait, and LMDB takes the log's content in one transaction when it has grown.
 */
export class TableStore {
  readonly dir: string;
  readonly #options: StoreOptions;
  readonly #base: Base;
  readonly #log: WriteAheadLog;
  readonly #tables: Tables;
  readonly #syncs: Syncs;
  /** Why the store cannot be used: it is closed, or a sync has failed. */
  #refusal: EngineError | undefined;
  #pending: Pending[] = [];
  #nextTurn: NodeJS.Immediate | undefined;
  #checkpointAtBytes = checkpointEveryBytes;
  #endAtLastNews: Position | undefined;
  #syncTimer: NodeJS.Timeout | undefined;

  private constructor(dir: string, options: StoreOptions, base: Base, log: WriteAheadLog) {
    this.dir = dir;
    this.#options = options;
    this.#base = base;
    this.#log = log;
    this.#tables = new Tables(base, log);
    this.#syncs = new Syncs(log, {
      onSynced: (position) => {
        this.#transact(() => {
          log.markSynced(position);
        });
      },
      onFailure: (cause) => this.#fail(cause),
      onMore: () => {
        this.#takeTurnSoon();
      },
    });
  }

  static async open(dir: string, options: StoreOptions): Promise<TableStore> {
    const base = await prepareStore(dir, options.logger, options.upgrade);
    let log: WriteAheadLog | undefined;
    try {
      log = new WriteAheadLog(dir);
      const store = new TableStore(dir, options, base, log);
      store.now(() => {
        store.#log.rewriteUnsynced();
      });
      return store;
    } catch (error) {
      log?.close();
      await base.close();
      throw error;
    }
  }

  /**
   * Runs `operation` with the others of this turn of the event loop, in order and in one commit. Its result or refusal is
   * held back until no power cut can undo what it wrote or read.
   */
  later<T>(operation: Operation<T>): Promise<T> {
    if (this.#refusal) return Promise.reject(this.#refusal);
    return new Promise<T>((resolve, reject) => {
      this.#pending.push({ operation, resolve: resolve as Pending['resolve'], reject });
      this.#takeTurnSoon();
    });
  }

  /** For bookkeeping: runs `operation` at once, after those that were waiting, with no sync. Throws only `EngineError`. */
  now<T>(operation: Operation<T>): T {
    if (this.#refusal) throw this.#refusal;
    this.#commitPending();
    return this.#transact(operation);
  }

  /** Whether the write that took `key` from `Tables.newKey` may be acted on. For an operation that `now` runs. */
  isSettled(key: number): boolean {
    return !this.#options.sync || key <= this.#log.synced.lastKey;
  }

  /** Whether any process has written, or a transaction has failed, since the last call. It does not take the lock. */
  takeNews(): boolean {
    if (this.#refusal) return false;
    const earlier = this.#endAtLastNews;
    this.#endAtLastNews = this.#log.end;
    return earlier !== this.#endAtLastNews || this.#log.hasUnread();
  }

  /** Sees that a sync is on its way, and has the next `takeNews` say yes. */
  syncAndLookAgain(): void {
    this.#endAtLastNews = undefined;
    if (!this.#syncs.isNeeded) this.#syncInBackground();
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
    if (tables.usedBytes < this.#options.maxBytes) return;
    throw new EngineError(
      'full',
      `The store in ${this.dir} has reached its limit of ${String(this.#options.maxBytes)} bytes. Raise the limit, or discard dead letters.`,
    );
  }

  /** Resolves once every commit so far would survive a power cut, whatever the option `sync` says. */
  sync(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#syncs.add({ needs: this.now(() => this.#log.end), resolve, reject });
      this.#takeTurnSoon();
    });
  }

  async close(): Promise<void> {
    this.#commitPending();
    if (this.#syncTimer) this.#syncInBackground();
    this.#refusal = closedError(this.dir);
    await this.#syncs.finish();
    clearImmediate(this.#nextTurn);
    this.#log.close();
    await this.#base.close();
  }

  /** A sync starts only here, so that it covers all that this turn of the event loop has written. */
  #takeTurnSoon(): void {
    this.#nextTurn ??= setImmediate(() => {
      this.#nextTurn = undefined;
      this.#commitPending();
      this.#syncs.start();
    });
  }

  #commitPending(): void {
    const batch = this.#pending;
    if (batch.length === 0) return;
    this.#pending = [];
    let running: Pending | undefined;
    try {
      const outcomes = this.#transact((tables) => {
        const all = batch.map((pending) => {
          running = pending;
          return { pending, result: resultOrRefusal(pending.operation, tables), needs: tables.takeNeeds() };
        });
        running = undefined;
        return all;
      });
      for (const { pending, result, needs } of outcomes) {
        const resolve = (): void => {
          if (result instanceof EngineError) pending.reject(result);
          else pending.resolve(result);
        };
        if (this.#options.sync) this.#syncs.add({ needs, resolve, reject: pending.reject });
        else resolve();
      }
    } catch (error) {
      // An operation that meets damage halfway fails alone. The others are run again.
      for (const { reject } of running ? [running] : batch) reject(storageError(this.dir, error));
      if (!running) return;
      this.#pending.unshift(...batch.filter((pending) => pending !== running));
      this.#commitPending();
    }
  }

  #transact<T>(operation: Operation<T>): T {
    let result!: T;
    let hasWritten = false as boolean;
    try {
      this.#base.locked(() => {
        this.#tables.catchUp();
        result = operation(this.#tables);
        hasWritten = this.#tables.commit();
      });
    } catch (error) {
      this.#tables.rollBack();
      this.#endAtLastNews = undefined;
      throw storageError(this.dir, error);
    }
    if (!hasWritten) return result;
    if (!this.#options.sync) this.#syncTimer ??= setTimeout(this.#syncInBackground, syncAfterMs).unref();
    if (this.#log.end.offset >= this.#checkpointAtBytes) this.#checkpoint();
    return result;
  }

  #checkpoint(): void {
    try {
      this.#base.committed(() => {
        this.#tables.catchUp();
        // Another process may have got there first.
        if (this.#log.end.offset >= checkpointEveryBytes) this.#tables.writeCheckpoint();
      });
      this.#checkpointAtBytes = checkpointEveryBytes;
    } catch (error) {
      this.#checkpointAtBytes = this.#log.end.offset + checkpointEveryBytes;
      this.#options.logger.warn(
        { dir: this.dir, err: error },
        'The store could not take a checkpoint. Its log keeps the data.',
      );
    }
  }

  readonly #syncInBackground = (): void => {
    clearTimeout(this.#syncTimer);
    this.#syncTimer = undefined;
    // A failure has been logged, and the next call is refused with it.
    this.sync().catch(() => undefined);
  };

  /** A second sync could succeed without having written what the first could not, so there is none. */
  #fail(cause: unknown): EngineError {
    const error = cause instanceof EngineError ? cause : failedSync(this.dir, cause);
    this.#refusal ??= error;
    for (const { reject } of this.#pending.splice(0)) reject(error);
    this.#options.logger.error({ dir: this.dir, err: cause }, error.message);
    return error;
  }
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
  const writesBefore = tables.uncommittedWrites;
  try {
    return operation(tables);
  } catch (error) {
    if (error instanceof EngineError && tables.uncommittedWrites === writesBefore) return error;
    throw error;
  }
}
