import { isEngineError, type LogRecord } from '@spillway/engine';
import {
  compact,
  isFinalState,
  needsWholeHistory,
  RunHistory,
  runIdOf,
  type Entry,
  type MoveEntry,
} from '@spillway/history';
import { isAddress } from '@spillway/values';
import { loadCheckpoint, type Checkpoint } from './checkpoint.ts';
import { JournalTip } from './journal-tip.ts';
import { PackedEntries } from './packed-entries.ts';
import {
  appendAfter,
  damagedJournal,
  journalLog,
  openJournalRecord,
  sealRecord,
  startOf,
  type BatchHeader,
  type CheckpointRef,
  type Holder,
  type Parked,
  type RecordHead,
} from './records.ts';
import { readJournal } from './reading.ts';
import { callerPatienceMs, type Store } from '../store.ts';

/**
 * How much of each run a reader needs. The first two start from the journal's checkpoint, so they notice no damage before it.
 *
 * - `outline`: its status, result, letters and answers.
 * - `resumable`: also the actors that a worker needs to go on with it.
 * - `whole`: every actor, to inspect it or to replay it.
 * - `entries`: also the entries that it is the fold of.
 */
export type Depth = 'outline' | 'resumable' | 'whole' | 'entries';

/** Asking whether a journal is still there costs a read, so one who keeps looking at it asks once in this many looks. */
const looksPerCheck = 8;

/** The fold of one batch's journal, as far as it has been read. */
export class BatchHistory {
  /** Undefined if there is no such batch. */
  header: BatchHeader | undefined;
  holder: Holder | undefined;
  parked: Parked | undefined;
  /** The sequences of its first record and of the last one read. */
  start = 0;
  sequence = 0;
  /** The latest that a record has named, and how much has been written since the first that did. */
  checkpoint: CheckpointRef | undefined;
  sinceCheckpoint = { records: 0, bytes: 0 };
  records = 0;
  hasBlobs = false;
  /** How often a worker has claimed it from one that had not handed it back. */
  takeovers = 0;
  readonly runs: RunHistory[] = [];
  /** The runs that have left for batches of their own. */
  readonly moves = new Map<number, MoveEntry['stage']>();
  readonly tip: JournalTip;
  private isClosed = false;
  private looks = 0;
  private keepsEntries: boolean;
  /** Set while its runs are folded from a checkpoint. */
  private isCompacted = false;
  private readonly tracked = new Map<number, BatchHistory | undefined>();

  /** `continued` is the history so far of the run that has moved to this batch. */
  constructor(
    private readonly store: Store,
    readonly batch: string,
    private readonly depth: Depth = 'whole',
    private readonly continued?: RunHistory,
  ) {
    this.tip = new JournalTip(store, batch);
    this.keepsEntries = depth === 'entries';
  }

  static async read(store: Store, batch: string, depth?: Depth): Promise<BatchHistory> {
    const history = new BatchHistory(store, batch, depth);
    await history.refresh();
    return history;
  }

  /** A new checkpoint, made from the last one and the records since. Undefined if there is no such batch. */
  static async checkpointOf(store: Store, batch: string): Promise<Checkpoint | undefined> {
    const history = new BatchHistory(store, batch, 'resumable');
    history.keepsEntries = true;
    await history.refresh();
    const { header, start, tip, holder, records, takeovers, runs } = history;
    const items = runs.flatMap((run) => compact(run, run.entries ?? []));
    return header && tip.last && { header, start, tip: tip.last, holder, records, takeovers, items };
  }

  get blobOwner(): string {
    return this.header?.blobOwner ?? this.batch;
  }

  /** The date before which no worker takes it on unasked, since it is delayed or parked. */
  get dueAt(): number {
    return this.parked?.until ?? this.header?.startAt ?? 0;
  }

  /** The numbers of the runs that have not moved out. */
  get present(): number[] {
    const present: number[] = [];
    for (let number = 0; number < this.runs.length; number++) if (!this.moves.has(number)) present.push(number);
    return present;
  }

  get unfinished(): number[] {
    return this.present.filter((number) => !isFinalState((this.runs[number] as RunHistory).status));
  }

  /** The unfinished runs that are not paused. */
  get active(): number[] {
    return this.unfinished.filter((number) => this.runs[number]?.status !== 'paused');
  }

  get openLetters(): number {
    return this.runs.reduce((total, run, number) => total + (this.moves.has(number) ? 0 : run.openLetters), 0);
  }

  /** Has `refresh` keep `runs[number]` up to date wherever the run goes, also once this batch has been removed. */
  track(number: number): void {
    if (!this.tracked.has(number)) this.tracked.set(number, undefined);
  }

