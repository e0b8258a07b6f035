import type { Note, Recorder } from '@spillway/actors';
import { Roster, type Cancel } from '@spillway/base';
import { isEngineError } from '@spillway/engine';
import type { ActorDetail, ActorEntry, Entry } from '@spillway/history';
import type { Datum } from '@spillway/values';
import { DatumKeeper } from '../blobs/datum-keeper.ts';
import type { BatchHistory } from './batch-history.ts';
import { Checkpointer } from './checkpointer.ts';
import type { JournalTip } from './journal-tip.ts';
import { PackedEntries } from './packed-entries.ts';
import { appendAfter, journalLog, sealRecord, type RecordHead } from './records.ts';
import type { Store } from '../store.ts';

const passingStateMs = 100;

export interface WriterOwner {
  /** Asked as each record is put together. It may do what must be done before that record is stored. */
  head(): { head: Omit<RecordHead, 'write'>; before?: Promise<unknown> | undefined };
  written(head: RecordHead): void;
  /** Nothing more will be written. Without an error, another writer has taken the journal over. */
  stopped(error?: unknown): void;
}

/** Appends a batch's entries in groups, one write at a time, each only if nobody else has written since the last. */
export class JournalWriter implements Recorder {
  hasBlobs = false;
  /** Of the last record that it knows to be stored. */
  sequence: number;
  readonly tip: JournalTip;
  private readonly batch: string;
  private readonly blobOwner: string;
  private readonly keeper: DatumKeeper;
  private readonly checkpoints: Checkpointer;
  private entries: PackedEntries | undefined;
  /** What waits for the entries not yet sent, and for those being written. */
  private effects: (() => void)[] = [];
  private effectsInFlight: (() => void)[] | undefined;
  private isForced = false;
  private isScheduled = false;
  private isStopped = false;
  private notes = new Roster<Note>();
  private cancelNotes: Cancel | undefined;

  /** It goes on after the last record that `history` has read. */
  constructor(
    private readonly store: Store,
    history: BatchHistory,
    private readonly owner: WriterOwner,
  ) {
    this.batch = history.batch;
    this.blobOwner = history.blobOwner;
    this.sequence = history.sequence;
    this.tip = history.tip.copy();
    this.keeper = new DatumKeeper(store, this.blobOwner, Infinity);
    this.checkpoints = new Checkpointer(store, history);
  }

  get isIdle(): boolean {
    return !this.isScheduled && !this.effectsInFlight && (this.isStopped || !this.hasMore());
  }

  append(entry: Entry): void {
    (this.entries ??= new PackedEntries()).add(entry);
    this.schedule();
  }

  appendState(entry: ActorEntry, noted: ActorDetail | undefined, detail: ActorDetail | undefined): void {
    (this.entries ??= new PackedEntries()).addState(entry, noted, detail);
    this.schedule();
  }

  keep(run: number, datum: Datum): void {
    if (!this.isStopped) this.append(this.keeper.entryFor(run, datum));
  }

  afterCommit(callback: () => void): void {
    (!this.entries && this.effectsInFlight ? this.effectsInFlight : this.effects).push(callback);
    this.schedule();
  }

  later(note: Note): void {
    const { clock } = this.store;
    if (this.isStopped) return;
    this.notes.add(note);
    this.cancelNotes ??= clock.at(clock.now() + passingStateMs, this.takeNotes.bind(this));
  }

  forget(note: Note): void {
    this.notes.delete(note);
  }

  takeNotes(): void {
    this.cancelNotes?.();
    this.cancelNotes = undefined;
    for (const note of this.notes.all) if (this.notes.delete(note)) note.writeNote();
  }

  /** Writes a record even if there are no entries, for the sake of its head. */
  force(): void {
    this.isForced = true;
    this.schedule();
  }

  /** Finds out whether another writer has taken over or the journal is lost, which it would otherwise learn only from its next write. */
  async checkFence(): Promise<void> {
    if (!this.isIdle || this.isStopped) return;
    try {
      await this.tip.confirm();
    } catch (error) {
      if (!isEngineError(error, 'missing')) throw error;
      // The write fails in the same way, and so stops the owner.
      this.force();
      return;
    }
    const last = await this.store.engine.logs.last(journalLog(this.batch));
    if ((last?.sequence ?? Infinity) > this.sequence) this.force();
  }

  stop(): void {
    this.isStopped = true;
    this.cancelNotes?.();
    this.notes = new Roster();
    this.keeper.drop();
  }

  private schedule(): void {
    if (this.isScheduled || this.effectsInFlight || this.isStopped) return;
    this.isScheduled = true;
    this.store.clock.soon(this.flushSoon);
  }

  private readonly flushSoon = (): void => {
    this.isScheduled = false;
    if (!this.isStopped) this.flush().catch((error: unknown) => this.owner.stopped(error));
  };

  private async flush(): Promise<void> {
    const { store, batch, effects } = this;
    [this.effects, this.effectsInFlight] = [[], effects];
    let head: RecordHead | undefined;
    if (this.entries || this.isForced) {
      const { head: own, bytes } = await this.seal();
      head = own;
      const sequence = await appendAfter(
        store,
        batch,
        { expected: this.sequence, write: head.write, bytes },
        Infinity,
        () => this.tip.confirm(),
      );
      if (this.isStopped) return;
      if (sequence === undefined) {
        this.owner.stopped();
        return;
      }
      this.sequence = sequence;
      this.tip.moveTo(sequence, head.write);
      if (head.holder) this.checkpoints.countRecord();
    }
    this.effectsInFlight = undefined;
    for (const effect of effects) effect();
    if (head) this.owner.written(head);
    if (this.hasMore()) this.schedule();
  }

  /** Takes the entries so far, and stores what their record refers to. */
  private async seal(): Promise<{ head: RecordHead; bytes: Uint8Array }> {
    const items = this.entries?.cells ?? [];
    [this.entries, this.isForced] = [undefined, false];
    const prepared = this.owner.head();
    const blobs = this.keeper.written();
    if (blobs ?? prepared.before) await Promise.all([blobs, prepared.before]);
    // A record with no holder is this writer's last, and so the only one left to name the checkpoint.
    if (!prepared.head.holder && this.checkpoints.making) await this.checkpoints.making;
    const checkpoint = this.checkpoints.latest;
    const head = { write: this.store.uniqueId(), previous: this.sequence, checkpoint, ...prepared.head };
    this.hasBlobs ||= blobs !== undefined || checkpoint !== undefined;
    const onSpill = (): boolean => (this.hasBlobs = true);
    return { head, bytes: await sealRecord(this.store, this.blobOwner, { items, ...head }, Infinity, onSpill) };
  }

  private hasMore(): boolean {
    return this.entries !== undefined || this.effects.length > 0 || this.isForced;
  }
}
