import { edgesOf } from '@spillway/graph';
import { quorum } from '@spillway/policy';
import { chunkRows, Fields, joinRanges, Rows, valueOf, type Slice, type Value } from '@spillway/protocol';
import { copyOut, mostSlices } from './copy-out.ts';
import { rowsOrNone } from './expect-rows.ts';
import { tooFewSucceeded } from './outcome.ts';
import { StepActor } from './step.ts';

/** Round-robin, in parts of about one chunk. No branch may be empty. */
function* interleave(branches: readonly Rows[]): Generator<Rows> {
  let cursors = branches.map(({ slices }) => ({ slices, slice: 0, taken: 0 }));
  while (cursors.length > 0) {
    const part = new Rows();
    while (cursors.length > 0 && part.count < chunkRows) {
      let hasEnded = false;
      for (const cursor of cursors) {
        const { datum, from, to } = cursor.slices[cursor.slice] as Slice;
        const at = from + cursor.taken++;
        part.add(datum, at, at + 1);
        if (at + 1 < to) continue;
        cursor.taken = 0;
        if (++cursor.slice === cursor.slices.length) hasEnded = true;
      }
      if (hasEnded) cursors = cursors.filter(({ slices, slice }) => slice < slices.length);
    }
    yield part;
  }
}

/** Merges the branches that survived. With a custom merge it goes on as a step. */
export class UnionActor extends StepActor {
  protected override begin(): void {
    const outcomes = edgesOf(this.node.input).map((edge) => this.place.scope?.outcomeOf(edge.node));
    const lost = outcomes.filter((outcome) => outcome?.type === 'lost');
    const [total, succeeded] = [outcomes.length, outcomes.length - lost.length];
    const needed = quorum(this.options.minSuccess ?? 1, total);
    if (succeeded < needed) {
      const causes = [...new Set(lost.map((branch) => branch.cause))];
      const shortfall = {
        of: 'branches',
        total,
        succeeded,
        needed,
        causes: causes.map((cause) => cause.failure),
      } as const;
      return this.fallShort(tooFewSucceeded(shortfall, this.here()), joinRanges(causes.map((cause) => cause.letters)));
    }
    // An edited input is plain data, not fields: the branches by number, as in the letter, or else the merged rows.
    if (this.input instanceof Fields) return this.unite([...this.input.fields.values()]);
    if (this.node.handler) return super.begin();
    this.with(this.input?.load(), (edited) => {
      if (typeof edited !== 'object' || edited === null || Array.isArray(edited))
        return this.succeed(rowsOrNone(this.input, 'The edited input'));
      this.unite(Object.values(edited).map((branch) => valueOf(branch)));
    });
  }

  private unite(values: readonly Value[]): void {
    const names = edgesOf(this.node.input).map((edge) => edge.node.key);
    const branches = values.map((value, at) => rowsOrNone(value, `The branch ${names[at] ?? at}`));
    if (!this.node.handler) return this.merge(branches.filter((branch) => branch.count > 0));
    this.input = new Fields(new Map(branches.map((branch, at) => [String(at), branch])));
    super.begin();
  }

  protected override reads(): (Value | string | undefined)[] {
    return this.place.scope?.glance(edgesOf(this.node.input)) ?? [];
  }

  private merge(branches: readonly Rows[]): void {
    const rowsIn = branches.reduce((total, branch) => total + branch.count, 0);
    this.note({ rowsIn }, 'branches.settled');
    if (this.options.order === 'concat' || branches.length < 2) return this.succeed(Rows.concat(branches));
    if (rowsIn <= mostSlices) return this.succeed(Rows.concat(interleave(branches)));
    this.with(
      copyOut(interleave(branches), (chunk) => this.store(chunk)),
      (rows) => this.succeed(rows),
    );
  }
}
