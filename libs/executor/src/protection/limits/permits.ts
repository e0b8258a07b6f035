import type { Grant } from './limit-book.ts';
import { firstAfter } from '../shared.ts';
import { spareForMs, type Costs } from './turns.ts';
import { fitsIn, windowOf } from './window.ts';

const shortestHoldMs = 100;
/** Spares are replaced this long before they run out, so that no call finds the hand empty. */
const renewBeforeMs = 500;

/** The part of a block that one limit has granted. */
interface Share {
  readonly grant: Grant;
  used: number;
  /** Of those used, the permits whose calls may have reached the service late. */
  late: number;
}

/** A grant of each limit for the same time, as their worker uses them. */
export class Block {
  readonly from: number;
  readonly until: number;
  calls = 0;
  /** Calls that have a permit, and may not have left the process yet. */
  leaving = 0;
  lastLeftAt = 0;
  isGivenUp = false;
  private lateUntil = 0;
  private readonly shares: readonly Share[];

  constructor(grants: readonly Grant[]) {
    this.from = Math.max(...grants.map(({ from }) => from));
    this.until = Math.min(...grants.map(({ until }) => until));
    this.shares = grants.map((grant) => ({ grant, used: 0, late: 0 }));
  }

  /** Whether the book would hold it for a minute, used or not, unless it is told. */
  get restsLong(): boolean {
    return this.shares.some(({ grant }) => windowOf(grant).isLong);
  }

  get isHalfFull(): boolean {
    return this.shares.every(({ grant, used }) => used <= grant.count / 2);
  }

  /** What became of each limit's grant. */
  get asUsed(): Grant[][] {
    const { lastLeftAt, lateUntil } = this;
    return this.shares.map(({ grant, used, late }) => [
      { ...grant, count: used - late, until: lastLeftAt },
      { ...grant, id: `${grant.id}/late`, count: late, until: Math.max(lastLeftAt, lateUntil) },
    ]);
  }

  /** One whose grants do not overlap, since another worker came between them, is never live. */
  isLive(now: number): boolean {
    if (this.isGivenUp || Math.max(now, this.from) >= this.until) return false;
    return this.shares.every(({ grant, used }) => used === 0 || used < grant.count);
  }

  covers(costs: Costs): boolean {
    return this.shares.every(({ grant, used }, at) => fitsIn(grant.count, used + (costs[at] as number)));
  }

  use(costs: Costs): void {
    this.calls++;
    this.leaving++;
    this.shares.forEach((share, at) => (share.used += costs[at] as number));
  }

  cameLate(costs: Costs, until: number): void {
    this.shares.forEach((share, at) => (share.late += costs[at] as number));
    this.lateUntil = Math.max(this.lateUntil, until);
  }
}

/** The permits that one worker has in hand for a list of limits. */
export class Permits {
  /** Grows while grants run out before they can be used: the store is slow, or no slot is free. */
  holdMs = shortestHoldMs;
  private blocks: Block[] = [];
  /** Blocks that were settled before one of their calls turned out late. */
  private readonly corrected = new Set<Block>();

  get isLeaving(): boolean {
    return this.blocks.some((block) => block.leaving > 0);
  }

  /** Whether the store should hear of a block now, rather than with the next reservation. */
  hasNews(now: number): boolean {
    return this.corrected.size > 0 || this.blocks.some((block) => isSpent(block, now) && block.restsLong);
  }

  add(block: Block): void {
    this.blocks.push(block);
  }

  cameLate(block: Block, costs: Costs, until: number): void {
    block.cameLate(costs, until);
    if (!this.blocks.includes(block)) this.corrected.add(block);
  }

  usableAt(now: number, costs: Costs): Block | undefined {
    return this.blocks.find((block) => block.from <= now && block.isLive(now) && block.covers(costs));
  }

  /** When the first of its blocks may be used. Infinity if it has none. */
  nextTurnAt(now: number): number {
    return Math.min(...this.liveAt(now).map(({ from }) => from));
  }

  liveAt(now: number): Block[] {
    return this.blocks.filter((block) => block.isLive(now));
  }

  isRunningLow(now: number): boolean {
    return !this.blocks.some((block) => block.isLive(now + renewBeforeMs) && block.isHalfFull);
  }

  /** The next time at which one of the answers above changes by itself. */
  nextChangeAfter(now: number): number {
    let next = Infinity;
    for (const { from, until } of this.liveAt(now)) next = firstAfter(now, [next, from, until - renewBeforeMs, until]);
    return next;
  }

  /** Gives up the blocks that `isUnwanted`. Returns whether there were any. */
  giveUp(now: number, isUnwanted: (block: Block) => boolean): boolean {
    const unwanted = this.liveAt(now).filter(isUnwanted);
    for (const block of unwanted) block.isGivenUp = true;
    return unwanted.length > 0;
  }

  /** Removes the blocks that are over, and returns them with those that were corrected. */
  takeSpent(now: number, hasWaiters: boolean): Block[] {
    const spent = this.blocks.filter((block) => isSpent(block, now));
    this.blocks = this.blocks.filter((block) => !spent.includes(block));
    for (const { calls, isGivenUp } of spent) {
      if (calls > 0) this.holdMs = Math.max(shortestHoldMs, this.holdMs * 0.75);
      else if (hasWaiters && !isGivenUp) this.holdMs = Math.min(spareForMs, this.holdMs * 2);
    }
    const told = [...spent, ...this.corrected];
    this.corrected.clear();
    return told;
  }
}

function isSpent(block: Block, now: number): boolean {
  return !block.isLive(now) && block.leaving === 0;
}