  /** The batch that has a tracked run now, and its number there. */
  homeOf(number: number): { home: BatchHistory; run: number } {
    const moved = this.tracked.get(number);
    return moved?.header ? { home: moved, run: 0 } : { home: this, run: number };
  }

  /** Whether a tracked run was found to have been removed, or never to have been there. */
  isGone(number: number): boolean {
    return !this.homeOf(number).home.header;
  }

  /** Folds in what has been appended since. One call at a time. */
  async refresh(): Promise<void> {
    const isFirstRead = this.sequence === 0;
    await this.store.persist(async () => {
      if (!(await this.mayReadOn())) return;
      for await (const record of this.unread()) await this.take(record);
    }, callerPatienceMs);
    // A journal that is removed while it is being read seems to end early, as if its runs were still under way.
    if (isFirstRead && this.header && !this.isClosed && (await this.isRemoved())) this.forget();
    await this.catchUp();
  }

  /** Folds its runs again from the journal's first record, if they start from a checkpoint. It reads no further than before. */
  async readWhole(): Promise<void> {
    if (!this.isCompacted) return;
    const { store, batch, start, sequence } = this;
    const whole = await store.persist(async () => {
      const history = new BatchHistory(store, batch, this.depth);
      history.keepsEntries = this.keepsEntries;
      for await (const record of readJournal(store, batch)) {
        if (record.sequence > sequence) break;
        await history.take(record);
      }
      return history;
    }, callerPatienceMs);
    if (whole.header && whole.sequence === sequence)
      for (const number of this.present) this.runs[number]?.become(whole.runs[number] as RunHistory);
    else await this.noticeGap(start, sequence, 'a record before');
    this.isCompacted = false;
  }

  /** As `refresh`, for one who waits: sooner or later it also notices a removal. */
  poll(): Promise<void> {
    return ++this.looks % looksPerCheck === 0 ? this.refresh().then(() => this.noticeRemoval()) : this.refresh();
  }

  /** Reading on finds nothing new in a journal that retention has removed, so whoever waits on one must ask. */
  async noticeRemoval(): Promise<void> {
    for (const moved of this.tracked.values()) await moved?.noticeRemoval();
    if (!this.header || !(await this.isRemoved())) return;
    this.header = undefined;
    await this.catchUp();
  }

  /** Reads the batches that tracked runs have moved to. */
  async catchUp(): Promise<void> {
    const gone = [...this.tracked].filter(([number]) => !this.header || this.moves.has(number));
    await Promise.all(
      gone.map(async ([number, known]) => {
        const moved = known ?? new BatchHistory(this.store, runIdOf(this.batch, number), this.depth, this.runs[number]);
        this.tracked.set(number, moved);
        await moved.refresh();
        if (moved.runs[0]) this.runs[number] = moved.runs[0];
      }),
    );
  }

  async take({ sequence, bytes }: LogRecord): Promise<void> {
    const record = await openJournalRecord(this.store, this.batch, bytes).catch((error: unknown) => {
      if (!isEngineError(error, 'missing')) throw error;
    });
    if (!record) return this.noticeGap(startOf(this.batch, { sequence, bytes }), sequence, 'a part of');
    const { header, start = sequence, previous, holder, checkpoint, items, isSpilled, isClosed = false } = record;
    if (this.start > 0 && start !== this.start) {
      // The journal was removed, and this is of the key's next run.
      [this.header, this.sequence] = [undefined, sequence];
      return;
    }
    if (!header && previous !== this.sequence) return this.noticeGap(start, sequence, 'the record before');
    if (this.isCompacted && items.some((entry) => this.needsWhole(entry))) {
      await this.readWhole();
      if (!this.header) return;
    }
    if (holder && this.holder && holder.worker !== this.holder.worker) this.takeovers++;
    if (header) [this.header, this.start] = [header, sequence];
    this.holder = holder;
    this.parked = record.parked;
    if (checkpoint?.sequence !== this.checkpoint?.sequence) this.sinceCheckpoint = { records: 0, bytes: 0 };
    this.checkpoint = checkpoint;
    this.sinceCheckpoint.records++;
    this.sinceCheckpoint.bytes += bytes.length;
    this.sequence = sequence;
    this.isClosed = isClosed;
    this.tip.moveTo(sequence, record.write);
    this.records++;
    this.hasBlobs ||= isSpilled || items.some((entry) => entry.type === 'datum' && isAddress(entry.content));
    for (const entry of items) this.apply(entry);
    if (header) this.keepIdentity();
  }

