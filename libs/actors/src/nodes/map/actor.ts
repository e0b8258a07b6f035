import { Rows } from '@spillway/values';
import { columnCheck } from '../../chunks/column-check.ts';
import type { Segment } from '../../chunks/layout.ts';
import { LossTally } from '../../chunks/loss-tally.ts';
import { RowWise, type RowRules } from '../../chunks/row-wise.ts';
import type { Preparer } from '../../fan-out/inflow.ts';
import type { Child } from '../../kernel/roles.ts';
import { fateOfUnit } from '../../rules/failure.ts';

/** Calls its handler for each row or batch, and puts the outputs in the order of the input. */
export class MapActor extends RowWise {
  merge(): void {
    const segments = [...this.segments()];
    const tally = new LossTally();
    for (const { commit, offset, from, to } of segments) tally.add(commit, offset, to - from);
    this.succeed(outputsOf(segments), tally.losses(this.path));
  }

  protected get rowRules(): RowRules {
    return {
      nullColumn: this.options.as,
      splits: () => this.options.bisect ?? false,
      raisedFate: (failure) => (fateOfUnit<Child>(this.setup.kinds.rulesOf, this, failure) ? 'captured' : 'raised'),
    };
  }

  protected override newPreparer(): Preparer {
    return columnCheck(this.node, this.options.on);
  }

  nextRows(): Rows {
    return outputsOf([...this.nextSegments()]);
  }
}

function outputsOf(segments: readonly Segment[]): Rows {
  return Rows.concat(
    segments.flatMap(({ commit, offset, from, to }) => commit.output?.slice(offset, offset + to - from) ?? []),
  );
}
