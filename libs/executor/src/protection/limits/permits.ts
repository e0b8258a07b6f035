import { spareForMs, type Grant } from './limit-book.ts';

const shortestHoldMs = 100;
/** Spares are replaced this long before they run out, so that no call finds the hand empty. */
const renewBeforeMs = 500;

/** A grant, as its worker uses it. */
export interface Block {
  readonly grant: Grant;
  used: number;
  /** Calls that have a permit, and may not have left the process yet. */
  leaving: number;
  lastLeftAt: number;
  /** Calls that may have reached the service late, and by when. */
  late: number;
  lateUntil: number;
  isGivenUp: boolean;
}

/** The permits that one worker has in hand for one key. */
export class Permits {
  /** Grows while grants run out before they can be used: the store is slow, or no slot is free. */
  holdMs = shortestHoldMs;
  private blocks: Block[] = [];
  /** Blocks that were settled before one of their calls turned out late. */
  private readonly corrected = new Set<Block>();

  get hasCorrections(): boolean {
    return this.corrected.size > 0;
  }

  get isLeaving(): boolean {
    return this.blocks.some((block) => block.leaving > 0);
  }

  add(grant: Grant): void {
    this.blocks.push({ grant, used: 0, leaving: 0, lastLeftAt: 0, late: 0, lateUntil: 0, isGivenUp: false });
  }

  cameLate(block: Block, at: number): void {
    block.late++;
    block.lateUntil = Math.max(block.lateUntil, at);
    if (!this.blocks.includes(block)) this.corrected.add(block);
  }

  usableAt(now: number): Block | undefined {
    return this.blocks.find((block) => isLive(block, now) && block.grant.from <= now);
  }

  hasAny(now: number): boolean {
    return this.blocks.some((block) => isLive(block, now));
  }

  isRunningLow(now: number): boolean {
    return !this.blocks.some((block) => isLive(block, now + renewBeforeMs) && block.used <= block.grant.count / 2);
  }

  /** The next time at which one of the answers above changes by itself. */
  nextChangeAfter(now: number): number {
    const times = this.blocks
      .filter((block) => isLive(block, now))
      .flatMap(({ grant: { from, until } }) => [from, until - renewBeforeMs, until]);
    return Math.min(...times.filter((time) => time > now));
  }

  /** Gives up the grants that `isUnwanted`. Returns whether there were any. */
  giveUp(now: number, isUnwanted: (grant: Grant) => boolean): boolean {
    const unwanted = this.blocks.filter((block) => isLive(block, now) && isUnwanted(block.grant));
    for (const block of unwanted) block.isGivenUp = true;
    return unwanted.length > 0;
  }

  /** Removes the grants that are over, and returns them as they were used. */
  takeSpent(now: number, hasWaiters: boolean): Grant[] {
    const spent = this.blocks.filter((block) => !isLive(block, now) && block.leaving === 0);
    this.blocks = this.blocks.filter((block) => !spent.includes(block));
    for (const { used, isGivenUp } of spent) {
      if (used > 0) this.holdMs = Math.max(shortestHoldMs, this.holdMs * 0.75);
      else if (hasWaiters && !isGivenUp) this.holdMs = Math.min(spareForMs, this.holdMs * 2);
    }
    const told = [...spent, ...this.corrected];
    this.corrected.clear();
    return told.flatMap(asUsed);
  }
}

function asUsed({ grant, used, lastLeftAt, late, lateUntil }: Block): Grant[] {
  return [
    { ...grant, count: used - late, until: lastLeftAt },
    { ...grant, id: `${grant.id}/late`, count: late, until: Math.max(lastLeftAt, lateUntil) },
  ];
}

function isLive({ grant, used, isGivenUp }: Block, now: number): boolean {
  return used < grant.count && now < grant.until && !isGivenUp;
}
