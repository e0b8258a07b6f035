import { DefinitionError } from '@spillway/base';
import { identityOf } from '../tables/identity.ts';
import { cell, columnIn } from '../tables/rows.ts';
import { checkCount } from './arguments.ts';

/**
 * Takes rows from each table in turn, as many at a time as its weight, until there are `limit`. A row whose `key` was
 * taken already is passed over; an empty `key` keeps every row. Throws a `DefinitionError` for arguments that do not fit.
 */
export function weightedMerge<R extends object>(
  key: string,
  weights: readonly number[],
  limit: number,
  tables: readonly (readonly R[])[],
): R[] {
  if (weights.length !== tables.length) {
    throw new DefinitionError(
      `weighted_merge: there are ${weights.length} weights for ${tables.length} tables. Give one for each.`,
    );
  }
  for (const weight of weights) checkCount('weighted_merge', 'a weight', weight, 1);
  if (limit !== Infinity) checkCount('weighted_merge', 'the limit', limit, 0);
  const merged: R[] = [];
  const taken = new Set<string>();
  let sources = tables.map((rows, at) => {
    const column = key && columnIn(rows, key, `weighted_merge: table ${at + 1}`);
    return { rows, column, weight: weights[at] as number, next: 0 };
  });
  while (sources.length > 0 && merged.length < limit) {
    for (const source of sources) {
      const until = Math.min(limit, merged.length + source.weight);
      while (merged.length < until && source.next < source.rows.length) {
        const row = source.rows[source.next++] as R;
        const id = source.column ? cell(row, source.column) : null;
        if (id === null || taken.size < taken.add(identityOf(id)).size) merged.push(row);
      }
    }
    sources = sources.filter(({ rows, next }) => next < rows.length);
  }
  return merged;
}
