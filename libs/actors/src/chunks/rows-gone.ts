import { numbersIn, type Ranges } from '@spillway/base';
import type { Commit } from './layout.ts';

export interface Standing {
  readonly commits: Commit[];
  /** Those of the failures that no longer count. */
  readonly voidLetters: number[];
}

/**
 * What stands of a chunk's commits when only its `wanted` rows are still in the input, since a source has yielded other rows
 * in this `revision`. The failure of a row that is gone does not count. Nor does that of its batch, which it may have caused.
 */
export function withoutRowsGone(
  commits: readonly Commit[],
  wanted: Ranges,
  revision: number,
  isBatched: boolean,
): Standing {
  const left = new Set(numbersIn(wanted));
  const standing: Standing = { commits: [], voidLetters: [] };
  for (const commit of commits) {
    const places = commit.fate !== 'done' && commit.revision === revision ? numbersIn(commit.rows) : [];
    const isVoid = isBatched && places.some((place) => !left.has(place));
    if (!isVoid) standing.commits.push(commit);
    places.forEach((place, at) => {
      const letter = commit.letters?.[at];
      if (letter && (isVoid || !left.has(place))) standing.voidLetters.push(letter);
    });
  }
  return standing;
}
