import { andThen, joinRanges, numbersIn, type Eventually } from '@spillway/base';
import { Datum, Rows, type Value } from '@spillway/values';
import { columnCheck } from '../../chunks/column-check.ts';
import { outputsOf, type Segment } from '../../chunks/layout.ts';
import { LossTally } from '../../chunks/loss-tally.ts';
import { RowWise, type RowRules } from '../../chunks/row-wise.ts';
import type { Preparer } from '../../fan-out/inflow.ts';
import { tooFewSucceeded } from '../../kernel/outcome.ts';
import type { Child } from '../../kernel/roles.ts';
import { fateOfUnit, shortfallOf } from '../../rules/failure.ts';
import { letterOfShortfall } from './rules.ts';

/** A map, a filter or a flat map. It calls its handler for each row or batch, and puts the outputs in the order of the input. */
export class MapActor extends RowWise {
  /** The rows that it offered last, which the next must follow. */
  private lastOffer: Eventually<Rows> | undefined;

  merge(): void {
    const segments = [...this.segments()];
    const tally = new LossTally();
    let succeeded = 0;
    for (const { commit, offset, from, to } of segments) {
      tally.add(commit, offset, to - from);
      if (commit.fate === 'done') succeeded += to - from;
    }
    const losses = tally.losses(this.path);
    const shortfall = shortfallOf(this.rules, this.options, { total: this.plan.total, succeeded });
    if (!shortfall)
      return this.give(andThen(this.resultOf(segments, succeeded), (value) => ({ type: 'succeeded', value, losses })));
    const causes = [...new Set(segments.flatMap(({ commit }) => commit.failure ?? []))];
    const letters = joinRanges(losses.map((loss) => loss.letters));
    this.end(this.shortOf(tooFewSucceeded(shortfall, causes, this.here()), letters, losses));
  }

  protected get rowRules(): RowRules {
    return {
      nullColumn: this.options.as,
      splits: () => this.options.bisect ?? false,
      raisedFate: (failure) => (fateOfUnit<Child>(this.setup.kinds.rulesOf, this, failure) ? 'captured' : 'raised'),
    };
  }

  /** Its own letter stands for the rows that it had ignored. */
  protected override get forgetsFailuresOf(): readonly number[] {
    const { journal, revision } = this.run;
    return journal.isReplayed(letterOfShortfall(this.log.past)) ? numbersIn([1, revision]) : super.forgetsFailuresOf;
  }

  protected override newPreparer(): Preparer {
    return columnCheck(this.node, this.options.on);
  }

  nextRows(): Eventually<Rows> {
    const segments = [...this.nextSegments()];
    return (this.lastOffer = andThen(this.lastOffer, () => outputsOf(segments)));
  }

  protected resultOf(segments: readonly Segment[], _done: number): Eventually<Value> {
    return outputsOf(segments);
  }
}

/** Gives how many rows its handler has taken, in place of any rows. */
export class SinkActor extends MapActor {
  override nextRows(): Rows {
    return new Rows();
  }

  protected override resultOf(_segments: readonly Segment[], written: number): Value {
    return Datum.of({ written });
  }
}
