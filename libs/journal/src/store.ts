import { sleep, type Clock, type Logger } from '@spillway/base';
import { isEngineError, type Engine } from '@spillway/engine';
import { BlobStore } from './blobs/blob-store.ts';
import { Removals } from './retention/removals.ts';

const retryMs = { first: 20, longest: 1000 };
const warnEveryMs = 10_000;

export interface StoreOptions {
  readonly engine: Engine;
  readonly clock: Clock;
  readonly logger: Logger;
  /** Lower-case letters and digits, different at every call in any process. */
  readonly uniqueId: () => string;
  /** A journal gets a checkpoint after at least this many records. */
  readonly recordsPerCheckpoint?: number | undefined;
}

/** The engine, as the journal uses it. */
export class Store {
  readonly engine: Engine;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly uniqueId: () => string;
  readonly recordsPerCheckpoint: number;
  readonly blobs: BlobStore;
  readonly removals: Removals;
  /** How often the engine has reconnected. What was read before the last time may no longer be in the store. */
  reconnections = 0;
  private isClosing = false;
  private warnedAt = -Infinity;

  constructor(options: StoreOptions) {
    this.engine = options.engine;
    this.clock = options.clock;
    this.logger = options.logger;
    this.uniqueId = options.uniqueId;
    this.recordsPerCheckpoint = options.recordsPerCheckpoint ?? 128;
    this.blobs = new BlobStore(this);
    this.removals = new Removals(this);
    this.engine.onReconnect(() => this.reconnections++);
  }

  /**
   * Repeats a call while the store cannot be reached, for up to `patienceMs`. With endless patience it also waits for a
   * full store, since a run that has been accepted must be able to go on.
   */
  async persist<T>(call: () => Promise<T>, patienceMs: number): Promise<T> {
    const until = this.clock.now() + patienceMs;
    for (let pause = retryMs.first; ; pause = Math.min(pause * 2, retryMs.longest)) {
      try {
        return await call();
      } catch (error) {
        const mayPass =
          isEngineError(error, 'unavailable') || (patienceMs === Infinity && isEngineError(error, 'full'));
        if (!mayPass || this.isClosing || this.clock.now() > until) throw error;
        if (pause === retryMs.first * 16) this.warn(error);
        await sleep(this.clock, pause);
      }
    }
  }

  /** Stops all repeating. */
  giveUp(): void {
    this.isClosing = true;
  }

  /** In an outage every batch waits, and one line speaks for them all. */
  private warn({ message }: Error): void {
    if (this.clock.now() - this.warnedAt < warnEveryMs) return;
    this.warnedAt = this.clock.now();
    this.logger.warn({}, `Waiting for the store. ${message}`);
  }
}

/** How long a caller's request waits out an outage: longer than a leader election. */
export const callerPatienceMs = 30_000;
