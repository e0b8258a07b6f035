import { List, type Linked } from './list.ts';
import {
  goesAhead,
  isDurableTurn,
  mostPasses as defaultPasses,
  nextRun,
  openingTurns,
  type WaitingRuns,
} from './policy.ts';
import { RunShare, type Claim, type Claimant, type RankOf } from './run-share.ts';

type Run = RunShare<Group>;

/** The online runs in a line, or the durable ones. A run is narrow while it has one task here, which is no chunk. */
export class Kind {
  /** The groups that wait, in the order of their turns. */
  readonly waiting = new List<Group>();
  readonly plainGroup: Group = new Group(this, '', 0);
  readonly otherGroups = new Map<string, Group>();
  readonly wideByPipeline = new Map<string, number>();
  slots = 0;
  narrowRuns = 0;
  narrowWaiting = 0;
}

/** The runs of one kind that have the same priority and group. */
class Group implements Linked<Group>, WaitingRuns<Run> {
  before: Group | undefined = undefined;
  after: Group | undefined = undefined;
  readonly fresh = new List<Run>();
  readonly slotless = new List<Run>();
  readonly holding = new List<Run>();
  opening: Run | undefined = undefined;
  openingTurns = 0;
  passes = 0;
  runs = 0;
  waitingRuns = 0;

  constructor(
    readonly kind: Kind,
    readonly key: string,
    readonly priority: number,
  ) {}
}

/** The pipeline that the task's run was started for. The task's own may be one that it calls. */
export function rootPipeline({ path }: Claimant): string {
  return path.slice(0, path.indexOf('/'));
}

/** Tasks that wait for the same thing, in the order of `policy.ts`. What it hands out is called a slot, whatever it is. */
export class Line<C extends Claim> {
  /** The claims that wait. */
  size = 0;
  wideRuns = 0;
  /** The runs that wait and hold no slot. */
  slotlessRuns = 0;
  readonly online = new Kind();
  readonly durable = new Kind();
  passes = 0;
  private readonly runs = new Map<string, Run>();

  constructor(
    private readonly rankOf: RankOf,
    /** How many turns in a row online runs may have while durable ones wait. */
    readonly mostPasses: number = defaultPasses,
  ) {}

  get durableSlots(): number {
    return this.durable.slots;
  }

  /** The claim whose turn it is. */
  get next(): C | undefined {
    return this.nextRun()?.next as C | undefined;
  }

  /** Whether the turn is that of a run with no slot. */
  get isNextSlotless(): boolean {
    return this.nextRun()?.slots === 0;
  }

  /** `hasBegun` says that its run has had turns already. A `rank` stands in for that of its node. */
  add(claim: C, hasBegun: boolean, rank?: number): void {
    const { task } = claim;
    const known = claim.isAlone ? undefined : this.runs.get(task.runId);
    const run = known ?? this.open(claim, hasBegun);
    if (run.wideIn === undefined && (known || claim.isChunk)) this.widen(run, task);
    if (run.wideIn === undefined) run.group.kind.narrowWaiting++;
    run.add(claim, this.rankOf, rank);
    this.size++;
    if (!run.list) this.enqueue(run);
  }

  /** Gives a slot to the claim whose turn it is. It counts as its run's until `leave`. */
  take(): C | undefined {
    const run = this.nextRun();
    if (!run) return undefined;
    const { group, next } = run;
    const { kind } = group;
    this.passes = kind === this.online ? Math.min(this.passes + 1, this.mostPasses) : 0;
    if (!run.hasBegun) {
      group.passes = 0;
      group.openingTurns = openingTurns(group.waitingRuns);
    } else if (run !== group.opening) group.passes++;
    const isOpening = !run.hasBegun || run === group.opening;
    this.dequeue(run);
    run.serve(next);
    if (run.waiting > 0) {
      this.enqueue(run);
      if (isOpening && --group.openingTurns > 0) group.opening = run;
    }
    if (group.after && group.waitingRuns > 0) {
      kind.waiting.remove(group);
      this.enqueueGroup(group);
    }
    if (run.wideIn === undefined) kind.narrowWaiting--;
    kind.slots++;
    this.size--;
    return next as C;
  }

