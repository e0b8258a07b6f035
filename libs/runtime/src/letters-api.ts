import type { Failure, FailureKind } from '@spillway/base';
import type { LetterState, Params } from '@spillway/history';
import type { RowStream } from '@spillway/values';
import type { Page, PageOptions, ResultOptions, RunFilter, RunOutcome } from './common-api.ts';

export interface LetterFilter extends RunFilter {
  readonly run?: string;
  /** This path and everything under it, with or without the pipeline's name in front. */
  readonly path?: string;
  readonly kind?: FailureKind;
  /** `'-'` matches the failures that have none. */
  readonly code?: string;
}

export interface DeadLetter {
  readonly id: string;
  readonly runId: string;
  readonly pipeline: string;
  readonly path: string;
  readonly state: LetterState;
  /** When it last failed. */
  readonly at: number;
  /** What the node, partition, key or row was given. */
  readonly input: unknown;
  /** The last of `failures`. */
  readonly failure: Failure;
  /** One for each attempt, replays included. */
  readonly failures: readonly Failure[];
}

/** A letter, with what it takes to check an edit of its input. */
export interface LetterToEdit extends DeadLetter {
  /** For the letter of a row: up to 1,000 of the rows that its node was given, which show the types of the columns. */
  readonly nodeRows?: RowStream | undefined;
  /** For one that was healed with an edit: the input that it was given then. */
  readonly healedWith?: { readonly input: unknown } | undefined;
}

/** The open letters that share a node, a kind and a code. */
export interface LetterGroup {
  readonly pipeline: string;
  /** With `*` for the numbers of partitions, chunks and rounds. A filter's `path` takes it as it is. */
  readonly path: string;
  readonly kind: FailureKind;
  readonly code?: string;
  /** The message and id of one of them. */
  readonly message: string;
  readonly example: string;
  readonly count: number;
  readonly runs: number;
}

export interface ReplayOptions extends ResultOptions {
  /** Replaces the input of the letter; there must be only one. */
  readonly input?: unknown;
  /** New inputs for any of the chosen letters, by id. The other letters keep theirs. */
  readonly edits?: ReadonlyMap<string, unknown> | Readonly<Record<string, unknown>>;
  /** Laid over the run's params, for whatever runs from now on. */
  readonly params?: Params;
  /** Replay on a worker with this `version`. */
  readonly version?: string;
  /** Run again the steps that had succeeded, whose input changes, and that have no `onReplay`. */
  readonly rerunSteps?: boolean;
  /** Give the handlers new idempotency keys. */
  readonly freshKeys?: boolean;
  /** Run nothing, and give each run's `plan`. */
  readonly dryRun?: boolean;
}

/** Letters by id, or all the open ones that match a filter. */
export type LetterSelection = string | readonly string[] | LetterFilter;

export interface DeadLetters {
  /** Open letters, those of the latest runs first. */
  list(filter?: LetterFilter & PageOptions): Promise<Page<DeadLetter>>;
  /** Open letters by cause, the largest group first. */
  groups(filter?: LetterFilter): Promise<LetterGroup[]>;
  /** Also one that has been closed, while its run is retained. */
  get(id: string): Promise<DeadLetter>;
  /** Many letters, open or closed, a run at a time. An id that names none is left out. */
  getMany(ids: Iterable<string>): AsyncIterable<LetterToEdit>;
  /**
   * Resolves with the outcome of each run that it touched, also one that failed again. Rejects with a `UsageError`,
   * before anything has run, if a step would be repeated unasked, a run was cancelled, no worker has the pipeline,
   * or one of `edits` does not fit its letter.
   */
  replay(letters: LetterSelection, options?: ReplayOptions): Promise<RunOutcome[]>;
  /** Resolves with how many were open. */
  discard(letters: LetterSelection): Promise<number>;
}
