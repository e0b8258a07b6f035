import { EngineError } from '@spillway/engine';
import { journalLog, nameOfJournal } from './records.ts';
import type { Store } from '../store.ts';
import { isStored, type Tip } from './tip.ts';

/**
 * The last record of a journal that this process has read or written. The fence goes by sequences, which a store that comes back
 * empty or older uses again. So after a reconnection, nothing is built on that record until it has been found again.
 */
export class JournalTip {
  private tip: Tip | undefined;

  constructor(
    private readonly store: Store,
    private readonly batch: string,
    private confirmedAt = store.reconnections,
  ) {}

  get last(): Tip | undefined {
    return this.tip;
  }

  copy(): JournalTip {
    const copy = new JournalTip(this.store, this.batch, this.confirmedAt);
    copy.tip = this.tip;
    return copy;
  }

  moveTo(sequence: number, write: string): void {
    this.tip = { sequence, write };
  }

  /** Rejects with `missing` if the store has lost it. Undefined if there has been no reconnection since it was last seen. */
  confirm(): Promise<void> | undefined {
    return this.confirmedAt === this.store.reconnections ? undefined : this.find();
  }

  private async find(): Promise<void> {
    const { store, batch, tip } = this;
    const { reconnections } = store;
    if (tip && !(await isStored(store.engine.logs, journalLog(batch), tip))) {
      throw new EngineError(
        'missing',
        `${nameOfJournal(batch)} has gone, or gone back to an older state, while this process was out of touch with the store. ` +
          'Runs that it still has go on from there; submit the others again if they are still needed.',
      );
    }
    this.confirmedAt = reconnections;
    await this.confirm();
  }
}
