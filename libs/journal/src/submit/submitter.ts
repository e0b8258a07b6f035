import { runIdOf, type RunAddress } from '@spillway/history';
import {
  chunksOf,
  copy,
  inChunks,
  Rows,
  tablesIn,
  untilAborted,
  type Datum,
  type Table,
  type Value,
} from '@spillway/values';
import pLimit from 'p-limit';
import { Admission, explainFull } from './admission.ts';
import { listBatch } from '../indexes/catalog.ts';
import { Draft, type Submission } from './draft.ts';
import { rejoin } from './keyed-runs.ts';
import { appendAfter, sealRecord, type BatchHeader } from '../log/records.ts';
import { isDelayed, listDelayed, wakeOf } from '../parking/delayed-batches.ts';
import { park } from '../parking/park.ts';
import { callerPatienceMs, type Store } from '../store.ts';
import { settleUpload } from './uploads.ts';
import { enqueue, queueOf } from '../ownership/work-queue.ts';

const batchLimit = { runs: 256, bytes: 256 * 1024 };
/** Further submissions wait their turn, which is how `submit` pushes back. */
const batchesInFlight = 32;
/** While a pipeline's last batch is being written, the next gathers runs for up to this long. */
const gatherMs = 2;
/** Delayed runs share a batch only if they are due within the same stretch of time, which is longer for those far off. */
const dueTogetherMs = { near: 20, far: 200 };
const farMs = 10_000;
/** A streamed input is written in parts of this size, and reading goes on while a few of them are being written. */
const partBytes = 2 * 1024 * 1024;
const partsAtOnce = 4;

export interface Submitted extends RunAddress {
  readonly id: string;
  /** Resolves once the run is stored, and queued or parked: with false if its key had been submitted before. */
  readonly stored: Promise<boolean>;
}

/** A batch that takes more runs until its turn to be written. */
interface Gathering {
  readonly draft: Draft;
  readonly stored: Promise<boolean>;
  /** Has it written as soon as it can be. */
  readonly hurry: () => void;
}

function submitted({ batch }: Draft, run: number, stored: Promise<boolean>): Submitted {
  return { batch, run, id: runIdOf(batch, run), stored };
}

function failureOf(write: Promise<void>): Promise<Error | undefined> {
  return write.then(
    () => undefined,
    (error: unknown) => error as Error,
  );
}

async function* chunksOfAll(tables: AsyncIterable<Table>): AsyncGenerator<Datum> {
  for await (const table of tables) yield* chunksOf(table);
}

