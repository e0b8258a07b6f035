import { edgesOf } from '@spillway/graph';
import { quorum } from '@spillway/policy';
import { joinRanges } from '@spillway/base';
import { chunkRows, Fields, interleave, Rows, valueOf, weave, type Value, type ValueRef } from '@spillway/values';
import { copyOut, mostSlices } from '../../fan-out/copy-out.ts';
import { rowsOrNone } from '../../kernel/expect-rows.ts';
import { tooFewSucceeded } from '../../kernel/outcome.ts';
import { StepActor } from '../step/actor.ts';
import { fewestBranches } from '../tolerance.ts';

function isInMemory({ slices }: Rows): boolean {
  return slices.every(({ datum }) => !datum.blob);
}

/** Merges the branches that survived. With a custom merge it goes on as a step. */
export class UnionActor extends StepActor {
  protected override begin(): void {
    const outcomes = edgesOf(this.node.input).map((edge) => this.place.scope?.outcomeOf(edge.node));
    const lost = outcomes.filter((outcome) => outcome?.type === 'lost');
    const [total, succeeded] = [outcomes.length, outcomes.length - lost.length];
    const needed = quorum(fewestBranches(this.options), total);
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
    // Recording a branch can move it to a blob, so that comes first.
    const refs = rowsIn <= chunkRows ? branches.map((branch) => this.run.ledger?.refOf(branch)) : undefined;
    if (refs && branches.every(isInMemory)) {
      const woven = weave(branches);
      this.run.ledger?.recordWoven(woven, refs as ValueRef[]);
      return this.succeed(woven);
    }
    if (rowsIn <= mostSlices) return this.succeed(Rows.concat(interleave(branches)));
    this.with(
      copyOut(interleave(branches), (chunk) => this.store(chunk)),
      (rows) => this.succeed(rows),
    );
  }
}
