import { numbersIn, rangesOf, type Failure, type Ranges } from '@spillway/base';
import { packFailedRows, pathsDownTo } from '@spillway/history';
import type {
  Finish,
  LettersEntry,
  LetterState,
  LetterStateEntry,
  RunHistory,
  Stamp,
  FailedRow,
} from '@spillway/history';
import { digest, rowsOf, toForm, Datum, type Value, type ValueRef } from '@spillway/values';
import { noLosses, type Failed, type Succeeded } from '../kernel/outcome.ts';
import type { Recorder } from './ports.ts';

/** A durable run's dealings with its journal: what it had done before, its values, and its dead letters. */
export class Ledger {
  private lastDatum: number;
  private readonly replayed: ReadonlySet<number> | undefined;
  /** The paths that have a replayed letter at or under them. */
  private readonly replayedUnder: ReadonlySet<string> | undefined;

  constructor(
    /** The run's number in its batch. */
    readonly run: number,
    /** As it stood when this worker took the run on. Only its letters are kept up to date. */
    readonly history: RunHistory,
    readonly recorder: Recorder,
  ) {
    this.lastDatum = history.lastDatum;
    if (!history.replay) return;
    const numbers = numbersIn(history.replay.letters);
    this.replayed = new Set(numbers);
    const paths = new Set(numbers.map((number) => history.letters.entryOf(number)?.path ?? ''));
    this.replayedUnder = new Set([...paths].flatMap(pathsDownTo));
  }

  isReplayed(letter: number | undefined): boolean {
    return this.replayed?.has(letter ?? 0) ?? false;
  }

  replaysInside(path: string): boolean {
    return this.replayedUnder?.has(path) ?? false;
  }

  /** The input that this revision gives the unit with that letter, if any. */
  editFor(letter: number | undefined): Value | undefined {
    const edit = this.history.replay?.edit;
    return edit !== undefined && this.isReplayed(letter) ? this.history.value(edit) : undefined;
  }

  /** Records the datum unless it has been. */
  idOf(datum: Datum): number {
    if (datum.id === 0) {
      datum.id = ++this.lastDatum;
      this.recorder.keep(this.run, datum);
    }
    return datum.id;
  }

  recordWoven(datum: Datum, branches: readonly ValueRef[]): void {
    this.recorder.append({ type: 'woven', run: this.run, id: (datum.id = ++this.lastDatum), branches });
  }

  refOf(value: Value): ValueRef;
  refOf(value: Value | undefined): ValueRef | undefined;
  refOf(value: Value | undefined): ValueRef | undefined {
    return value instanceof Datum ? this.idOf(value) : value && toForm(value, (datum) => this.idOf(datum));
  }

  valueOf(ref: ValueRef | undefined): Value | undefined {
    return ref === undefined ? undefined : this.history.value(ref);
  }

  stampOf(read: readonly (Value | string | undefined)[]): Stamp {
    if (read.length === 1 && read[0] instanceof Datum) return this.idOf(read[0]);
    return digest(read.map((value) => (typeof value === 'string' ? value : this.refOf(value))));
  }

  finishOf(outcome: Succeeded | Failed, stamp: Stamp, shape: number): Finish {
    const value = this.refOf(outcome.value);
    if (outcome.type === 'succeeded' && outcome.losses.length === 0) return { stamp, shape, value };
    const losses = outcome.losses.map((loss) => ({ ...loss, caught: this.refOf(loss.caught) }));
    if (outcome.type === 'succeeded') return { stamp, shape, value, losses };
    const { failure, letters, round, halts } = outcome;
    return {
      stamp,
      shape,
      value,
      losses,
      failed: { failure, letters, round, halts, input: this.refOf(outcome.input) },
    };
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

  /** Opens a letter for each trouble, or renews the one it has. Gives the letters and the datum of the troubles. */
  openLetters(
    path: string,
    troubles: readonly FailedRow[],
    failure: Failure,
    input?: Value,
  ): { numbers: Ranges; troubles: Datum } {
    const { letters } = this.history;
    let next = letters.nextNumber;
    const numbers = troubles.map(({ letter }) => (letter && letters.stateOf(letter) === 'open' ? letter : next++));
    const packed = packFailedRows(troubles);
    const entry = this.write({
      type: 'letters',
      run: this.run,
      path,
      numbers: rangesOf(numbers),
      at: failure.at,
      cause: { kind: failure.kind, code: failure.code, message: failure.message.slice(0, 500) },
      troubles: this.idOf(packed),
      input: this.refOf(input),
    });
    return { numbers: entry.numbers, troubles: packed };
  }

  close(numbers: readonly number[], state: Exclude<LetterState, 'open'>): void {
    const open = numbers.filter((number) => this.history.letters.stateOf(number) === 'open');
    if (open.length > 0) this.write({ type: 'letterState', run: this.run, numbers: rangesOf(open), state });
  }

  /** Closes the letters of work that the run no longer wants. */
  abandonInside(path: string, except: Ranges = []): void {
    if (this.history.openLetters === 0) return;
    const kept = new Set(numbersIn(except));
    const inside = this.history.letters.openInside(path).filter((number) => !kept.has(number));
    this.close(inside, 'abandoned');
  }

  /** Work that was abandoned can come back into use in a later revision, and its losses with it. */
  reopen(letters: Ranges): void {
    const closed = numbersIn(letters).filter((number) => this.history.letters.stateOf(number) === 'abandoned');
    if (closed.length > 0) this.write({ type: 'letterState', run: this.run, numbers: rangesOf(closed), state: 'open' });
  }

  private write<E extends LettersEntry | LetterStateEntry>(entry: E): E {
    this.history.letters.apply(entry);
    this.recorder.append(entry);
    return entry;
  }
}
