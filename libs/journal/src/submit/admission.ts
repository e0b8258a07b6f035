import { UsageError } from '@spillway/base';
import { isEngineError } from '@spillway/engine';
import type { Store } from '../store.ts';

/** Past this share of the store, the rest is kept for the runs that have been accepted. */
const fullAt = 0.8;
/** A reading of the store's fullness holds for this long, or until its allowance of bytes has been submitted. */
const readingHoldsMs = 1000;
/** The allowance doubles for as long as using it up hardly shows in a store that has plenty of room. */
const allowanceBytes = { least: 1024 * 1024, most: 64 * 1024 * 1024 };

interface Reading {
  readonly at: number;
  readonly share: Promise<number>;
  bytes: number;
}

function storeIsFull(how: string): UsageError {
  return new UsageError(
    `The store is ${how}, so it takes no new runs; those under way can finish. ` +
      'Give it more room, shorten the retention, or replay or discard dead letters so that their runs can be removed.',
    { code: 'storeFull' },
  );
}

/** Refuses new runs while there is still room for the old ones to finish. */
export class Admission {
  private reading: Reading | undefined;
  private lastShare = 0;
  private allowance = allowanceBytes.least;

  constructor(private readonly store: Store) {}

  /** Rejects with a `UsageError` unless `bytes` more may be submitted. */
  async admit(bytes: number): Promise<void> {
    const now = this.store.clock.now();
    const isUsedUp = (this.reading?.bytes ?? 0) > this.allowance;
    if (!this.reading || isUsedUp || now - this.reading.at > readingHoldsMs)
      this.reading = { at: now, share: this.read(isUsedUp), bytes: 0 };
    this.reading.bytes += bytes;
    const share = await this.reading.share;
    if (share >= fullAt) throw storeIsFull(`${Math.floor(share * 100)}% full`);
  }

  /** A store that cannot be read refuses nothing here: the write itself will tell. */
  private async read(isUsedUp: boolean): Promise<number> {
    const share = await this.store.engine.fullness().catch(() => NaN);
    const isRoomy = share < fullAt / 2 && Math.abs(share - this.lastShare) < 0.01;
    if (!isRoomy) this.allowance = allowanceBytes.least;
    else if (isUsedUp) this.allowance = Math.min(allowanceBytes.most, 2 * this.allowance);
    return (this.lastShare = share);
  }
}

/** For a submission that is itself larger than the room that is left. */
export function explainFull(error: unknown): never {
  throw isEngineError(error, 'full') ? storeIsFull('full') : error;
}
