import type { Failure } from '@spillway/base';
import { nothing, weave, datumFrom, fromForm } from '@spillway/values';
import type { BlobReader, Datum, ValueRef, Rows, Value } from '@spillway/values';
import type {
  ActorDetail,
  ActorEntry,
  AnswerEntry,
  DatumEntry,
  Entry,
  Finish,
  Params,
  RevisionEntry,
  RowCommit,
  SubmittedEntry,
  WovenEntry,
} from './entries.ts';
import { LetterBook } from './letter-book.ts';
import { parentPath } from './paths.ts';

export type FinalStatus = 'succeeded' | 'degraded' | 'failed' | 'cancelled';
export const runStatuses = ['pending', 'running', 'paused', 'succeeded', 'degraded', 'failed', 'cancelled'] as const;
export type RunStatus = (typeof runStatuses)[number];

const finalStates = new Set(['succeeded', 'degraded', 'failed', 'cancelled', 'abandoned', 'skipped']);

export function isFinalState(state: string): boolean {
  return finalStates.has(state);
}

/** The status of a run whose own actor is in that state. */
export function statusIn(state: string): RunStatus {
  return state === 'pausing' ? 'running' : (state as RunStatus);
}

/** All that the journal says of one actor. */
export class ActorHistory {
  state = 'pending';
  /** The revision of its latest entry, and when it started in that revision. */
  revision = 0;
  startedAt = 0;
  updatedAt = 0;
  /** For how long its run has been paused since it started. That time counts against no deadline. */
  pausedMs = 0;
  /** How many entries it has taken. */
  changes = 0;
  readonly detail: ActorDetail = {};
  /** How it last finished, which outlasts being cancelled in a later revision. */
  finished: (Finish & { readonly state: string; readonly revision: number }) | undefined;
  /** Whether it has begun again since. */
  hasRestarted = false;
  /** How it finished before that, oldest first. */
  superseded: (Finish & { readonly revision: number })[] | undefined;
  /** Undefined unless its node has a cache. */
  cacheHits: number | undefined;
  readonly failures: Failure[] = [];
  readonly commits: (RowCommit & { readonly revision: number })[] = [];
  readonly children: ActorHistory[] = [];

  constructor(
    readonly path: string,
    public kind: string,
  ) {}

  apply(entry: ActorEntry, revision: number): void {
    if (revision !== this.revision) {
      this.startedAt = entry.at;
      this.pausedMs = 0;
      Object.assign(this.detail, {
        restarts: undefined,
        crashes: undefined,
        lostWorkers: undefined,
        lossesInARow: undefined,
        progress: undefined,
      });
    }
    this.changes++;
    this.revision = revision;
    this.updatedAt = entry.at;
    this.state = entry.state;
    this.kind = entry.kind;
    const detail = this.detail as Record<string, unknown>;
    detail.timerAt = detail.waitingFor = undefined;
    for (const name in entry)
      detail[name] = entry[name as keyof ActorEntry] === undefined ? detail[name] : entry[name as keyof ActorEntry];
    if (entry.failure) this.failures.push(entry.failure);
    if (entry.cacheHits !== undefined) this.cacheHits = (this.cacheHits ?? 0) + entry.cacheHits;
    this.hasRestarted = !entry.finish && (this.hasRestarted || !isFinalState(entry.state));
    if (entry.finish && this.finished) (this.superseded ??= []).push(this.finished);
    if (entry.finish) this.finished = { ...entry.finish, state: entry.state, revision };
    for (const commit of entry.commits ?? []) this.commits.push({ ...commit, revision });
  }
}

// A fresh run has neither, and a worker takes on very many of those.
const none: readonly never[] = [];
const noActors: ReadonlyMap<string, ActorHistory> = new Map();

/** The fold of one run's entries. Inspection, takeover and replay all read this. */
export class RunHistory {
  submitted: SubmittedEntry | undefined;
  /** What began each revision after the first. */
  replays: readonly RevisionEntry[] = none;
  /** The params of the submission, overlaid by those of each replay. */
  params: Params | undefined;
  lastDatum = 0;
  /** How many entries it has taken. */
  changes = 0;
  /** Kept only for a reader that asks. */
  entries: Entry[] | undefined;
  /** Set if it starts from a checkpoint. It is then enough to go on in the same revision, but not to inspect or to replay. */
  isCompacted = false;
  private known: Map<string, ActorHistory> | undefined;
  /** By id, which starts at 1. */
  private readonly data: (DatumEntry | WovenEntry | Datum | undefined)[] = [undefined, undefined];
  private book: LetterBook | undefined;
  private answered: Map<string, AnswerEntry> | undefined;

