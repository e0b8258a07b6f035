import { andThen, isTransient, joinRanges } from '@spillway/base';
import type { Datum, Rows } from '@spillway/values';
import { columnCheck } from '../../chunks/column-check.ts';
import type { Commit } from '../../chunks/layout.ts';
import { LossTally } from '../../chunks/loss-tally.ts';
import { RowWise, type RowRules } from '../../chunks/row-wise.ts';
import type { Preparer } from '../../fan-out/inflow.ts';
import { tooFewSucceeded } from '../../kernel/outcome.ts';
import { shortfallOf } from '../../rules/failure.ts';
import { JoinKeys } from './keys.ts';
import { Stitcher } from './stitcher.ts';

/**
 * Looks up the keys of its rows as a map would, then gives each row its matches. The executor returns a list of matches
 * for every key. Distinct keys and their matches are held in memory while the rows stream past.
 */
export class JoinActor extends RowWise {
  private keys!: JoinKeys;
  private stitcher!: Stitcher;

  merge(): void {
    const { rowsOfKey } = this.keys;
    const tally = new LossTally();
    const skipped = new Set<Commit>();
    let [total, succeeded] = [0, 0];
    for (const { commit, offset, from, to } of this.segments()) {
      let rows = 0;
      for (let at = from; at < to; at++) rows += rowsOfKey[total++] as number;
      tally.add(commit, offset, to - from, rows);
      if (commit.fate === 'key') skipped.add(commit);
      else succeeded += to - from;
    }
    const losses = tally.losses(this.path);
    const shortfall = shortfallOf(this.rules, this.options, { total, succeeded });
    if (!shortfall) {
      const rows = this.stitcher.finish([...this.nextSegments()]);
      return this.give(rows.then((value) => ({ type: 'succeeded', value, losses })));
    }
    const causes = [...skipped].flatMap((commit) => commit.failure ?? []);
    const letters = joinRanges(losses.map((loss) => loss.letters));
    this.end(this.shortOf(tooFewSucceeded(shortfall, causes, this.here()), letters, losses));
  }

  protected get rowRules(): RowRules {
    return {
      nullColumn: undefined,
      splits: (failure) => !isTransient(failure),
      raisedFate: (failure) => (this.rules.takes?.(failure, this) ? 'key' : 'raised'),
    };
  }

  protected override newPreparer(): Preparer {
    const { node, options } = this;
    const store = (chunk: Datum): Promise<boolean> => this.store(chunk);
    const check = columnCheck(node, options.on);
    const keys = (this.keys = new JoinKeys(options.on as string, this.rules.handlerStyle === 'lookup', store));
    this.stitcher = new Stitcher(keys, options, store);
    this.rewind();
    return (rows, isLast) => andThen(check(rows, isLast), (checked) => keys.add(checked));
  }

  nextRows(): Promise<Rows> {
    return this.stitcher.advance([...this.nextSegments()]);
  }
}
