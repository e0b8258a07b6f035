import type { Task } from '@spillway/history';
import { List, type Linked } from './list.ts';
import { mostPasses, nextStage } from './policy.ts';

/** What a line needs to know of a task. */
export type Claimant = Pick<Task, 'runId' | 'pipeline' | 'node' | 'path' | 'priority' | 'group'>;

/** How far downstream a task is in its run. */
export type RankOf = (task: Claimant) => number;

/** A task's place in a line, and then its hold on what the line hands out. */
export interface Claim<T extends Claimant = Claimant> extends Linked<Claim> {
  readonly task: T;
  readonly isOnline: boolean;
  /** Whether it makes many calls in one turn. */
  readonly isChunk?: boolean;
  /** Set if its run can have no other task at the same time, which saves looking for them. */
  readonly isAlone?: boolean;
  /** Set from when it joins a line until it leaves. */
  share?: RunShare | undefined;
  /** Whether it waits, rather than holds a slot. */
  isWaiting?: boolean;
  stage?: Stage | undefined;
  /** Its number in the order of its run's arrivals. */
  arrival?: number;
}

/** The waiting tasks of one run that have the same rank. */
class Stage extends List<Claim> {
  constructor(readonly rank: number) {
    super();
  }

  get oldest(): number {
    return this.first?.arrival as number;
  }
}

/** What one run has in a line: the tasks that wait, and the slots that it holds. */
export class RunShare<G = unknown> implements Linked<RunShare<G>> {
  before: RunShare<G> | undefined = undefined;
  after: RunShare<G> | undefined = undefined;
  /** Where it waits, if it does. */
  list: List<RunShare<G>> | undefined = undefined;
  slots = 0;
  waiting = 0;
  /** The run's pipeline, once it has had a chunk here, or several tasks at once. */
  wideIn: string | undefined = undefined;
  /** Most runs have one task waiting, which needs no rank and no list. */
  private only: Claim | undefined = undefined;
  private stages: Stage[] | undefined = undefined;
  private arrivals = 0;
  private passes = 0;

  constructor(
    readonly line: { leave(claim: Claim): void },
    readonly group: G,
    public hasBegun: boolean,
  ) {}

  get next(): Claim {
    return this.only ?? (nextStage(this.stages as Stage[], this.passes).first as Claim);
  }

  get last(): Claim {
    return this.only ?? (this.stages?.at(-1)?.last as Claim);
  }

  add(claim: Claim, rankOf: RankOf, rank: number | undefined): void {
    const { only } = this;
    claim.share = this;
    claim.isWaiting = true;
    claim.arrival = this.arrivals++;
    this.only = this.waiting++ === 0 && rank === undefined ? claim : undefined;
    if (only) this.file(only, rankOf(only.task));
    if (!this.only) this.file(claim, rank ?? this.rankOfSibling(claim.task) ?? rankOf(claim.task));
  }

  /** Gives a slot to the claim that is `next`. */
  serve(claim: Claim): void {
    if (this.stages) this.passes = this.stages.length > 1 && this.passes < mostPasses ? this.passes + 1 : 0;
    this.remove(claim);
    this.slots++;
    this.hasBegun = true;
  }

  remove(claim: Claim): void {
    const { stage } = claim;
    this.only = claim.stage = undefined;
    claim.isWaiting = false;
    this.waiting--;
    stage?.remove(claim);
    if (stage?.size === 0) this.stages?.splice(this.stages.indexOf(stage), 1);
  }

  /** A fan-out's tasks come one after another, and need only one look at the graph. */
  private rankOfSibling({ node }: Claimant): number | undefined {
    for (const { rank, last } of this.stages ?? []) if (rank < Infinity && last?.task.node === node) return rank;
    return undefined;
  }

  private file(claim: Claim, rank: number): void {
    const stages = (this.stages ??= []);
    let at = 0;
    while (at < stages.length && (stages[at] as Stage).rank > rank) at++;
    if (stages[at]?.rank !== rank) stages.splice(at, 0, new Stage(rank));
    (claim.stage = stages[at] as Stage).push(claim);
  }
}
