import type { Cancel } from '@spillway/base';
import type { BatchHistory } from '../log/batch-history.ts';
import { listBatch, listUnsettled } from './catalog.ts';
import type { BatchHeader } from '../log/records.ts';
import type { Store } from '../store.ts';

const recountAfterMs = 2000;

/** Keeps a batch's open letters in the indexes while a worker has it. */
export class LetterLister {
  /** Whether the batch is in the index of letters. */
  isListed: boolean;
  private listedCount: number | undefined;
  private cancelRecount: Cancel | undefined;
  private writing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly store: Store,
    private readonly history: BatchHistory,
  ) {
    this.isListed = history.openLetters > 0;
  }

  /** What must be stored before the next record, so that no letter is out of sight or wrongly summed up. */
  beforeRecord(): Promise<unknown> | undefined {
    const { store, history, isListed } = this;
    const { openLetters } = history;
    if (openLetters === this.listedCount || (!isListed && openLetters === 0)) return undefined;
    if (this.listedCount === undefined) {
      this.isListed = true;
      const header = history.header as BatchHeader;
      return Promise.all([this.count(), isListed || listBatch(store, 'letters', history.batch, header)]);
    }
    const recount = (): void => {
      this.cancelRecount = undefined;
      // One that fails is made up for when the batch closes.
      this.writing = this.writing.then(() => this.count()).catch(() => undefined);
    };
    this.cancelRecount ??= store.clock.at(store.clock.now() + recountAfterMs, recount, { keepAlive: false });
    return undefined;
  }

  /** Resolves when it has nothing on its way that could replace a later listing. */
  stop(): Promise<unknown> {
    this.cancelRecount?.();
    return this.writing;
  }

  /** As `stop`, for a batch that stays open: a count that was put off is written now. */
  async finish(): Promise<void> {
    await this.stop();
    if (this.listedCount !== undefined && this.listedCount !== this.history.openLetters) await this.count();
  }

  private count(): Promise<void> {
    this.listedCount = this.history.openLetters;
    return listUnsettled(this.store, this.history);
  }
}
