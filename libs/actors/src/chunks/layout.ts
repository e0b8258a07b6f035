import {
  allOf,
  andThen,
  countIn,
  numbersIn,
  pairsIn,
  rangesOf,
  type Eventually,
  type Failure,
  type Ranges,
} from '@spillway/base';
import type { RowCommit, RowFate } from '@spillway/history';
import {
  groupsAsValue,
  groupsIn,
  Rows,
  rowsOf,
  rowsOfGroups,
  type Datum,
  type Groups,
  type Value,
} from '@spillway/values';
import type { RunJournal } from '../journal/run-journal.ts';

/** A `RowCommit` with its values at hand. */
export interface Commit {
  readonly rows: Ranges;
  readonly fate: RowFate;
  readonly revision: number;
  /** A group for each row; absent if they are held out. */
  readonly output?: Groups | undefined;
  readonly failure?: Failure | undefined;
  readonly letters?: readonly number[] | undefined;
  readonly troubles?: Datum | undefined;
  readonly caught?: Rows | undefined;
}

/** Consecutive rows of a chunk that one commit settles, as its rows from `offset` on. */
export interface Segment {
  readonly from: number;
  readonly to: number;
  readonly commit: Commit;
  readonly offset: number;
}

export function recordedCommit(
  journal: RunJournal,
  { rows, fate, failure, output, letters, troubles, caught }: Commit,
): RowCommit {
  const outputRef = journal.refOf(output && groupsAsValue(output));
  if (fate === 'done') return { rows, fate, output: outputRef };
  const refs = {
    output: outputRef,
    caught: journal.refOf(caught),
    troubles: journal.refOf(troubles) as number | undefined,
  };
  return { rows, fate, failure, letters: letters && rangesOf(letters), ...refs };
}

export function restoredCommit(journal: RunJournal, commit: RowCommit & { readonly revision: number }): Commit {
  const { output, letters, troubles, caught } = commit;
  return {
    ...commit,
    output: output === undefined ? undefined : groupsIn(journal.valueOf(output) as Value),
    caught: caught === undefined ? undefined : rowsOf(journal.valueOf(caught) as Value),
    troubles: journal.valueOf(troubles) as Datum | undefined,
    letters: letters && numbersIn(letters),
  };
}

/** What stands for each of a chunk's `count` rows, in order. Rows with no commit are left out. */
export function layoutOf(commits: readonly Commit[], count: number): Segment[] {
  const [only] = commits;
  if (commits.length === 1 && only?.rows.length === 2) {
    return [{ from: only.rows[0] as number, to: only.rows[1] as number, commit: only, offset: 0 }];
  }
  const latest = new Int32Array(count).fill(-1);
  const offsets = new Int32Array(count);
  commits.forEach((commit, index) => {
    let offset = 0;
    for (const [from, to] of pairsIn(commit.rows)) {
      latest.fill(index, from, to);
      for (let place = from; place < to; place++) offsets[place] = offset++;
    }
  });
  const segments: Segment[] = [];
  for (let from = 0, to = 1; from < count; from = to++) {
    const [index, offset] = [latest[from] as number, offsets[from] as number];
    while (to < count && latest[to] === index && offsets[to] === offset + to - from) to++;
    if (index >= 0) segments.push({ from, to, commit: commits[index] as Commit, offset });
  }
  return segments;
}

/** The parts of `layout` between `from` and `to`. */
export function within(layout: readonly Segment[], from: number, to: number): Segment[] {
  return layout
    .filter((segment) => segment.from < to && segment.to > from)
    .map((segment) => {
      const start = Math.max(from, segment.from);
      return {
        from: start,
        to: Math.min(to, segment.to),
        commit: segment.commit,
        offset: segment.offset + start - segment.from,
      };
    });
}

/** The rows that the segments gave, in order. */
export function outputsOf(segments: readonly Segment[]): Eventually<Rows> {
  const outputs = segments.flatMap(({ commit: { output, rows }, offset, from, to }) =>
    output ? [rowsOfGroups(output, offset, offset + to - from, output.ends ? countIn(rows) : 0)] : [],
  );
  return andThen(allOf(outputs), (parts) => Rows.concat(parts));
}
