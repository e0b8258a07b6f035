import type { Clock, Failure, Ranges } from '@spillway/base';
import type { ActorKind, Node } from '@spillway/graph';
import type { ActorDetail, ActorHistory, FailedRow, Finish, LetterState, ReplayEdits, Stamp } from '@spillway/history';
import type { Datum, Value, ValueRef } from '@spillway/values';
import type { Failed, Succeeded } from '../kernel/outcome.ts';

/** What the journal needs to know of an actor. */
export interface Recorded {
  readonly path: string;
  readonly kind: ActorKind;
  readonly node: Node;
  readonly state: string;
  readonly hasEnded: boolean;
  /** All that its result depends on. */
  reads(): (Value | string | undefined)[];
}

/** One actor's part of the journal. */
export interface ActorLog {
  /** What earlier workers and revisions recorded of it. */
  readonly past: ActorHistory | undefined;
  write(state: string, detail?: ActorDetail): void;
  /** For what only inspection needs: it goes with the next entry, or on its own if none comes soon. */
  note(detail: ActorDetail): void;
  /** Adds a failure to those that its dead letter would list. */
  remember(failure: Failure): void;
  leaveLetter(failure: Failure, input: Value | undefined): Ranges;
  /** The input that a replay has put in place of `input`, for as long as that stays the same; otherwise `input`. */
  edited(input: Value): Value;
  /** The detail of its last entry. Closes its letter, unless the outcome still has that loss. */
  finish(outcome: Succeeded | Failed, absorbed: Failure | undefined): ActorDetail | undefined;
}

/** A run's dealings with its journal: what it had done before, its values, and its dead letters. */
export interface RunJournal {
  readonly isDurable: boolean;
  readonly revision: number;
  /** Mixed into idempotency keys. */
  readonly salt: string;
  /** Set when a replay asked for the workers of one version. */
  readonly version: string | undefined;
  /** The inputs that this revision's replay gives; undefined in the first revision. */
  readonly edits: ReplayEdits | undefined;
  readonly hasOpenLetters: boolean;
  hasOpenLettersOutside(path: string): boolean;
  openLettersInside(path: string): Ranges;
  logFor(actor: Recorded, clock: Pick<Clock, 'date'>, first: ActorDetail | undefined): ActorLog;
  pastOf(path: string): ActorHistory | undefined;
  /** Whatever reaches outside the run waits here until the decisions behind it are stored. */
  afterCommit(effect: () => void): void;
  /** Records now what its actors have only noted. */
  takeNotes(): void;
  /** From now on nothing is recorded, since another worker has the run or will have it. */
  detach(): void;

  /** Records the value unless it has been, and frees its memory if it is large. */
  refOf(value: Value | undefined): ValueRef | undefined;
  valueOf(ref: ValueRef | undefined): Value | undefined;
  recordWoven(datum: Datum, branches: readonly Value[]): void;
  stampOf(read: readonly (Value | string | undefined)[]): Stamp | undefined;
  outcomeOf(finish: Finish): Succeeded | Failed | undefined;

  isReplayed(letter: number | undefined): boolean;
  replaysInside(path: string): boolean;
  /** A datum of the rows, with their failures. */
  pack(rows: readonly FailedRow[]): Datum | undefined;
  /** Opens a letter for each row, or renews the one it has. */
  openLetters(path: string, rows: readonly FailedRow[], failure: Failure, input?: Value): OpenedLetters;
  close(numbers: readonly number[], state: Exclude<LetterState, 'open'>): void;
  /** Closes the letters of work that the run no longer wants. */
  abandonInside(path: string, except?: Ranges): void;
  /** Work that was abandoned can come back into use in a later revision, and its losses with it. */
  reopen(letters: Ranges): void;
}

export interface OpenedLetters {
  readonly numbers: Ranges;
  /** What `pack` gives. */
  readonly packed: Datum | undefined;
}

const ignore = (): undefined => undefined;

const noLog: ActorLog = {
  past: undefined,
  write: ignore,
  note: ignore,
  remember: ignore,
  leaveLetter: () => [],
  edited: (input) => input,
  finish: ignore,
};

/** The journal of every run that is not durable. It keeps nothing, and nothing waits for it. */
export const noJournal: RunJournal = {
  isDurable: false,
  revision: 1,
  salt: '',
  version: undefined,
  edits: undefined,
  hasOpenLetters: false,
  hasOpenLettersOutside: () => false,
  openLettersInside: () => [],
  logFor: () => noLog,
  pastOf: ignore,
  afterCommit: (effect) => effect(),
  takeNotes: ignore,
  detach: ignore,
  refOf: ignore,
  valueOf: ignore,
  recordWoven: ignore,
  stampOf: ignore,
  outcomeOf: ignore,
  isReplayed: () => false,
  replaysInside: () => false,
  pack: ignore,
  openLetters: () => ({ numbers: [], packed: undefined }),
  close: ignore,
  abandonInside: ignore,
  reopen: ignore,
};
