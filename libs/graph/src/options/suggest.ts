import { closest, distance } from 'fastest-levenshtein';

/** A sentence that offers the nearest of `known`, or else lists them. */
export function suggest(given: string, known: readonly string[]): string {
  if (known.length === 0) return 'There are none.';
  const nearest = closest(given.slice(0, 100), [...known]);
  if (distance(given.slice(0, 100).toLowerCase(), nearest.toLowerCase()) <= 2) return `Did you mean '${nearest}'?`;
  return `Choose from: ${known.slice(0, 40).join(', ')}${known.length > 40 ? ', …' : ''}.`;
}
