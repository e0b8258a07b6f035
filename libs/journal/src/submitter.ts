import { chunkRows, copy, Datum, digest, inBatches, isAddress, Rows, runIdOf, toForm, weigh } from '@spillway/protocol';
import type { RunAddress, SubmittedEntry, Value } from '@spillway/protocol';
import pLimit from 'p-limit';
import { Admission, explainFull } from './admission.ts';
import { listBatch, listUpload } from './catalog.ts';
import { DatumKeeper } from './datum-keeper.ts';
import { PackedEntries } from './packed-entries.ts';
import { appendAfter, headOf, journalLog, sealRecord, type BatchHeader } from './records.ts';
import { callerPatienceMs, type Store } from './store.ts';
import { enqueue, queueOf } from './work-queue.ts';

const batchLimit = { runs: 256, bytes: 256 * 1024 };
/** Further submissions wait their turn, which is how `submit` pushes back. */
const batchesInFlight = 32;
/** While a pipeline's last batch is being written, the next gathers runs for up to this long. */
const gatherMs = 2;
/** Delayed runs share a batch only if they are due within the same stretch of this length. */
const dueTogetherMs = 20;
/** Reading goes on while this much of a streamed input is being written. */
const writeAheadBytes = 2 * 1024 * 1024;

export type Submission = Omit<SubmittedEntry, 'type' | 'run' | 'input'>;

export interface Submitted extends RunAddress {
  readonly id: string;
  /** Resolves once the run is stored and queued: with false if its key had been submitted before. */
  readonly stored: Promise<boolean>;
}

class Draft {
  readonly entries = new PackedEntries();
  readonly keeper: DatumKeeper;
  runs = 0;
  bytes = 0;
  startAt: number | undefined;
  stored!: Promise<boolean>;
  /** Ends its gathering. */
  close!: () => void;

  constructor(
    store: Store,
    readonly batch: string,
    readonly pipeline: string,
    /** A child run is part of a run that has been accepted, so a store that is filling up does not refuse it. */
    readonly isChild: boolean,
  ) {
    this.keeper = new DatumKeeper(store, batch, callerPatienceMs);
  }

  /** Numbers the run's datums from `lastId` on. */
  keep(datum: Datum, id: number): number {
    datum.id = id;
    const entry = this.keeper.entryFor(this.runs, datum);
    const { content } = entry;
    const isBytes = content instanceof Uint8Array;
    this.bytes +=
      16 + (isAddress(content) ? content.to - content.from : isBytes ? content.length : weigh(content, Infinity));
    this.entries.add(entry);
    return id;
  }

  add(input: Value, submission: Submission): number {
    let lastId = 0;
    const ref = toForm(input, (datum) => datum.id || this.keep(datum, ++lastId));
    this.entries.add({ type: 'submitted', run: this.runs, input: ref, ...submission });
    if (submission.startAt !== undefined) this.startAt = Math.max(this.startAt ?? 0, submission.startAt);
    return this.runs++;
  }
}

/** Stores new runs. Those of one pipeline that are submitted together share a journal and a lease. */
export class Submitter {
  private readonly open = new Map<string, Draft>();
  private readonly lastWritten = new Map<string, Promise<unknown>>();
  private readonly writing = new Set<Promise<unknown>>();
  private readonly admission: Admission;
  private readonly inTurn = pLimit(batchesInFlight);

  constructor(
    private readonly store: Store,
    private readonly replyTo: string,
  ) {
    this.admission = new Admission(store);
  }

  /** Takes over `input`. */
  submit(pipeline: string, input: Value, submission: Submission): Submitted {
    const isAlone = submission.key !== undefined;
    const { startAt } = submission;
    const group = startAt === undefined ? pipeline : `${pipeline}/${Math.floor(startAt / dueTogetherMs)}`;
    const draft = (isAlone ? undefined : this.open.get(group)) ?? this.gather(pipeline, submission, group);
    const run = draft.add(input, submission);
    if (!isAlone && (draft.runs >= batchLimit.runs || draft.bytes >= batchLimit.bytes)) {
      this.open.delete(group);
      draft.close();
    }
    return { batch: draft.batch, run, id: runIdOf(draft.batch, run), stored: draft.stored };
  }