  /** Takes the claim out of the line, or frees its slot. */
  leave(claim: C): void {
    const run = claim.share as Run | undefined;
    if (!run) return;
    const { kind } = run.group;
    claim.share = undefined;
    if (claim.isWaiting) {
      run.remove(claim);
      this.size--;
      if (run.wideIn === undefined) kind.narrowWaiting--;
      if (run.waiting === 0) this.dequeue(run);
    } else {
      kind.slots--;
      if (--run.slots === 0 && run.list) {
        run.list.remove(run);
        (run.list = run.group.slotless).push(run);
        this.slotlessRuns++;
      }
    }
    if (run.slots + run.waiting === 0) this.close(run, claim);
  }

  /** The claim that would wait longest, or nearly so, among those at the ends of the line that `accepts`. */
  last(accepts: (claim: C) => boolean): C | undefined {
    if (this.size === 0) return undefined;
    for (const group of [this.durable.waiting.last, this.online.waiting.last]) {
      for (const runs of group ? [group.holding, group.fresh, group.slotless] : []) {
        const claim = runs.last?.last as C | undefined;
        if (claim && accepts(claim)) return claim;
      }
    }
    return undefined;
  }

  private nextRun(): Run | undefined {
    const online = this.online.waiting.first;
    const durable = this.durable.waiting.first;
    const run = online && nextRun(online);
    return durable && (!run || isDurableTurn(this, run)) ? nextRun(durable) : run;
  }

  private open({ task, isOnline, isAlone }: C, hasBegun: boolean): Run {
    const kind = isOnline ? this.online : this.durable;
    const { priority = 0, group: name } = task;
    let group = kind.plainGroup;
    if (priority !== 0 || name !== undefined) {
      const key = `${priority} ${name ?? ''}`;
      kind.otherGroups.set(key, (group = kind.otherGroups.get(key) ?? new Group(kind, key, priority)));
    }
    const run = new RunShare(this, group, hasBegun);
    if (!isAlone) this.runs.set(task.runId, run);
    group.runs++;
    kind.narrowRuns++;
    return run;
  }

  private widen(run: Run, task: Claimant): void {
    const { kind } = run.group;
    kind.narrowRuns--;
    kind.narrowWaiting -= run.waiting;
    this.countWide(kind, (run.wideIn = rootPipeline(task)), 1);
  }

  private close({ group, wideIn }: Run, { task, isAlone }: C): void {
    if (!isAlone) this.runs.delete(task.runId);
    if (wideIn === undefined) group.kind.narrowRuns--;
    else this.countWide(group.kind, wideIn, -1);
    if (--group.runs === 0 && group.key) group.kind.otherGroups.delete(group.key);
  }

  private countWide({ wideByPipeline }: Kind, pipeline: string, change: number): void {
    wideByPipeline.set(pipeline, (wideByPipeline.get(pipeline) ?? 0) + change);
    this.wideRuns += change;
  }

  private enqueue(run: Run): void {
    const { group } = run;
    (run.list = run.slots > 0 ? group.holding : run.hasBegun ? group.slotless : group.fresh).push(run);
    if (run.slots === 0) this.slotlessRuns++;
    if (group.waitingRuns++ === 0) this.enqueueGroup(group);
  }

  private dequeue(run: Run): void {
    const { group, list } = run;
    list?.remove(run);
    run.list = undefined;
    if (group.opening === run) group.opening = undefined;
    if (list !== group.holding) this.slotlessRuns--;
    if (--group.waitingRuns === 0) group.kind.waiting.remove(group);
  }

  private enqueueGroup(group: Group): void {
    const { waiting } = group.kind;
    let before = waiting.last;
    while (before && goesAhead(group, before)) before = before.before;
    waiting.insertAfter(before, group);
  }
}