/** Stores new runs. Those of one pipeline that are submitted together share a journal and a lease. */
export class Submitter {
  /** Both by group: the runs that may share a batch. */
  private readonly gatherings = new Map<string, Gathering>();
  private readonly lastWritten = new Map<string, Promise<unknown>>();
  private readonly writing = new Set<Promise<unknown>>();
  private readonly uploads = new Set<AbortController>();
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
    if (submission.key !== undefined) return this.submitAlone(pipeline, input, submission);
    const { startAt } = submission;
    const group = startAt === undefined ? pipeline : `${pipeline}/${this.stretchOf(startAt)}`;
    const { draft, stored, hurry } =
      this.gatherings.get(group) ?? this.gather(group, new Draft(this.store, pipeline, submission));
    const run = draft.add(input, submission);
    if (draft.runs >= batchLimit.runs || draft.bytes >= batchLimit.bytes) {
      this.gatherings.delete(group);
      hurry();
    }
    return submitted(draft, run, stored);
  }

  /** Stores the rows as they are read. If reading fails, or `signal` aborts it, there is no run. */
  submitRows(pipeline: string, rows: AsyncIterable<unknown>, submission: Submission, signal?: AbortSignal): Submitted {
    const draft = new Draft(this.store, pipeline, submission);
    const isKeyed = submission.key !== undefined;
    const own = new AbortController();
    if (!draft.isChild) this.uploads.add(own);
    const fill = async (): Promise<boolean> => {
      if (isKeyed && (await rejoin(this.store, draft.batch, pipeline)).isTaken) return false;
      await draft.beforeBlobs();
      try {
        draft.add(
          await this.upload(draft, rows, signal ? AbortSignal.any([signal, own.signal]) : own.signal),
          submission,
        );
      } catch (error) {
        await this.clearUp(draft);
        throw error;
      }
      return this.write(draft);
    };
    const filled = fill().finally(() => this.uploads.delete(own));
    return submitted(draft, 0, this.track(draft, filled));
  }

  /** Stops reading the callers' streamed inputs. Their submissions reject with `reason`. */
  abortUploads(reason: Error): void {
    for (const upload of this.uploads) upload.abort(reason);
  }

  /** Resolves when the runs submitted so far are stored, or have failed to be. */
  async flush(): Promise<void> {
    await Promise.allSettled(this.writing);
  }

  private stretchOf(startAt: number): string {
    const lengthMs = dueTogetherMs[startAt - this.store.clock.date() < farMs ? 'near' : 'far'];
    return `${lengthMs}/${Math.floor(startAt / lengthMs)}`;
  }

  private submitAlone(pipeline: string, input: Value, submission: Submission): Submitted {
    const draft = new Draft(this.store, pipeline, submission);
    const run = draft.add(input, submission);
    const written = this.inTurn(() => this.write(draft));
    return submitted(draft, run, this.track(draft, written));
  }

  /** The batch is due at the end of this tick or, if an earlier one of its group is on its way, when that is stored. */
  private gather(group: string, draft: Draft): Gathering {
    const { clock } = this.store;
    let hurry!: () => void;
    const due = new Promise<void>((resolve) => (hurry = resolve));
    clock.soon(() => {
      const earlier = this.gatherings.get(group) === gathering && this.lastWritten.get(group);
      if (!earlier) return hurry();
      void due.then(clock.at(clock.now() + gatherMs, hurry));
      earlier.then(hurry, hurry);
    });
    const written = due.then(() => this.inTurn(() => this.writeGathered(group, gathering)));
    const gathering: Gathering = { draft, hurry, stored: this.track(draft, written) };
    this.gatherings.set(group, gathering);
    return gathering;
  }

  private async writeGathered(group: string, gathering: Gathering): Promise<boolean> {
    if (this.gatherings.get(group) === gathering) this.gatherings.delete(group);
    const written = this.write(gathering.draft);
    this.lastWritten.set(group, written);
    try {
      return await written;
    } finally {
      if (this.lastWritten.get(group) === written) this.lastWritten.delete(group);
    }
  }

  private async upload(draft: Draft, rows: AsyncIterable<unknown>, signal: AbortSignal): Promise<Value> {
    const input = new Rows();
    const tables = tablesIn(rows);
    let empty: Datum | undefined;
    let count = 0;
    const writing: Promise<unknown>[] = [];
    const take = (row: unknown): unknown => {
      signal.throwIfAborted();
      return copy(row, 'input', count++);
    };
    try {
      for await (const datum of untilAborted(tables ? chunksOfAll(tables) : inChunks(rows, take), signal)) {
        if (datum.rows === 0) {
          empty ??= datum;
          continue;
        }
        draft.keep(datum, input.add(datum).slices.length);
        if (draft.bytes < partBytes) continue;
        await this.admit(draft);
        const written = Promise.resolve(draft.keeper.written());
        written.catch(() => undefined);
        draft.bytes = 0;
        if (writing.push(written) > partsAtOnce) await writing.shift();
      }
      await Promise.all(writing);
      return input.count === 0 && empty ? empty : input;
    } catch (error) {
      await Promise.allSettled(writing);
      throw error;
    }
  }

  /** Removes what the draft has stored that no run has come to own. A failure here must not hide the submission's answer. */
  private async clearUp(draft: Draft): Promise<void> {
    draft.keeper.drop();
    await Promise.allSettled([draft.keeper.written()]);
    if (draft.hasBlobs) await settleUpload(this.store, draft).catch(() => undefined);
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

  /** Resolves with false if the draft's key has a run already. */
  private async write(draft: Draft): Promise<boolean> {
    const { store } = this;
    const { batch, blobOwner, pipeline, startAt } = draft;
    let header: BatchHeader, write: string, bytes: Uint8Array;
    try {
      await this.admit(draft);
      await draft.keeper.written();
      header = { pipeline, at: store.clock.date(), startAt, replyTo: this.replyTo };
      if (blobOwner !== batch) header = { ...header, blobOwner };
      write = store.uniqueId();
      const record = { write, header, items: draft.entries.cells };
      bytes = await sealRecord(store, blobOwner, record, callerPatienceMs, () => draft.beforeBlobs());
    } catch (error) {
      await this.clearUp(draft);
      throw error;
    }
    // The listing goes first where it can, so that a sweep finds a journal that was never queued. A key's listing may be that
    // of an earlier run, and an upload has one already.
    const index = isDelayed(store, header) ? 'delayed' : 'runs';
    const early =
      blobOwner === batch && !draft.hasBlobs ? failureOf(listBatch(store, index, batch, header)) : undefined;
    let isKeyReused = false;
    let sequence = await appendAfter(store, batch, { expected: 0, write, bytes }, callerPatienceMs);
    while (sequence === undefined) {
      const key = await rejoin(store, batch, pipeline);
      if (key.isTaken) return this.clearUp(draft).then(() => false);
      isKeyReused = true;
      sequence = await appendAfter(store, batch, { expected: key.after, write, bytes }, callerPatienceMs);
    }
    const goesAlong = store.engine.clustered && startAt === undefined && bytes.length < store.engine.maxRecordBytes / 2;
    const first = goesAlong ? { sequence, bytes } : undefined;
    const isInWrongIndex = index === 'delayed' && (isKeyReused || (blobOwner === batch && draft.hasBlobs));
    const [unlisted, unqueued] = await Promise.all([
      early ?? failureOf(isInWrongIndex ? listDelayed(store, batch, header) : listBatch(store, index, batch, header)),
      failureOf(
        index === 'delayed' ? park(store, wakeOf(batch, header)) : enqueue(store, queueOf(pipeline), { batch, first }),
      ),
    ]);
    // With either of them the runs will be run, so the caller must not be told to submit them again.
    if (unlisted && unqueued) throw unqueued;
    if (blobOwner !== batch) await this.clearUp(draft);
    return true;
  }
}
