import { spellingsOf, type Spelling } from '@spillway/connectors/csv';
import type { Sheet } from './read-sheet.ts';

/** The ways in which one column of a sheet spells its numbers and dates, which depend on where it was saved. */
export class FileSpellings {
  private readonly numberSpellings: readonly Spelling[];
  private readonly dateSpellings: readonly Spelling[];
  /** Which of some spellings that read one cell also read the others, by the settings of all. */
  private readonly narrowed = new Map<string, readonly Spelling[]>();

  constructor(
    private readonly sheet: Sheet,
    private readonly position: number,
  ) {
    this.numberSpellings = spellingsOf('number', sheet.options, false);
    this.dateSpellings = spellingsOf('timestamp', sheet.options);
  }

  /** What the text may mean, as JavaScript spells numbers. The meaning that is usual with the sheet's delimiter is first. */
  numerals(text: string): string[] {
    const numerals = this.meanings(this.numberSpellings, text, (spelling) => spelling.numeral?.(text) as string);
    // Between commas, a point is a decimal point.
    if (this.sheet.delimiter === ',' && !text.includes(',')) return numerals.slice(0, 1);
    return this.sheet.delimiter === ';' ? numerals.reverse() : numerals;
  }

  dates(text: string): Date[] {
    const times = this.meanings(this.dateSpellings, text, ({ read }) => (read(text) as Date).getTime());
    return times.map((time) => new Date(time));
  }

  private meanings<T>(all: readonly Spelling[], text: string, meaningIn: (spelling: Spelling) => T): T[] {
    const fitting = all.filter(({ read }) => read(text) !== undefined);
    const meanings = [...new Set(fitting.map(meaningIn))];
    return meanings.length < 2 ? meanings : [...new Set(this.narrow(fitting).map(meaningIn))];
  }

  /** A cell like 25/01/2024 or 1,5 says how its whole column is spelled. */
  private narrow(rivals: readonly Spelling[]): readonly Spelling[] {
    const key = rivals.map(({ setting }) => setting).join();
    let left = this.narrowed.get(key);
    if (left) return left;
    left = rivals;
    for (const { cells } of this.sheet.rows) {
      const text = cells[this.position] ?? '';
      const fitting = rivals.filter(({ read }) => read(text) !== undefined);
      if (fitting.length > 0) left = left.filter((spelling) => fitting.includes(spelling));
    }
    this.narrowed.set(key, left.length > 0 ? left : rivals);
    return this.narrow(rivals);
  }
}
