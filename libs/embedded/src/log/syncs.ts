import type { EngineError } from '@spillway/engine';
import { reaches, type Position, type WriteAheadLog } from './write-ahead-log.ts';

export interface Waiter {
  /** How far the log must be on disk. */
  readonly needs: Position;
  readonly resolve: () => void;
  readonly reject: (error: EngineError) => void;
}

export interface SyncEvents {
  /** Records in the log that it is on disk up to `position`. */
  readonly onSynced: (position: Position) => void;
  /** Returns the error for those who wait. */
  readonly onFailure: (cause: unknown) => EngineError;
  /** Some still wait, so `start` is to be called again. */
  readonly onMore: () => void;
}

/** Syncs the log off the main thread, once at a time, and shares each sync among all who wait for it. */
export class Syncs {
  readonly #log: WriteAheadLog;
  readonly #events: SyncEvents;
  #waiters: Waiter[] = [];
  #running: Promise<void> | undefined;

  constructor(log: WriteAheadLog, events: SyncEvents) {
    this.#log = log;
    this.#events = events;
  }

  add(waiter: Waiter): void {
    if (reaches(this.#log.synced, waiter.needs)) waiter.resolve();
    else this.#waiters.push(waiter);
  }

  get isNeeded(): boolean {
    return this.#waiters.length > 0;
  }

  /** Starts a sync, unless one is running or nobody needs one. */
  start(): void {
    // A checkpoint, or the sync of another process, may have done the work.
    this.#release();
    if (this.isNeeded) this.#running ??= this.#sync();
  }

  /** Resolves when nobody waits any more. */
  async finish(): Promise<void> {
    while (this.#running ?? this.isNeeded) {
      this.start();
      await this.#running;
    }
  }

  async #sync(): Promise<void> {
    const position = this.#log.end;
    try {
      await this.#log.sync();
      this.#events.onSynced(position);
      this.#release();
    } catch (cause) {
      const error = this.#events.onFailure(cause);
      for (const { reject } of this.#waiters.splice(0)) reject(error);
    }
    this.#running = undefined;
    if (this.isNeeded) this.#events.onMore();
  }

  #release(): void {
    for (const waiter of this.#waiters.splice(0)) this.add(waiter);
  }
}
