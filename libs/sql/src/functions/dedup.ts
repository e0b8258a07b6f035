import { identityOf } from '../tables/identity.ts';
import { cell, columnIn } from '../tables/rows.ts';

/**
 * The rows whose `column` is not among the `seenColumn` of `seen`, in order. A null is never seen. Throws a
 * `DefinitionError` for a column that no row has.
 */
export function dedup<R extends object>(
  rows: readonly R[],
  seen: readonly object[],
  column: string,
  seenColumn: string = column,
): R[] {
  const name = columnIn(rows, column, 'dedup: the first table');
  const seenName = columnIn(seen, seenColumn, 'dedup: the second table');
  const known = new Set(seen.map((row) => identityOf(cell(row, seenName))));
  return rows.filter((row) => cell(row, name) === null || !known.has(identityOf(cell(row, name))));
}
