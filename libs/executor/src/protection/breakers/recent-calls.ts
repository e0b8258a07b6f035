interface Second {
  readonly since: number;
  begun: number;
  ended: number;
  totalMs: number;
  squares: number;
}

function secondFrom(since: number): Second {
  return { since, begun: 0, ended: 0, totalMs: 0, squares: 0 };
}

/** How many calls one worker has lately made under a key, and how long they took. */
export class RecentCalls {
  private current = secondFrom(-Infinity);
  private last = this.current;

  began(now: number): void {
    this.turn(now).begun++;
  }

  /** Returns how much longer it took than those of the second before could be expected to: all of it, if there were none. */
  ended(tookMs: number, now: number): number {
    const second = this.turn(now);
    second.ended++;
    second.totalMs += tookMs;
    second.squares += tookMs ** 2;
    const { ended, totalMs, squares } = this.last;
    if (ended === 0) return tookMs;
    const mean = totalMs / ended;
    return tookMs - mean - 2 * Math.sqrt(Math.max(0, squares / ended - mean ** 2));
  }

  perSecond(now: number): number {
    return Math.max(this.turn(now).begun, this.last.begun);
  }

  private turn(now: number): Second {
    const { current } = this;
    if (now < current.since + 1000) return current;
    this.last = now < current.since + 2000 ? current : secondFrom(now);
    return (this.current = secondFrom(now));
  }
}
