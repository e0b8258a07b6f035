import { allOf, andThen, numbersIn, rangesOf, type Eventually } from '@spillway/base';
import { rowsOf, type Rows, type Value, type ValueRef } from '@spillway/values';
import type { RevisionEntry } from './entries.ts';
import type { RunHistory } from './history.ts';

/** The inputs that one replay gives to its letters in place of their own. */
export class ReplayEdits {
  private readonly wholes: ReadonlyMap<number, ValueRef>;
  /** Where each letter's row is in `rows`. */
  private readonly places: ReadonlyMap<number, number>;
  private readonly rows: Rows | undefined;

  constructor(
    private readonly history: RunHistory,
    { letters, edit, edits, editedRows }: RevisionEntry,
  ) {
    this.wholes = new Map(edit === undefined ? edits : [[letters[0] as number, edit]]);
    this.places = new Map(numbersIn(editedRows?.letters ?? []).map((letter, place) => [letter, place]));
    this.rows = editedRows && rowsOf(history.value(editedRows.rows));
  }

  /** For the letter of a whole actor. It loads nothing. */
  inputOf(letter: number | undefined): Value | undefined {
    const ref = this.wholes.get(letter ?? 0);
    return ref === undefined ? undefined : this.history.value(ref);
  }

  /** The inputs of those among `letters` that were edited. They are shared, so nobody may change them. */
  load(letters: readonly number[]): Eventually<Map<number, unknown>> {
    const ofWholes = letters.filter((letter) => this.wholes.has(letter));
    const ofRows = letters.filter((letter) => this.places.has(letter)).sort((a, b) => a - b);
    const wholes = allOf(ofWholes.map((letter) => this.inputOf(letter)?.load()));
    const rows = this.rows?.at(rangesOf(ofRows.map((letter) => this.places.get(letter) as number))).load() ?? [];
    return andThen(allOf([wholes, rows]), (loaded) => {
      const inputs = loaded.flat();
      return new Map([...ofWholes, ...ofRows].map((letter, at) => [letter, inputs[at]]));
    });
  }
}
