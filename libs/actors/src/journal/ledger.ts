import { numbersIn, rangesOf, type Clock, type Failure, type Ranges } from '@spillway/base';
import { packFailedRows, pathsDownTo, ReplayEdits } from '@spillway/history';
import type { ActorDetail, ActorHistory, FailedRow, Finish, RunHistory, Stamp } from '@spillway/history';
import type { LettersEntry, LetterState, LetterStateEntry } from '@spillway/history';
import { Datum, digest, rowsOf, toForm, type Value, type ValueRef } from '@spillway/values';
import { noLosses, type Failed, type Succeeded } from '../kernel/outcome.ts';
import { DurableLog } from './actor-log.ts';
import type { Recorder } from './recorder.ts';
import type { ActorLog, OpenedLetters, Recorded, RunJournal } from './run-journal.ts';

const ignore = (): void => undefined;
const detached: Recorder = {
  append: ignore,
  appendState: ignore,
  keep: ignore,
  afterCommit: ignore,
  later: ignore,
  takeNotes: ignore,
  forget: ignore,
};

/** The journal of one revision of a durable run. */
export class Ledger implements RunJournal {
  readonly isDurable = true;
  readonly revision: number;
  readonly salt: string;
  readonly edits: ReplayEdits | undefined;
  private lastDatum: number;
  private readonly replayed: ReadonlySet<number> | undefined;
  /** The paths that have a replayed letter at or under them. */
  private readonly replayedUnder: ReadonlySet<string> | undefined;

  constructor(
    /** The run's number in its batch. */
    readonly run: number,
    /** As it stood when this worker took the run on. Only its letters are kept up to date. */
    private readonly history: RunHistory,
    public recorder: Recorder,
  ) {
    this.revision = history.revision;
    this.lastDatum = history.lastDatum;
    this.salt = history.submitted?.nonce ?? '';
    if (!history.replay) return;
    // Fresh keys stay in force: a later replay must not go back to keys that were given up.
    const freshAt = history.replays.findLastIndex((replay) => replay.freshKeys);
    if (freshAt >= 0) this.salt += `/${freshAt}`;
    this.edits = new ReplayEdits(history, history.replay);
    const numbers = numbersIn(history.replay.letters);
    this.replayed = new Set(numbers);
    const paths = new Set(numbers.map((number) => history.letters.entryOf(number)?.path ?? ''));
    this.replayedUnder = new Set([...paths].flatMap(pathsDownTo));
  }

  get version(): string | undefined {
    return this.history.replay?.version;
  }

  get hasOpenLetters(): boolean {
    return this.history.openLetters > 0;
  }

  hasOpenLettersOutside(path: string): boolean {
    return this.history.letters.hasOpenOutside(path);
  }

  openLettersInside(path: string): Ranges {
    return rangesOf(this.history.letters.openInside(path).sort((a, b) => a - b));
  }

  logFor(actor: Recorded, clock: Pick<Clock, 'date'>, first: ActorDetail | undefined): ActorLog {
    return new DurableLog(this, actor, clock, first);
  }

  pastOf(path: string): ActorHistory | undefined {
    return this.history.actors.get(path);
  }

  afterCommit(effect: () => void): void {
    this.recorder.afterCommit(effect);
  }

  takeNotes(): void {
    this.recorder.takeNotes();
  }

  detach(): void {
    this.recorder = detached;
  }

  refOf(value: Value | undefined): ValueRef | undefined {
    return value instanceof Datum ? this.idOf(value) : value && toForm(value, (datum) => this.idOf(datum));
  }

  valueOf(ref: ValueRef | undefined): Value | undefined {
    return ref === undefined ? undefined : this.history.value(ref);
  }

  recordWoven(datum: Datum, parts: readonly Value[]): void {
    const branches = parts.map((part) => this.refOf(part) as ValueRef);
    this.recorder.append({ type: 'woven', run: this.run, id: (datum.id = ++this.lastDatum), branches });
  }

  stampOf(read: readonly (Value | string | undefined)[]): Stamp {
    if (read.length === 1 && read[0] instanceof Datum) return this.idOf(read[0]);
    return digest(read.map((value) => (typeof value === 'string' ? value : this.refOf(value))));
  }

  outcomeOf({ failed, ...finish }: Finish): Succeeded | Failed {
    const value = this.valueOf(finish.value);
    const losses =
      finish.losses?.map(({ caught, ...loss }) => ({
        ...loss,
        caught: caught === undefined ? undefined : rowsOf(this.history.value(caught)),
      })) ?? noLosses;
    return failed
      ? { type: 'failed', ...failed, input: this.valueOf(failed.input), value, losses }
      : { type: 'succeeded', value, losses };
  }

  isReplayed(letter: number | undefined): boolean {
    return this.replayed?.has(letter ?? 0) ?? false;
  }

  replaysInside(path: string): boolean {
    return this.replayedUnder?.has(path) ?? false;
  }

  pack(rows: readonly FailedRow[]): Datum {
    return packFailedRows(rows);
  }

  openLetters(path: string, rows: readonly FailedRow[], failure: Failure, input?: Value): OpenedLetters {
    const { letters } = this.history;
    let next = letters.nextNumber;
    const numbers = rangesOf(
      rows.map(({ letter }) => (letter && letters.stateOf(letter) === 'open' ? letter : next++)),
    );
    const packed = this.pack(rows);
    this.write({
      type: 'letters',
      run: this.run,
      path,
      numbers,
      at: failure.at,
      cause: { kind: failure.kind, code: failure.code, message: failure.message.slice(0, 500) },
      troubles: this.idOf(packed),
      input: this.refOf(input),
    });
    return { numbers, packed };
  }

  close(numbers: readonly number[], state: Exclude<LetterState, 'open'>): void {
    const open = numbers.filter((number) => this.history.letters.stateOf(number) === 'open');
    if (open.length > 0) this.write({ type: 'letterState', run: this.run, numbers: rangesOf(open), state });
  }

  abandonInside(path: string, except: Ranges = []): void {
    if (!this.hasOpenLetters) return;
    const kept = new Set(numbersIn(except));
    const inside = this.history.letters.openInside(path).filter((number) => !kept.has(number));
    this.close(inside, 'abandoned');
  }

  reopen(letters: Ranges): void {
    const closed = numbersIn(letters).filter((number) => this.history.letters.stateOf(number) === 'abandoned');
    if (closed.length > 0) this.write({ type: 'letterState', run: this.run, numbers: rangesOf(closed), state: 'open' });
  }

  private idOf(datum: Datum): number {
    if (datum.id === 0) {
      if (datum.base) for (const slice of datum.base) this.idOf(slice.datum);
      datum.id = ++this.lastDatum;
      this.recorder.keep(this.run, datum);
    }
    return datum.id;
  }

  private write(entry: LettersEntry | LetterStateEntry): void {
    if (this.recorder === detached) return;
    this.history.letters.apply(entry);
    this.recorder.append(entry);
  }
}
