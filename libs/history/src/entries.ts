import type { Failure, FailureKind, Ranges } from '@spillway/base';
import type { StoredDatum, ValueRef } from '@spillway/values';
import type { Fault } from './faults.ts';
import type { TraceParent } from './tracing.ts';

export type ParamValue = string | number | boolean;
export type Params = Readonly<Record<string, ParamValue>>;

export type LossKind = 'ignored' | 'logged' | 'deadLetter' | 'branch' | 'partition' | 'key' | 'fallback' | 'captured';

/** Work that a run went on without. */
export interface LossRecord {
  readonly path: string;
  readonly kind: LossKind;
  /** Rows, where the work was on rows; otherwise nodes. */
  readonly count: number;
  /** The first of them. */
  readonly failure: Failure;
  readonly letters: Ranges;
}

/** Equal for two inputs of one run only if they are made of the same datums. */
export type Stamp = number | string;

/** How an actor ended, in full, so that it need not run again. */
export interface Finish {
  /** Of what it read. */
  readonly stamp: Stamp;
  /** Of how its node was wired, which a deploy may change. */
  readonly shape: number;
  /** Absent if it failed or was skipped. */
  readonly value?: ValueRef | undefined;
  readonly losses?: readonly (LossRecord & { readonly caught?: ValueRef | undefined })[] | undefined;
  readonly failed?: FailedFinish | undefined;
}

export interface FailedFinish {
  readonly failure: Failure;
  readonly letters: Ranges;
  readonly input: ValueRef | undefined;
  readonly round: number | null;
  readonly halts: boolean;
}

export type RowFate = 'done' | 'retrying' | 'raised' | Exclude<LossKind, 'branch' | 'partition' | 'fallback'>;

/** What became of some rows of a chunk. The latest commit that names a row stands. */
export interface RowCommit {
  readonly rows: Ranges;
  readonly fate: RowFate;
  /** One output row for each; absent if they are held out. */
  readonly output?: ValueRef | undefined;
  readonly failure?: Failure | undefined;
  /** One dead letter for each. */
  readonly letters?: Ranges | undefined;
  /** The datum with a `FailedRow` for each. */
  readonly troubles?: number | undefined;
  /** A row of a capture's errors for each. */
  readonly caught?: ValueRef | undefined;
}

/** A row that has failed. */
export interface FailedRow {
  readonly input: unknown;
  readonly failures: readonly Failure[];
  /** While it waits for a retry: the attempt to come, and when. */
  readonly attempt?: number;
  readonly dueAt?: number;
  /** When `dueAt` was decided, which tells whether the clock has been set since. Without it, `dueAt` is trusted. */
  readonly scheduledAt?: number | undefined;
  /** Its dead letter, if it has had one. */
  readonly letter?: number | undefined;
}

/** What an actor may say of itself besides its state. Each field keeps its last value, except as noted. */
export interface ActorDetail {
  readonly attempt?: number | undefined;
  readonly restarts?: number | undefined;
  /** How often its isolated thread has died. */
  readonly crashes?: number | undefined;
  /** The workers that were lost while they had it, and have not been seen since. */
  readonly lostWorkers?: readonly string[] | undefined;
  /** How often it has lost a worker since its last progress, even one that came back. */
  readonly lossesInARow?: number | undefined;
  readonly worker?: string | undefined;
  /** When its attempt began, which the next entry tells if the attempt was too short for one of its own. */
  readonly ranAt?: number | undefined;
  /** When its timer is due. It holds for this state only. */
  readonly timerAt?: number | undefined;
  /** Why it is not getting on. It holds for this state only. */
  readonly waitingFor?: string | undefined;
  /** Added to its list of failures. */
  readonly failure?: Failure | undefined;
  readonly rowsIn?: number | undefined;
  readonly rowsOut?: number | undefined;
  /** Added to its count of results that came from the cache. */
  readonly cacheHits?: number | undefined;
  readonly progress?: Progress | undefined;
  /** Its own dead letter. */
  readonly letter?: number | undefined;
  /** The input that a replay gave it in place of its own. */
  readonly edit?: { readonly value: ValueRef; readonly inPlaceOf: Stamp } | undefined;
  /** For a part or a chunk: of the inputs that are not cut. For a timein: of what its primary reads. */
  readonly basis?: Stamp | undefined;
  /** For a timein: why it gave up its primary; null while it has not. */
  readonly gaveUp?: Failure | null | undefined;
  /** For a part or a chunk: its rows. Null once they are no longer in its node's input. */
  readonly span?: ValueRef | null | undefined;
  /** Added to its list of commits. */
  readonly commits?: readonly RowCommit[] | undefined;
  /** For a run: the node that stores its result's rows as they are done, if there is one. */
  readonly resultPath?: string | undefined;
  /** For a run: the settings read from the environment. */
  readonly environment?: Params | undefined;
  /** For a run whose caller was not traced: its first span, under which a takeover or a replay goes on. */
  readonly trace?: TraceParent | undefined;
  /** For a fan-out with a handler: the revisions in which it started on the first rows of its input, and has not had the rest. */
  readonly earlyIn?: readonly number[] | undefined;
  /** For a fan-out: the revision in which it first had its whole input, unless that is the first. */
  readonly wholeIn?: number | undefined;
  /** For a call: the pipeline that was picked. */
  readonly callee?: string | undefined;
  /** For a round, and only in a checkpoint: its `finish` also has the emitted rows and the losses of every round before it. */
  readonly includesEarlierRounds?: boolean | undefined;
  readonly finish?: Finish | undefined;
}

