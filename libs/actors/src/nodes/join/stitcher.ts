import { andThen } from '@spillway/base';
import type { ResolvedOptions } from '@spillway/graph';
import { originsIn, Rows, setField, withField } from '@spillway/values';
import { outputsOf, type Segment } from '../../chunks/layout.ts';
import type { StoreChunk } from '../../fan-out/copy-out.ts';
import { ChunkWriter } from './chunk-writer.ts';
import type { JoinKeys, Row } from './keys.ts';

const noMatches: readonly unknown[] = [];
/** The matches of a key whose rows are held out, even of a left join. */
const heldOut: readonly unknown[] = [];

/** Gives the rows of a join their matches, in order, as far as their keys have been looked up. */
export class Stitcher {
  private readonly matchesOfKey: (readonly unknown[])[] = [];
  private readonly joined: Rows[] = [];
  private position = 0;
  private last: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly keys: JoinKeys,
    private readonly options: ResolvedOptions,
    private readonly store: StoreChunk,
  ) {}

  /** `segments` are of the next keys. Resolves with the joined rows that they add. */
  advance(segments: readonly Segment[], isLast = false): Promise<Rows> {
    const rows = this.last.then(() => this.stitch(segments, isLast));
    this.last = rows;
    return rows;
  }

  /** As `advance`, for the last keys. Resolves with all the joined rows. */
  async finish(segments: readonly Segment[]): Promise<Rows> {
    await this.advance(segments, true);
    return Rows.concat(this.joined);
  }

  private async stitch(segments: readonly Segment[], isLast: boolean): Promise<Rows> {
    await this.takeMatches(segments);
    const { keys, matchesOfKey } = this;
    const { as, type } = this.options;
    // A row with no match gets a null for each column that any match has, which is known only at the end.
    const needsBlank = as === undefined && type === 'left';
    const blank = needsBlank && isLast ? blankLike(matchesOfKey) : {};
    const isReady = (key: number): boolean =>
      key < matchesOfKey.length && (!needsBlank || (matchesOfKey[key]?.length ?? 0) > 0);
    let count = isLast ? keys.left.count : 0;
    while (count < keys.left.count && isReady(keys.keyOfRow[this.position + count] as number)) count++;
    const joined = new ChunkWriter(this.store, this.options.declared);
    for await (const table of keys.left.take(count).tables()) {
      for (const origin of originsIn([table])) {
        const row = origin.row as Row;
        const matches = matchesOfKey[keys.keyOfRow[this.position++] as number] ?? noMatches;
        for (const match of matches)
          joined.push(as === undefined ? { ...row, ...(match as Row) } : withField(row, as, match), origin);
        if (matches.length > 0 || type === 'inner' || matches === heldOut) continue;
        joined.push(as === undefined ? { ...row, ...blank, ...row } : withField(row, as, null), origin);
      }
      if (!(await joined.flush())) break;
    }
    const rows = joined.finish();
    this.joined.push(rows);
    return rows;
  }

  private async takeMatches(segments: readonly Segment[]): Promise<void> {
    const found = (await andThen(outputsOf(segments), (lists) => lists.load())) as (readonly unknown[] | null)[];
    let next = 0;
    for (const { commit, from, to } of segments) {
      const missing = commit.fate === 'deadLetter' ? heldOut : noMatches;
      for (let at = from; at < to; at++) this.matchesOfKey.push((commit.output && found[next++]) ?? missing);
    }
  }
}

function blankLike(matchesOfKey: readonly (readonly unknown[])[]): Row {
  const blank: Row = {};
  for (const matches of matchesOfKey)
    for (const match of matches) for (const column in match as Row) setField(blank, column, null);
  return blank;
}
