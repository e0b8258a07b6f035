import type { Work } from '../../compile/block.ts';
import type { Row } from '../../tables/rows.ts';
import type { Selection } from '../selection.ts';
import { unstage, type Part } from '../stage.ts';
import type { Tree } from '../tree.ts';

/** A left row, and its matches. A left join's row that has none has one that is empty. */
export type Matched = readonly [left: Row, matches: readonly Row[]];

/** The first match of every left row, then the second, and so on, so that a later limit keeps each left row. */
function interleaved(matched: readonly Matched[]): Row[] {
  const ranks: Row[][] = [];
  for (const [left, matches] of matched) matches.forEach((match, rank) => (ranks[rank] ??= []).push({ left, match }));
  return ranks.flat();
}

/** What stands in a FROM for a join node. */
export function joined(
  selection: Selection,
  work: Work,
  left: readonly Part[],
  right: Tree,
  matchedIn: (rows: Row[]) => Matched[],
): Tree {
  return unstage(selection, work, pairedParts(selection, left, right), (rows) => interleaved(matchedIn(rows)));
}

/** The tables of a join, inside rows that are `{ left, match }`. */
export function pairedParts(selection: Selection, left: readonly Part[], right: Tree): Part[] {
  return [
    ...left.map((part) => ({ ...part, of: (row: Row) => part.of(row.left as Row) })),
    { alias: right.alias ?? '', columns: selection.sourceOf(right)?.columns, of: (row) => row.match as Row },
  ];
}

export function joinTypeOf({ type, ref_type: form, join_type: kind }: Tree): 'inner' | 'left' | undefined {
  if (type !== 'JOIN' || form !== 'REGULAR') return undefined;
  return kind === 'INNER' ? 'inner' : kind === 'LEFT' ? 'left' : undefined;
}
