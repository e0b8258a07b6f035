import type { Clock } from '@spillway/base';
import type { SubmittedEntry } from '@spillway/history';
import { digest, isAddress, toForm, weigh, type Datum, type Value } from '@spillway/values';
import { DatumKeeper } from '../blobs/datum-keeper.ts';
import { PackedEntries } from '../log/packed-entries.ts';
import { callerPatienceMs, type Store } from '../store.ts';
import { listUpload } from './uploads.ts';

export type Submission = Omit<SubmittedEntry, 'type' | 'run' | 'input' | 'nonce'>;

/** The time of a run's deadline, on the steady clock. */
export function deadlineOf(
  clock: Clock,
  { deadlineAt, deadlineMs }: Submission,
  submittedAt: number,
): number | undefined {
  if (deadlineAt === undefined) return undefined;
  return clock.timeOf(deadlineAt, deadlineMs === undefined ? submittedAt : deadlineAt - deadlineMs);
}

export function batchOfKey(pipeline: string, key: string): string {
  return digest([pipeline, key]);
}

/** The first record of a batch, while its runs are being added. */
export class Draft {
  readonly batch: string;
  readonly blobOwner: string;
  /** A child run is part of a run that has been accepted, so a store that is filling up does not refuse it. */
  readonly isChild: boolean;
  readonly entries = new PackedEntries();
  readonly keeper: DatumKeeper;
  runs = 0;
  bytes = 0;
  startAt: number | undefined;
  private listed: Promise<void> | undefined;

  constructor(
    private readonly store: Store,
    readonly pipeline: string,
    { key, parent }: Submission,
  ) {
    this.batch = key === undefined ? store.uniqueId() : batchOfKey(pipeline, key);
    this.blobOwner = key === undefined ? this.batch : `${this.batch}/${store.uniqueId()}`;
    this.isChild = parent !== undefined;
    this.keeper = new DatumKeeper(store, this.blobOwner, callerPatienceMs, () => this.beforeBlobs());
  }

  get hasBlobs(): boolean {
    return this.listed !== undefined;
  }

  /** Resolves when its blobs can be found, and so may be written. */
  beforeBlobs(): Promise<void> {
    return (this.listed ??= listUpload(this.store, this));
  }

  /** Stores a datum of the run that is added next, as its number `id`. */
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

  /** Returns the run's number in the batch. */
  add(input: Value, submission: Submission): number {
    let lastId = 0;
    const ref = toForm(input, (datum) => datum.id || this.keep(datum, ++lastId));
    const entry: SubmittedEntry = { type: 'submitted', run: this.runs, input: ref, ...submission };
    this.entries.add(submission.key === undefined ? entry : { ...entry, nonce: this.store.uniqueId() });
    if (submission.startAt !== undefined) this.startAt = Math.max(this.startAt ?? 0, submission.startAt);
    return this.runs++;
  }
}
