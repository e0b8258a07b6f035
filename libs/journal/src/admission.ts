import { isEngineError, UsageError } from '@spillway/protocol';
import type { Store } from './store.ts';

/** Past this share of the store, the rest is kept for the runs that have been accepted. */
const fullAt = 0.8;
/** A reading of the store's fullness holds for this long, or until this much has been submitted. */
const readingHolds = { ms: 1000, bytes: 1024 * 1024 };

function storeIsFull(how: string): UsageError {
  return new UsageError(
    `The store is ${how}, so it takes no new runs; those under way can finish. ` +
      'Give it more room, or replay or discard dead letters so that their runs can be removed.',
    { code: 'storeFull' },
  );
}

/** Refuses new runs while there is still room for the old ones to finish. */
export class Admission {
  private reading: { readonly at: number; readonly share: Promise<number>; bytes: number } | undefined;

  constructor(private readonly store: Store) {}

  /** Rejects with a `UsageError` unless `bytes` more may be submitted. */
  async admit(bytes: number): Promise<void> {
    const now = this.store.clock.now();
    if (!this.reading || now - this.reading.at > readingHolds.ms || this.reading.bytes > readingHolds.bytes) {
      this.reading = { at: now, share: this.store.engine.fullness().catch(() => 0), bytes: 0 };
    }
    this.reading.bytes += bytes;
    const share = await this.reading.share;
    if (share >= fullAt) throw storeIsFull(`${Math.floor(share * 100)}% full`);
  }
}

/** For a submission that is itself larger than the room that is left. */
export function explainFull(error: unknown): never {
  throw isEngineError(error, 'full') ? storeIsFull('full') : error;
}