  /**
   * Becomes the owner for one write, for someone who is not supervising any run. Resolves with false if another writer got
   * there first. A dead holder stays on record, so that the next owner still knows that it died. A parked batch stays
   * parked, unless `standing` says otherwise.
   */
  async append(entries: readonly Entry[], standing: Pick<RecordHead, 'holder' | 'parked'> = this): Promise<boolean> {
    const { store, batch, blobOwner, start, checkpoint, sequence } = this;
    const { holder, parked } = standing;
    if (!this.header) return false;
    const write = store.uniqueId();
    const items = PackedEntries.of(entries);

    const bytes = await sealRecord(
      store,
      blobOwner,
      { write, start, previous: sequence, holder, parked, checkpoint, items },
      callerPatienceMs,
    );
    const written = await appendAfter(store, batch, { expected: sequence, write, bytes }, callerPatienceMs, () =>
      this.tip.confirm(),
    ).catch((error: unknown) => {
      // The refresh tells a removal from a loss.
      if (!isEngineError(error, 'missing')) throw error;
    });
    await this.refresh();
    if (this.sequence === sequence) await this.noticeRemoval();
    return written !== undefined;
  }

  private unread(): AsyncIterable<LogRecord> {
    const { store, batch, sequence, depth } = this;
    if (sequence > 0) return store.engine.logs.read(journalLog(batch), sequence);
    const mayUseCheckpoint = depth === 'outline' || depth === 'resumable';
    return readJournal(store, batch, mayUseCheckpoint ? (checkpoint) => this.startFrom(checkpoint) : undefined);
  }

  /** Resolves with false if the checkpoint cannot be read. */
  private async startFrom(ref: CheckpointRef): Promise<boolean> {
    const checkpoint = await loadCheckpoint(this.store, this.batch, ref);
    if (!checkpoint) return false;
    const { header, start, tip, holder, records, takeovers, items } = checkpoint;
    Object.assign(this, { header, start, sequence: tip.sequence, holder, records, takeovers });
    this.tip.moveTo(tip.sequence, tip.write);
    this.hasBlobs = this.isCompacted = true;
    for (const entry of items) this.apply(entry);
    for (const run of this.runs) run.isCompacted = true;
    this.keepIdentity();
    return true;
  }

  private needsWhole(entry: Entry): boolean {
    // A replay may use any earlier result.
    if (entry.type === 'revision' && this.depth === 'resumable') return true;
    const run = this.runs[entry.run];
    return run !== undefined && this.wants(entry) && needsWholeHistory(run, entry);
  }

  /** Whoever follows a run that has moved here holds the history that it had in its old batch. */
  private keepIdentity(): void {
    if (this.continued) this.runs[0] = this.continued.become(this.runs[0] as RunHistory);
  }

  /** False if the journal has been removed during a disconnection. Rejects if it has gone back to an older state. */
  private async mayReadOn(): Promise<boolean> {
    try {
      await this.tip.confirm();
      return true;
    } catch (error) {
      if (!isEngineError(error, 'missing') || (this.header && !(await this.isRemoved()))) throw error;
      this.header = undefined;
      return false;
    }
  }

  /** Something of the journal that begins at `start` is not there. That is damage, unless the journal is being removed. */
  private async noticeGap(start: number, sequence: number, what: string): Promise<void> {
    if (!(await this.store.removals.has(start)) && !(await this.isRemoved(start)))
      throw damagedJournal(this.batch, `${what} its record ${sequence} has gone`);
    this.forget();
    // No later record matches this start, so the rest is passed over.
    [this.start, this.sequence] = [Infinity, sequence];
  }

  private forget(): void {
    this.header = this.holder = this.parked = undefined;
    this.runs.length = 0;
    this.moves.clear();
  }

  private async isRemoved(start = this.start): Promise<boolean> {
    const { store, batch } = this;
    const last = await store.persist(() => store.engine.logs.last(journalLog(batch)), callerPatienceMs);
    return !last || startOf(batch, last) !== start;
  }

  private wants(entry: Entry): boolean {
    return this.depth !== 'outline' || entry.type !== 'actor' || entry.kind === 'run';
  }

  private apply(entry: Entry): void {
    if (!this.wants(entry)) return;
    const { pipeline, at, isMoved } = this.header as BatchHeader;
    if (entry.type === 'move') this.moves.set(entry.run, entry.stage);
    const run = (this.runs[entry.run] ??= new RunHistory(
      isMoved ? this.batch : runIdOf(this.batch, entry.run),
      pipeline,
      at,
      this.store.blobs,
    ));
    if (this.keepsEntries) (run.entries ??= []).push(entry);
    run.apply(entry);
  }
}
