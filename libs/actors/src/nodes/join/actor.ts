import { quorum } from '@spillway/policy';
import { isTransient, joinRanges } from '@spillway/base';
import { chunkRows, Datum, digest, Rows, setField, withField } from '@spillway/values';
import type { Commit } from '../../chunks/layout.ts';
import type { ChunkRules } from '../../chunks/chunk.ts';
import { misfit } from '../../kernel/expect-rows.ts';
import { tooFewSucceeded } from '../../kernel/outcome.ts';
import { LossTally, RowWise } from '../../chunks/row-wise.ts';
import { fewestLookups, skipsKey } from '../tolerance.ts';

type Row = Record<string, unknown>;

/**
 * Looks up the keys of its rows as a map would, then gives each row its matches. The executor returns a list of matches
 * for every key. Distinct keys and their matches are held in memory while the rows stream past.
 */
export class JoinActor extends RowWise {
  private left = new Rows();
  /** For each left row, the position of its key among those looked up; -1 for a null key. */
  private keyOfRow = new Int32Array(0);
  private readonly rowsOfKey: number[] = [];

  protected get rules(): Omit<ChunkRules, 'lanes'> {
    return {
      isBatched: typeof this.node.handler === 'object',
      nullColumn: undefined,
      splits: (failure) => !isTransient(failure),
      raisedFate: (failure) => (skipsKey(this.options, this.frame.settings, failure) ? 'key' : 'raised'),
    };
  }

  protected override async prepare(left: Rows): Promise<Rows> {
    await this.checkColumn(left);
    this.left = left;
    this.keyOfRow = new Int32Array(left.count).fill(-1);
    const on = this.options.on as string;
    // Two maps, so that the digest of a Date or an array never meets a text key that looks the same.
    const seen = { plain: new Map<unknown, number>(), compound: new Map<unknown, number>() };
    const keys = this.writer();
    let position = -1;
    for await (const batch of left.batches()) {
      for (const row of batch as (Row | null)[]) {
        position++;
        if (typeof row !== 'object' || Array.isArray(row))
          throw misfit(`Row ${position}`, Datum.of(row), 'A join needs rows that are objects.');
        const key = row && Object.hasOwn(row, on) ? row[on] : undefined;
        if (key === null || key === undefined) continue;
        let index: number | undefined;
        if (this.node.kind === 'join') {
          const [known, identity] = typeof key === 'object' ? [seen.compound, digest(key)] : [seen.plain, key];
          index = known.get(identity);
          if (index === undefined) known.set(identity, this.rowsOfKey.length);
        }
        if (index === undefined) keys.push(key);
        index ??= this.rowsOfKey.length;
        this.rowsOfKey[index] = (this.rowsOfKey[index] ?? 0) + 1;
        this.keyOfRow[position] = index;
      }
      if (!(await keys.flush(chunkRows))) break;
    }
    await keys.flush(1);
    return keys.rows;
  }

  protected merge(): void {
    const tally = new LossTally();
    const outputs: Rows[] = [];
    const commits: Commit[] = [];
    for (const { commit, offset, from, to } of this.segments()) {
      let rows = 0;
      for (let at = from; at < to; at++) rows += this.rowsOfKey[commits.push(commit) - 1] as number;
      if (commit.output) outputs.push(commit.output.slice(offset, offset + to - from));
      tally.add(commit, offset, to - from, rows);
    }
    const losses = tally.losses(this.path);
    const failed = commits.filter((commit) => commit.fate === 'key');
    const [total, succeeded] = [commits.length, commits.length - failed.length];
    const needed = quorum(fewestLookups(this.options), total);
    if (total > 0 && succeeded < needed) {
      const causes = [...new Set(failed)].flatMap((commit) => commit.failure ?? []);
      const failure = tooFewSucceeded({ of: 'lookups', total, succeeded, needed, causes }, this.here());
      return this.fallShort(failure, joinRanges(losses.map((loss) => loss.letters)), losses);
    }
    this.with(this.stitch(commits, Rows.concat(outputs)), (rows) => this.succeed(rows, losses));
  }

  private async stitch(commits: readonly Commit[], outputs: Rows): Promise<Rows> {
    const found = (await outputs.load()) as (readonly unknown[] | null)[];
    let next = 0;
    const matchesOfKey = commits.map((commit) => (commit.output ? found[next++] : null) ?? []);
    const { as, type } = this.options;
    const blank = as === undefined && type === 'left' ? blankLike(matchesOfKey) : {};
    const joined = this.writer();
    let position = 0;
    for await (const batch of this.left.batches()) {
      for (const row of batch as Row[]) {
        const key = this.keyOfRow[position++] as number;
        const matches = matchesOfKey[key] ?? [];
        for (const match of matches)
          joined.push(as === undefined ? { ...row, ...(match as Row) } : withField(row, as, match));
        if (matches.length > 0 || type === 'inner' || commits[key]?.fate === 'deadLetter') continue;
        joined.push(as === undefined ? { ...row, ...blank, ...row } : withField(row, as, null));
      }
      if (!(await joined.flush(chunkRows))) break;
    }
    await joined.flush(1);
    return joined.rows;
  }

  /** Collects rows into stored chunks. `flush` stores them while at least `least` are waiting. */
  private writer(): { rows: Rows; push(row: unknown): void; flush(least: number): Promise<boolean> } {
    const rows = new Rows();
    const waiting: unknown[] = [];
    return {
      rows,
      push: (row) => void waiting.push(row),
      flush: async (least) => {
        while (waiting.length >= least) {
          const chunk = Datum.of(waiting.splice(0, chunkRows));
          rows.add(chunk);
          if (chunk.rows === chunkRows && !(await this.store(chunk))) return false;
        }
        return !this.hasEnded;
      },
    };
  }
}

/** A null for each column that any match has. */
function blankLike(matchesOfKey: readonly (readonly unknown[])[]): Row {
  const blank: Row = {};
  for (const matches of matchesOfKey)
    for (const match of matches) for (const column in match as Row) setField(blank, column, null);
  return blank;
}