  constructor(
    readonly id: string,
    readonly pipeline: string,
    readonly submittedAt: number,
    private readonly blobs: BlobReader,
  ) {}

  get actors(): ReadonlyMap<string, ActorHistory> {
    return this.known ?? noActors;
  }

  get revision(): number {
    return this.replays.length + 1;
  }

  /** What began the current revision, unless it is the first. */
  get replay(): RevisionEntry | undefined {
    return this.replays.at(-1);
  }

  get root(): ActorHistory | undefined {
    return this.known?.get(this.pipeline);
  }

  get status(): RunStatus {
    const { root } = this;
    return root?.revision === this.revision ? statusIn(root.state) : 'pending';
  }

  get letters(): LetterBook {
    return (this.book ??= new LetterBook());
  }

  get openLetters(): number {
    return this.book?.openCount ?? 0;
  }

  answerTo(command: string): AnswerEntry | undefined {
    return this.answered?.get(command);
  }

  apply(entry: Entry): void {
    this.changes++;
    switch (entry.type) {
      case 'submitted':
        this.submitted = entry;
        this.params = entry.params;
        return;
      case 'datum':
      case 'woven':
        this.data[entry.id] = entry;
        this.lastDatum = Math.max(this.lastDatum, entry.id);
        return;
      case 'actor':
        if (entry.kind === 'run' && this.status === 'paused') this.endPause(entry.at);
        return this.actorFor(entry).apply(entry, this.revision);
      case 'letters':
      case 'letterState':
        return this.letters.apply(entry);
      case 'revision':
        this.replays = [...this.replays, entry];
        this.params = { ...this.params, ...entry.params };
        return;
      case 'move':
        return;
      case 'answer':
        (this.answered ??= new Map()).set(entry.command, entry);
    }
  }

  /** Whether it is one that a checkpoint has left out. */
  lacksDatum(id: number): boolean {
    return id > 0 && id <= this.lastDatum && !this.data[id];
  }

  /** Takes over the state of another fold of the same run, for the sake of those who hold this one. */
  become(other: RunHistory): this {
    return Object.assign(this, other, { changes: this.changes + 1 });
  }

  /** The same object for the same number, which is how rows are recognised from one revision to the next. */
  datum(id: number): Datum {
    const known = id === nothing.id ? nothing : this.data[id];
    if (!known) throw new Error(`The journal of run ${this.id} has no datum ${id}.`);
    if (!('type' in known)) return known;
    const datum =
      known.type === 'datum'
        ? datumFrom(known, this.blobs, (other) => this.datum(other))
        : weave(known.branches.map((ref) => this.value(ref) as Rows));
    datum.id = id;
    this.data[id] = datum;
    return datum;
  }

  /** Numbers a datum that is about to be recorded. */
  adopt(datum: Datum): Datum {
    datum.id = ++this.lastDatum;
    this.data[datum.id] = datum;
    return datum;
  }

  value(ref: ValueRef): Value {
    return typeof ref === 'number' ? this.datum(ref) : fromForm(ref, (id) => this.datum(id));
  }

  /** Gives its unfinished actors back the time that the pause took. The wait for a retry is not made longer. */
  private endPause(at: number): void {
    const pausedMs = Math.max(0, at - Math.max(this.root?.updatedAt ?? at, this.submitted?.startAt ?? 0));
    for (const actor of this.actors.values()) {
      if (actor.revision !== this.revision || isFinalState(actor.state)) continue;
      actor.pausedMs += pausedMs;
      const { timerAt } = actor.detail;
      if (actor.kind === 'timein' && timerAt) Object.assign(actor.detail, { timerAt: timerAt + pausedMs });
    }
  }

  private actorFor({ path, kind }: ActorEntry): ActorHistory {
    let actor = this.actors.get(path);
    if (!actor) {
      actor = new ActorHistory(path, kind);
      (this.known ??= new Map()).set(path, actor);
      this.actors.get(parentPath(path))?.children.push(actor);
    }
    return actor;
  }
}
