import { isFinalState, RunHistory, runIdOf, type Entry, type LogRecord } from '@spillway/protocol';
import { journalLog, openRecord, type BatchHeader, type Holder } from './records.ts';
import { callerPatienceMs, type Store } from './store.ts';

/** The fold of one batch's journal, as far as it has been read. */
export class BatchHistory {
  /** Undefined if there is no such batch. */
  header: BatchHeader | undefined;
  holder: Holder | undefined;
  sequence = 0;
  readonly runs: RunHistory[] = [];

  constructor(
    private readonly store: Store,
    readonly batch: string,
  ) {}

  static async read(store: Store, batch: string): Promise<BatchHistory> {
    const history = new BatchHistory(store, batch);
    await history.refresh();
    return history;
  }

  get hasEnded(): boolean {
    return this.runs.every((run) => isFinalState(run.status));
  }

  get hasOpenLetters(): boolean {
    return this.runs.some((run) => run.openLetters > 0);
  }

  /** Folds in what has been appended since. Resolves with whether there was anything. One call at a time. */
  async refresh(): Promise<boolean> {
    const before = this.sequence;
    await this.store.persist(async () => {
      for await (const record of this.store.engine.logs.read(journalLog(this.batch), this.sequence))
        await this.take(record);
    }, callerPatienceMs);
    return this.sequence !== before;
  }

  async take({ sequence, bytes }: LogRecord): Promise<void> {
    const { header, holder, items } = await openRecord<Entry>(this.store, bytes);
    this.header ??= header;
    this.holder = holder;
    this.sequence = sequence;
    for (const entry of items) this.apply(entry);
  }

  apply(entry: Entry): void {
    const { pipeline, at } = this.header as BatchHeader;
    (this.runs[entry.run] ??= new RunHistory(runIdOf(this.batch, entry.run), pipeline, at, this.store.blobs)).apply(
      entry,
    );
  }
}