  /** Stores the rows as they are read. If reading fails, or `signal` aborts it, there is no run. */
  submitRows(pipeline: string, rows: AsyncIterable<unknown>, submission: Submission, signal?: AbortSignal): Submitted {
    const draft = this.newDraft(pipeline, submission);
    const { batch } = draft;
    const fill = async (): Promise<boolean> => {
      const isKnown = submission.key !== undefined && (await this.store.engine.logs.last(journalLog(batch)));
      if (isKnown) return this.requeue(draft);
      await listUpload(this.store, batch, pipeline);
      const input = new Rows();
      let count = 0;
      let writing: Promise<unknown> | undefined;
      try {
        for await (const chunk of inBatches(rows, chunkRows, (row) => copy(row, 'input', count++))) {
          const datum = Datum.of(chunk);
          draft.keep(datum, input.add(datum).slices.length);
          signal?.throwIfAborted();
          if (draft.bytes < writeAheadBytes) continue;
          await Promise.all([writing, this.admit(draft)]);
          [draft.bytes, writing] = [0, draft.keeper.written()];
          writing?.catch(() => undefined);
        }
        await writing;
      } catch (error) {
        await Promise.allSettled([writing, draft.keeper.written()]);
        // Under a key, another process may be storing the same run.
        if (submission.key === undefined) await this.store.engine.blobs.remove(batch);
        throw error;
      }
      draft.add(input, submission);
      return this.write(draft);
    };
    return { batch, run: 0, id: runIdOf(batch, 0), stored: this.track(draft, fill()) };
  }

  /** Resolves when the runs submitted so far are stored, or have failed to be. */
  async flush(): Promise<void> {
    await Promise.allSettled(this.writing);
  }

  /** Starts a batch, which is written at the end of this tick unless an earlier one of its group is still on its way. */
  private gather(pipeline: string, submission: Submission, group: string): Draft {
    const { clock } = this.store;
    const draft = this.newDraft(pipeline, submission);
    const isShared = submission.key === undefined;
    const closed = new Promise<void>((resolve) => (draft.close = resolve));
    clock.soon(() => {
      const earlier = isShared && this.open.get(group) === draft && this.lastWritten.get(group);
      if (!earlier) return draft.close();
      void closed.then(clock.at(clock.now() + gatherMs, draft.close));
      earlier.then(draft.close, draft.close);
    });
    const write = (): Promise<boolean> => {
      if (this.open.get(group) === draft) this.open.delete(group);
      const written = this.write(draft);
      const forget = (): boolean => this.lastWritten.get(group) === written && this.lastWritten.delete(group);
      if (isShared) this.lastWritten.set(group, written);
      written.then(forget, forget);
      return written;
    };
    draft.stored = this.track(
      draft,
      closed.then(() => this.inTurn(write)),
    );
    if (isShared) this.open.set(group, draft);
    return draft;
  }

  private newDraft(pipeline: string, { key, parent }: Submission): Draft {
    return new Draft(
      this.store,
      key === undefined ? this.store.uniqueId() : digest([pipeline, key]),
      pipeline,
      parent !== undefined,
    );
  }

  private admit({ isChild, bytes }: Draft): Promise<void> {
    return isChild ? Promise.resolve() : this.admission.admit(bytes);
  }

  private track<T>({ isChild }: Draft, write: Promise<T>): Promise<T> {
    const forget = (): boolean => this.writing.delete(write);
    this.writing.add(write);
    write.then(forget, forget);
    return isChild ? write : write.catch(explainFull);
  }

  private async write(draft: Draft): Promise<boolean> {
    const { store } = this;
    const { batch, pipeline, startAt } = draft;
    await this.admit(draft).catch((error: unknown) => {
      draft.keeper.drop();
      throw error;
    });
    await draft.keeper.written();
    const header: BatchHeader = { pipeline, at: store.clock.now(), startAt, replyTo: this.replyTo };
    const write = store.uniqueId();
    const bytes = await sealRecord(store, batch, { write, header, items: draft.entries.cells }, callerPatienceMs);
    const sequence = await appendAfter(store, batch, { expected: 0, write, bytes }, callerPatienceMs);
    if (sequence === undefined) return this.requeue(draft);
    const goesAlong = store.engine.clustered && startAt === undefined && bytes.length < store.engine.maxRecordBytes / 2;
    const first = goesAlong ? { sequence, bytes } : undefined;
    await Promise.all([listBatch(store, 'runs', batch, header), enqueue(store, queueOf(pipeline), { batch, first })]);
    return true;
  }

  /** Whoever submitted the key before may have died between storing the run and queueing it. */
  private async requeue({ batch, pipeline }: Draft): Promise<boolean> {
    const { store } = this;
    const last = await store.persist(() => store.engine.logs.last(journalLog(batch)), callerPatienceMs);
    const header = last && headOf(last).header;
    if (header)
      await Promise.all([listBatch(store, 'runs', batch, header), enqueue(store, queueOf(pipeline), { batch })]);
    return false;
  }
}