export interface Progress {
  readonly done: number;
  readonly total: number;
  readonly lost?: number;
}

export interface SubmittedEntry {
  readonly type: 'submitted';
  readonly run: number;
  readonly input: ValueRef;
  readonly params?: Params | undefined;
  readonly deadlineAt?: number | undefined;
  /** How long before `deadlineAt` the deadline began to count. */
  readonly deadlineMs?: number | undefined;
  /** It is not started before then. */
  readonly startAt?: number | undefined;
  /** For its first revision only, so that a replay heals it. */
  readonly faults?: readonly Fault[] | undefined;
  readonly key?: string | undefined;
  /** With a key: what tells it from a run with the same id, in another store or before retention. */
  readonly nonce?: string | undefined;
  /** The run whose async call made this one. */
  readonly parent?: string | undefined;
  /** The caller's span. */
  readonly trace?: TraceParent | undefined;
}

export interface DatumEntry extends StoredDatum<number> {
  readonly type: 'datum';
  readonly run: number;
  readonly id: number;
}

/** A datum that is the rows of `branches`, interleaved. They are all in the journal itself. */
export interface WovenEntry {
  readonly type: 'woven';
  readonly run: number;
  readonly id: number;
  readonly branches: readonly ValueRef[];
}

export interface ActorEntry extends ActorDetail {
  readonly type: 'actor';
  readonly run: number;
  readonly path: string;
  /** The kind of its node, or else `run`, `part`, `chunk` or `round`. */
  readonly kind: string;
  readonly state: string;
  readonly at: number;
}

export interface Cause {
  readonly kind: FailureKind;
  readonly code: string | undefined;
  readonly message: string;
}

/** Opens dead letters with one cause, or renews them after a replay that failed. */
export interface LettersEntry {
  readonly type: 'letters';
  readonly run: number;
  readonly path: string;
  readonly numbers: Ranges;
  readonly at: number;
  readonly cause: Cause;
  /** The datum with a `FailedRow` for each. */
  readonly troubles: number;
  /** For the letter of a whole actor, whose input is not in its trouble since it may be large. */
  readonly input?: ValueRef | undefined;
}

export type LetterState = 'open' | 'replayed' | 'abandoned' | 'discarded';

export interface LetterStateEntry {
  readonly type: 'letterState';
  readonly run: number;
  readonly numbers: Ranges;
  readonly state: LetterState;
}

/** Starts the next revision of a run that has ended. */
export interface RevisionEntry {
  readonly type: 'revision';
  readonly run: number;
  readonly at: number;
  readonly letters: Ranges;
  /** The new input of its only letter. */
  readonly edit?: ValueRef | undefined;
  /** Or those of any of its letters. Those of chunks are stored together, since there may be very many. */
  readonly edits?: readonly (readonly [letter: number, input: ValueRef])[] | undefined;
  readonly editedRows?: { readonly letters: Ranges; readonly rows: ValueRef } | undefined;
  readonly params?: Params | undefined;
  readonly freshKeys?: boolean | undefined;
  /** Only workers of this version call its handlers. */
  readonly version?: string | undefined;
}

/** What a replay would do to one node. */
export interface PlannedWork {
  readonly path: string;
  /** `replay`: it has a letter. `run`: it has not finished before. `update`: only for what changed. */
  readonly action: 'replay' | 'run' | 'rerun' | 'update' | 'skip' | 'refuse';
}

/** Says that a command has been carried out, and how. */
export interface AnswerEntry {
  readonly type: 'answer';
  readonly run: number;
  readonly command: string;
  readonly refusal?: string | undefined;
  readonly plan?: readonly PlannedWork[] | undefined;
}

/** The last entries of a run in a shared batch. It goes on in a journal named by its id, which exists once it has `moved`. */
export interface MoveEntry {
  readonly type: 'move';
  readonly run: number;
  readonly stage: 'moving' | 'moved';
}

/** A run's state is the fold of its entries. `run` is its number in its batch. `datumsIn` must know each field that holds a value. */
export type Entry =
  | SubmittedEntry
  | DatumEntry
  | WovenEntry
  | ActorEntry
  | LettersEntry
  | LetterStateEntry
  | RevisionEntry
  | AnswerEntry
  | MoveEntry;
