import { addTo, numbersIn } from '@spillway/base';
import type { LettersEntry, LetterState, LetterStateEntry } from './entries.ts';
import { pathsDownTo } from './paths.ts';

/** The dead letters of one run, numbered from 1. It holds a few words for each; inputs and failures stay in storage. */
export class LetterBook {
  openCount = 0;
  private readonly entries: (LettersEntry | undefined)[] = [undefined];
  private readonly states: (LetterState | undefined)[] = [undefined];
  private readonly positions: number[] = [0];
  private readonly byAncestor = new Map<string, LettersEntry[]>();
  /** How many letters are open at each path or under it. */
  private readonly openCounts = new Map<string, number>();

  get nextNumber(): number {
    return this.entries.length;
  }

  apply(entry: LettersEntry | LetterStateEntry): void {
    const changes = new Map<string, number>();
    numbersIn(entry.numbers).forEach((number, position) => {
      if (entry.type === 'letters') {
        this.entries[number] = entry;
        this.positions[number] = position;
      }
      const before = this.states[number];
      if (before === 'discarded') return;
      const after = entry.type === 'letters' ? 'open' : entry.state;
      this.states[number] = after;
      const change = Number(after === 'open') - Number(before === 'open');
      const { path = '' } = this.entries[number] ?? {};
      this.openCount += change;
      changes.set(path, (changes.get(path) ?? 0) + change);
    });
    for (const [path, change] of changes)
      for (const outer of pathsDownTo(path)) this.openCounts.set(outer, (this.openCounts.get(outer) ?? 0) + change);
    if (entry.type !== 'letters') return;
    for (const path of pathsDownTo(entry.path)) addTo(this.byAncestor, path, entry);
  }

  stateOf(number: number): LetterState | undefined {
    return this.states[number];
  }

  /** The entry that last described the letter. */
  entryOf(number: number): LettersEntry | undefined {
    return this.entries[number];
  }

  /** Where the letter's trouble is among those of its entry. */
  positionOf(number: number): number {
    return this.positions[number] ?? 0;
  }

  /** The open letters from `first` on, in rising order. */
  open(first = 1): number[] {
    const numbers: number[] = [];
    for (let number = first; number < this.nextNumber; number++)
      if (this.states[number] === 'open') numbers.push(number);
    return numbers;
  }

  hasOpenOutside(path: string): boolean {
    return this.openCount > (this.openCounts.get(path) ?? 0);
  }

  /** The open letters at `path` or under it. */
  openInside(path: string): number[] {
    return (this.byAncestor.get(path) ?? []).flatMap((entry) =>
      numbersIn(entry.numbers).filter((number) => this.states[number] === 'open' && this.entries[number] === entry),
    );
  }
}
