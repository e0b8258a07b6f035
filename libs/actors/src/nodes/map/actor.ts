import { andThen, type Eventually } from '@spillway/base';
import { Rows } from '@spillway/values';
import type { ChunkRules } from '../../chunks/chunk.ts';
import { LossTally, RowWise } from '../../chunks/row-wise.ts';

/** Calls its handler for each row or batch, and puts the outputs in the order of the input. */
export class MapActor extends RowWise {
  protected get rules(): Omit<ChunkRules, 'lanes'> {
    return {
      isBatched: this.node.kind === 'mapBatches',
      nullColumn: this.options.as,
      splits: () => this.options.bisect ?? false,
      raisedFate: (failure) => (this.absorberInside(failure) === 'capture' ? 'captured' : 'raised'),
    };
  }

  protected override prepare(rows: Rows): Eventually<Rows> {
    return andThen(this.checkColumn(rows), () => rows);
  }

  protected merge(): void {
    const outputs: Rows[] = [];
    const tally = new LossTally();
    for (const { commit, offset, from, to } of this.segments()) {
      if (commit.output) outputs.push(commit.output.slice(offset, offset + to - from));
      tally.add(commit, offset, to - from);
    }
    this.succeed(Rows.concat(outputs), tally.losses(this.path));
  }
}
