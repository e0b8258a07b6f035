import { pushRange, type Failure } from '@spillway/base';
import type { LossKind } from '@spillway/history';
import { Rows } from '@spillway/values';
import type { Loss } from '../kernel/outcome.ts';
import type { Commit } from './layout.ts';

/** Sums the rows that were not done into one loss for each fate. */
export class LossTally {
  private readonly byFate = new Map<string, { count: number; failure: Failure; letters: number[]; caught: Rows[] }>();

  /** `count` rows were lost through the commit's rows from `offset` on, of which there are `length`. */
  add({ fate, failure, letters, caught }: Commit, offset: number, length: number, count = length): void {
    if (fate === 'done') return;
    const tally = this.byFate.get(fate) ?? { count: 0, failure: failure as Failure, letters: [], caught: [] };
    this.byFate.set(fate, tally);
    tally.count += count;
    for (const letter of letters?.slice(offset, offset + length) ?? []) pushRange(tally.letters, letter, letter + 1);
    if (caught) tally.caught.push(caught.slice(offset, offset + length));
  }

  losses(path: string): Loss[] {
    return [...this.byFate].map(([fate, { caught, ...tally }]) => ({
      path,
      kind: fate as LossKind,
      ...tally,
      caught: caught.length > 0 ? Rows.concat(caught) : undefined,
    }));
  }
}
