import type { Work } from '../compile/block.ts';
import type { External } from '../connectors/external.ts';
import { namesOf } from '../tables/columns.ts';
import { fold, spellingIn } from '../tables/names.ts';
import type { Row } from '../tables/rows.ts';
import type { Selection } from './selection.ts';
import { unstage, type Part } from './stage.ts';
import type { Tree } from './tree.ts';

/** The first match of every left row, then the second, and so on, so that a later limit keeps each left row. */
function interleaved(rows: Row[]): Row[] {
  const ranks: Row[][] = [];
  let rank = 0;
  rows.forEach((row, at) => {
    rank = row.at === rows[at - 1]?.at ? rank + 1 : 0;
    (ranks[rank] ??= []).push(row);
  });
  return ranks.flat();
}

/** What stands in a FROM for a join node, whose rows have a `match` and the number of their left row, `at`. */
export function joined(
  selection: Selection,
  work: Work,
  left: readonly Part[],
  right: Tree,
  { columns }: External,
): Tree {
  const match: Part = { alias: right.alias ?? '', columns, of: (row) => (row.match ?? {}) as Row };
  return unstage(selection, work, [...left, match], interleaved);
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
