import { andThen, joinRanges, type Eventually } from '@spillway/base';
import { edgesOf } from '@spillway/graph';
import { chunkRows, Fields, interleave, noRowsFrom, Rows, valueOf, weave, type Value } from '@spillway/values';
import { copyOut, mostSlices } from '../../fan-out/copy-out.ts';
import type { Effects } from '../../kernel/chart.ts';
import { rowsOrNone } from '../../kernel/expect-rows.ts';
import { noLosses, tooFewSucceeded, type Lost } from '../../kernel/outcome.ts';
import type { ActorSetup } from '../../kernel/roles.ts';
import { shortfallOf, type Shortfall } from '../../rules/failure.ts';
import { StepActor } from '../step/actor.ts';
import { unionChart } from './chart.ts';

type Merged = Readonly<{ type: 'rows.merged'; value: Value }>;

/** Whether they are in memory, and are no table, whose types weaving would lose. */
function isWeavable({ slices }: Rows): boolean {
  return slices.every(({ datum }) => !datum.blob && !datum.base);
}

/** Merges the branches that survived. */
export class UnionActor
  extends StepActor<Merged | Readonly<{ type: 'branches.prepared' }>>
  implements Effects<typeof unionChart.config>
{
  constructor(setup: ActorSetup) {
    super(setup, unionChart);
  }

  hasTooFewBranches(): boolean {
    return this.shortfall() !== undefined;
  }

  hasCustomMerge(): boolean {
    return this.node.handler !== undefined;
  }

  failForBranches(): void {
    const causes = [...new Set(this.lostBranches().map((branch) => branch.cause))];
    const failures = causes.map((cause) => cause.failure);
    const letters = joinRanges(causes.map((cause) => cause.letters));
    this.setOutcome(this.shortOf(tooFewSucceeded(this.shortfall() as Shortfall, failures, this.here()), letters));
  }

  prepareBranches(): void {
    if (this.input instanceof Fields) {
      const branches = this.asRows([...this.input.fields.values()]);
      this.input = new Fields(new Map(branches.map((branch, at) => [String(at), branch])));
    }
    this.handle({ type: 'branches.prepared' });
  }

  merge(): void {
    this.expect(andThen(this.merged(), (value): Merged => ({ type: 'rows.merged', value })));
  }

  giveRows({ value }: Merged): void {
    this.setOutcome({ type: 'succeeded', value, losses: noLosses });
  }

  private lostBranches(): Lost[] {
    const outcomes = edgesOf(this.node.input).map((edge) => this.setup.scope?.outcomeOf(edge.node));
    return outcomes.filter((outcome) => outcome?.type === 'lost');
  }

  private shortfall(): Shortfall | undefined {
    const total = edgesOf(this.node.input).length;
    return shortfallOf(this.rules, this.options, { total, succeeded: total - this.lostBranches().length });
  }

  private asRows(values: readonly Value[]): Rows[] {
    const edges = edgesOf(this.node.input);
    return values.map((value, at) => rowsOrNone(value, `The branch ${edges[at]?.node.key ?? at}`));
  }

  private merged(): Eventually<Value> {
    const { input } = this;
    if (input instanceof Fields) return this.unite([...input.fields.values()]);
    // An edited input is plain data, not fields: the branches by number, as in the letter, or else the merged rows.
    return andThen(input?.load(), (edited) =>
      typeof edited !== 'object' || edited === null || Array.isArray(edited)
        ? rowsOrNone(input, 'The edited input')
        : this.unite(Object.values(edited).map((branch) => valueOf(branch))),
    );
  }

  private unite(values: readonly Value[]): Eventually<Value> {
    const { journal } = this.run;
    const branches = this.asRows(values).filter((branch) => branch.count > 0);
    const rowsIn = branches.reduce((total, branch) => total + branch.count, 0);
    this.log.note({ rowsIn });
    if (rowsIn === 0) return noRowsFrom(this.input, {});
    if (this.options.order === 'concat' || branches.length < 2) return Rows.concat(branches);
    // Recording a branch can move it to a blob, so that comes first.
    if (rowsIn <= chunkRows) for (const branch of branches) journal.refOf(branch);
    if (rowsIn <= chunkRows && branches.every(isWeavable)) {
      const woven = weave(branches);
      journal.recordWoven(woven, branches);
      return woven;
    }
    if (rowsIn <= mostSlices) return Rows.concat(interleave(branches));
    return copyOut(interleave(branches), (chunk) => this.store(chunk));
  }
}
