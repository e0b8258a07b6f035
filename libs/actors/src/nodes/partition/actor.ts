import { allOf, andThen, joinRanges, type Eventually } from '@spillway/base';
import { chunkRows, Rows } from '@spillway/values';
import { mayLinger } from '../../body/scope.ts';
import { copyOut, isFragmented } from '../../fan-out/copy-out.ts';
import { FanOut } from '../../fan-out/fan-out.ts';
import type { Unit, UnitSize } from '../../fan-out/plan.ts';
import type { UnitActor } from '../../fan-out/turns.ts';
import { rowsOrNone } from '../../kernel/expect-rows.ts';
import { condensed, tooFewSucceeded, type Failed, type Loss, type Succeeded } from '../../kernel/outcome.ts';
import type { ActorSetup, Child } from '../../kernel/roles.ts';
import { fateOfUnit, shortfallOf } from '../../rules/failure.ts';
import { CallActor } from '../call/actor.ts';
import { caughtRow } from '../capture/caught-row.ts';
import { StepActor } from '../step/actor.ts';

/** What became of a partition: its rows, or why it was left out. */
type Fate = Succeeded | (Failed & { readonly as: 'partition' | 'captured' | 'raised' });

/** Runs each partition on its own, and merges those that survive. */
export class PartitionActor extends FanOut {
  /** By the units' numbers. */
  private readonly fates = new Map<number, Fate>();
  /** How many units its readers have had the rows of. */
  private offered = 0;

  merge(): void {
    const fates = this.plan.units.map((unit) => this.fates.get(unit.number) as Fate);
    const losses = andThen(allOf(this.plan.units.map((unit) => this.lossesOf(unit))), (each) => condensed(each.flat()));
    const failed = fates.filter((fate) => fate.type === 'failed');
    const letters = joinRanges(failed.filter((fate) => fate.as !== 'captured').map((fate) => fate.letters));
    const raised = failed.find((fate) => fate.as === 'raised');
    const hasDropped = failed.some((fate) => fate.as === 'partition');
    const survivors = { total: fates.length, succeeded: fates.length - failed.length, hasDropped };
    const shortfall = raised ? undefined : shortfallOf(this.rules, this.options, survivors);
    const causes = failed.map((fate) => fate.failure);
    const failure = raised ?? (shortfall && this.shortOf(tooFewSucceeded(shortfall, causes, this.here()), letters));
    if (failure) return this.give(andThen(losses, (all) => ({ ...failure, ...(raised && { letters }), losses: all })));
    const merged = Rows.concat(fates.filter((fate) => fate.type === 'succeeded').map(rowsOfPart));
    // Its readers know the rows that they have had by where those are stored.
    const isCopied = this.offered === 0 && isFragmented(merged);
    const copied = (): Eventually<Rows> =>
      isCopied ? copyOut(merged.cut(chunkRows), (chunk) => this.store(chunk)) : merged;
    this.give(
      andThen(losses, (all) => andThen(copied(), (value): Succeeded => ({ type: 'succeeded', value, losses: all }))),
    );
  }

  protected get defaultConcurrency(): number {
    return 256;
  }

  protected get wholeOnly(): boolean {
    return true;
  }

  protected sizeFor(): UnitSize {
    const { size = 0 } = this.options;
    return { rows: size > 0 ? size : Infinity, isExact: true };
  }

  protected spawnUnit(setup: Omit<ActorSetup, 'kind'>): UnitActor {
    return new (this.node.handler ? StepActor : CallActor)({ ...setup, kind: 'part' });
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

  protected nextRows(): Rows {
    const parts: Rows[] = [];
    for (; this.offered < this.plan.units.length; this.offered++) {
      const fate = this.fates.get((this.plan.units[this.offered] as Unit).number);
      if (!fate || (fate.type === 'failed' && fate.as === 'raised')) break;
      if (fate.type === 'succeeded') parts.push(rowsOfPart(fate));
    }
    return Rows.concat(parts);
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

function rowsOfPart({ value }: Succeeded): Rows {
  return rowsOrNone(value, "A partition's result");
}
