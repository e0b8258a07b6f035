import type { Rostered } from '@spillway/base';
import type { ActorDetail, ActorEntry, Entry } from '@spillway/history';
import type { Datum } from '@spillway/values';

/** What an actor has noted, and not yet written. */
export interface Note extends Rostered {
  writeNote(): void;
}

/** Where a durable run is recorded. Entries given in one tick are stored in one write. */
export interface Recorder {
  append(entry: Entry): void;
  /** As `append`, for a bare entry overlaid by `noted` and then `detail`. None of them may be changed afterwards. */
  appendState(entry: ActorEntry, noted: ActorDetail | undefined, detail: ActorDetail | undefined): void;
  /** Records the datum under its `id`, and frees its memory if it is large. */
  keep(run: number, datum: Datum): void;
  /** Calls back when all that was given so far is stored, and never if this worker has lost the run. */
  afterCommit(callback: () => void): void;
  /** Has the note written a little later, so that passing states are recorded only if they last. */
  later(note: Note): void;
  /** Writes now what `later` has put off. */
  takeNotes(): void;
  /** Lets go of a note that has been written after all. */
  forget(note: Note): void;
}
