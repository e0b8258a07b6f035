import { quorum } from '@spillway/policy';
import { allOf, andThen, joinRanges, type Eventually, type Failure } from '@spillway/base';
import { chunkRows, Rows } from '@spillway/values';
import type { Absorber, Actor, Place } from '../../kernel/actor.ts';
import { CallActor } from '../call/actor.ts';
import { caughtRow } from '../capture/actor.ts';
import { copyOut, isFragmented } from '../../fan-out/copy-out.ts';
import { rowsOrNone } from '../../kernel/expect-rows.ts';
import type { Unit } from '../../fan-out/plan.ts';
import { FanOut, type UnitActor } from '../../fan-out/fan-out.ts';
import { condensed, tooFewSucceeded, type Failed, type Loss, type Succeeded } from '../../kernel/outcome.ts';
import { mayLinger } from '../../kernel/scope.ts';
import { StepActor } from '../step/actor.ts';
import { dropsPartition, fewestPartitions } from '../tolerance.ts';

const defaultConcurrency = 256;

/** What became of a partition: its rows, or why it was left out. */
type Fate = Succeeded | (Failed & { readonly as: 'partition' | 'captured' | 'raised' });

/** Runs each partition apart, and merges those that survive. */
export class PartitionActor extends FanOut {
  protected readonly cutting = {
    wholeOnly: true,
    sizeFor: (): number => ((this.options.size ?? 0) > 0 ? (this.options.size as number) : Infinity),
  };
  private readonly fates = new Map<Unit, Fate>();

  override absorberOf(child: Actor, failure: Failure): Absorber | undefined {
    return this.drops(failure) ? 'partition' : super.absorberOf(child, failure);
  }

  protected turnsFor(): number {
    return this.options.concurrency ?? defaultConcurrency;
  }

  protected spawnUnit(place: Omit<Place, 'kind'>): UnitActor {
    return new (this.node.handler ? StepActor : CallActor)({ ...place, kind: 'part' });
  }

  protected hearUnit(unit: Unit, outcome: Succeeded | Failed, actor: UnitActor): number {
    if (outcome.type === 'succeeded') {
      this.fates.set(unit, outcome);
      return outcome.losses[0]?.path === actor.path ? unit.rows.count : 0;
    }
    const absorber = outcome.halts ? undefined : this.absorberOf(actor, outcome.failure);
    const as = this.drops(outcome.failure) && absorber ? 'partition' : absorber === 'capture' ? 'captured' : 'raised';
    this.fates.set(unit, { ...outcome, as, input: as === 'captured' ? unit.rows : outcome.input });
    if (as !== 'raised') this.run.ledger?.abandonInside(actor.path, as === 'partition' ? outcome.letters : []);
    else if (!mayLinger(this, outcome)) this.end({ ...outcome, losses: [] });
    return unit.rows.count;
  }

  protected merge(): void {
    const fates = this.plan.units.map((unit) => this.fates.get(unit) as Fate);
    const failed = fates.filter((fate) => fate.type === 'failed');
    const letters = joinRanges(failed.filter((fate) => fate.as !== 'captured').map((fate) => fate.letters));
    this.with(allOf(this.plan.units.map((unit) => this.lossesOf(unit))), (each) => {
      const losses = condensed(each.flat());
      const raised = failed.find((fate) => fate.as === 'raised');
      if (raised) return this.end({ ...raised, letters, losses });
      const [total, succeeded] = [fates.length, fates.length - failed.length];
      const hasDropped = failed.some((fate) => fate.as === 'partition');
      const needed = quorum(fewestPartitions(this.options, hasDropped), total);
      if (total > 0 && succeeded < needed) {
        const shortfall = {
          of: 'partitions',
          total,
          succeeded,
          needed,
          causes: failed.map((fate) => fate.failure),
        } as const;
        return this.fallShort(tooFewSucceeded(shortfall, this.here()), letters, losses);
      }
      const survivors = fates.filter((fate) => fate.type === 'succeeded');
      const merged = Rows.concat(survivors.map((fate) => rowsOrNone(fate.value, "A partition's result")));
      const rows = isFragmented(merged) ? copyOut(merged.cut(chunkRows), (chunk) => this.store(chunk)) : merged;
      this.with(rows, (value) => this.succeed(value, losses));
    });
  }

  private drops(failure: Failure): boolean {
    return dropsPartition(this.options, this.frame.settings, failure);
  }

  private lossesOf(unit: Unit): Eventually<readonly Loss[]> {
    const fate = this.fates.get(unit) as Fate;
    if (fate.type === 'succeeded' || fate.as === 'raised') return fate.losses;
    const loss = { path: `${this.path}/${unit.number}`, kind: fate.as, count: unit.rows.count, failure: fate.failure };
    if (fate.as === 'partition') return [{ ...loss, letters: fate.letters }];
    return andThen(caughtRow(fate), (caught) => [{ ...loss, letters: [], caught }]);
  }
}
