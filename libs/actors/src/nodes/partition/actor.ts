import { allOf, andThen, joinRanges, type Eventually } from '@spillway/base';
import { noRowsFrom, type Rows, type Value } from '@spillway/values';
import { mayLinger } from '../../body/scope.ts';
import { FanOut } from '../../fan-out/fan-out.ts';
import type { EndedRows } from '../../fan-out/first-rows.ts';
import type { Preparer } from '../../fan-out/inflow.ts';
import type { Cursor, Unit, UnitSize } from '../../fan-out/plan.ts';
import type { UnitActor } from '../../fan-out/turns.ts';
import { rowsOrNone } from '../../kernel/expect-rows.ts';
import { condensed, tooFewSucceeded, type Failed, type Loss, type Succeeded } from '../../kernel/outcome.ts';
import type { ActorSetup, Child } from '../../kernel/roles.ts';
import { fateOfUnit, shortfallOf } from '../../rules/failure.ts';
import { CallActor } from '../call/actor.ts';
import { caughtRow } from '../capture/caught-row.ts';
import { StepActor } from '../step/actor.ts';
import { Merger } from './merger.ts';

/** What became of a partition: its rows, or why it was left out. */
type Fate = Succeeded | (Failed & { readonly as: 'partition' | 'captured' | 'raised' });

/** Runs each partition on its own, and merges those that survive. */
export class PartitionActor extends FanOut {
  /** By the units' numbers. */
  private readonly fates = new Map<number, Fate>();
  private merger!: Merger;

  merge(): void {
    const losses = andThen(allOf(this.plan.units.map((unit) => this.lossesOf(unit))), (each) => condensed(each.flat()));
    const failure = this.failure();
    if (failure) return this.give(andThen(losses, (all) => ({ ...failure, losses: all })));
    this.addResults();
    const outcomeWith = (all: readonly Loss[]): Eventually<Succeeded> =>
      andThen(this.merger.all(), (rows) => ({ type: 'succeeded', value: this.orColumns(rows), losses: all }));
    this.give(andThen(losses, outcomeWith));
  }

  protected get defaultConcurrency(): number {
    return 256;
  }

  protected get wholeOnly(): boolean {
    return true;
  }

  protected get dependsOnGrouping(): boolean {
    return true;
  }

  protected get rowsInCall(): number {
    return this.sizeFor().rows;
  }

  protected sizeFor(): UnitSize {
    const { size = 0 } = this.options;
    return { rows: size > 0 ? size : Infinity, isExact: true };
  }

  protected get unitKind(): 'part' {
    return 'part';
  }

  protected spawnUnit(setup: ActorSetup): UnitActor {
    return new (this.node.handler ? StepActor : CallActor)(setup);
  }

  protected endsWith(outcome: Failed): boolean {
    return this.takerOf(outcome) === 'raised' && !mayLinger(this, outcome);
  }

  protected keep(unit: Unit, outcome: Succeeded | Failed, { path }: UnitActor): void {
    if (outcome.type === 'succeeded') this.fates.set(unit.number, outcome);
    else {
      const as = this.takerOf(outcome);
      this.fates.set(unit.number, { ...outcome, as, input: as === 'captured' ? unit.rows : outcome.input });
      if (as !== 'raised') this.run.journal.abandonInside(path, as === 'partition' ? outcome.letters : []);
    }
  }

  protected lostOfEnded({ number, rows }: Unit): number | undefined {
    const fate = this.fates.get(number);
    if (!fate) return undefined;
    return fate.type === 'failed' || (fate.losses.length > 0 && fate.losses[0]?.path === `${this.path}/${number}`)
      ? rows.count
      : 0;
  }

  protected *endedRows(cursor: Cursor): Generator<EndedRows> {
    const { journal, revision } = this.run;
    const { units } = this.plan;
    for (let unit = units[cursor.stretch]; unit && this.fates.has(unit.number); unit = units[++cursor.stretch]) {
      const failure = this.fates.get(unit.number)?.losses.find(({ kind }) => kind === 'deadLetter')?.failure;
      const endedIn = journal.pastOf(`${this.path}/${unit.number}`)?.finished?.revision ?? revision;
      yield { count: unit.rows.count, failure, isEarlier: endedIn < revision };
    }
  }

  protected override newPreparer(): Preparer {
    this.merger = new Merger((chunk) => this.store(chunk));
    return super.newPreparer();
  }

  nextRows(): Eventually<Rows> {
    this.addResults();
    return this.merger.next();
  }

  /** If there are no rows, a partition's result may still tell their columns. */
  private orColumns(rows: Rows): Value {
    if (rows.count > 0) return rows;
    const fates = this.plan.units.map(({ number }) => this.fates.get(number));
    return noRowsFrom(fates.find((fate) => fate?.type === 'succeeded')?.value, {});
  }

  /** Gives the merger the next results, up to the first partition that has not ended or that fails the node. */
  private addResults(): void {
    const { merger, plan } = this;
    for (let unit = plan.units[merger.count]; unit; unit = plan.units[merger.count]) {
      const fate = this.fates.get(unit.number);
      if (!fate || (fate.type === 'failed' && fate.as === 'raised')) return;
      if (this.lostOfEnded(unit)) this.passLostRow();
      merger.add(fate.type === 'succeeded' ? rowsOrNone(fate.value, "A partition's result") : undefined);
    }
  }

  /** That of a partition which nobody takes, or else that too few have succeeded. */
  private failure(): Failed | undefined {
    const { units } = this.plan;
    const failed = units.map((unit) => this.fates.get(unit.number)).filter((fate) => fate?.type === 'failed');
    const letters = joinRanges(failed.filter((fate) => fate.as !== 'captured').map((fate) => fate.letters));
    const raised = failed.find((fate) => fate.as === 'raised');
    if (raised) return { ...raised, letters };
    const hasDropped = failed.some((fate) => fate.as === 'partition');
    const survivors = { total: units.length, succeeded: units.length - failed.length, hasDropped };
    const shortfall = shortfallOf(this.rules, this.options, survivors);
    const causes = failed.map((fate) => fate.failure);
    return shortfall && this.shortOf(tooFewSucceeded(shortfall, causes, this.here()), letters);
  }

  private takerOf({ failure, halts }: Failed): 'partition' | 'captured' | 'raised' {
    const taken = halts ? undefined : fateOfUnit<Child>(this.setup.kinds.rulesOf, this, failure);
    return (taken?.as as 'partition' | 'captured' | undefined) ?? 'raised';
  }

  private lossesOf(unit: Unit): Eventually<readonly Loss[]> {
    const fate = this.fates.get(unit.number) as Fate;
    if (fate.type === 'succeeded' || fate.as === 'raised') return fate.losses;
    const loss = { path: `${this.path}/${unit.number}`, kind: fate.as, count: unit.rows.count, failure: fate.failure };
    if (fate.as === 'partition') return [{ ...loss, letters: fate.letters }];
    return andThen(caughtRow(fate), (caught) => [{ ...loss, letters: [], caught }]);
  }
}
