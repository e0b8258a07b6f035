import type { Work } from '../compile/block.ts';
import { namesOf } from '../tables/columns.ts';
import { fold, spellingIn } from '../tables/names.ts';
import type { Row } from '../tables/rows.ts';
import type { Selection } from './selection.ts';
import { unstage, type Part } from './stage.ts';
import type { Tree } from './tree.ts';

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
  const parts: Part[] = [
    ...left.map((part) => ({ ...part, of: (row: Row) => part.of(row.left as Row) })),
    { alias: right.alias ?? '', columns: selection.sourceOf(right)?.columns, of: (row) => row.match as Row },
  ];
  return unstage(selection, work, parts, (rows) => interleaved(matchedIn(rows)));
}

/** The column of the table `source` that an expression is, if it is one. */
export function columnOf(tree: Tree | undefined, source: Tree, selection: Selection): string | undefined {
  const [first, second, third] = tree?.column_names ?? [];
  if (first === undefined || third !== undefined) return undefined;
  if (second !== undefined) return fold(first) === fold(source.alias ?? '') ? second : undefined;
  return spellingIn(namesOf(selection.sourceOf(source)?.columns ?? []), first);
}

export function joinTypeOf({ type, ref_type: form, join_type: kind }: Tree): 'inner' | 'left' | undefined {
  if (type !== 'JOIN' || form !== 'REGULAR') return undefined;
  return kind === 'INNER' ? 'inner' : kind === 'LEFT' ? 'left' : undefined;
}
