export interface Spent {
  readonly at: number;
  readonly cost: number;
}

export const totalOf = (spent: readonly Spent[]): number => spent.reduce((total, { cost }) => total + cost, 0);

/** The most that was spent in any stretch of `windowMs`. */
export function mostIn(windowMs: number, spent: readonly Spent[]): number {
  const sorted = spent.toSorted((a, b) => a.at - b.at);
  let [first, held, most] = [0, 0, 0];
  for (const { at, cost } of sorted) {
    held += cost;
    for (let old = sorted[first]; old && at - old.at >= windowMs; old = sorted[++first]) held -= old.cost;
    most = Math.max(most, held);
  }
  return most;
}

/** A service's own count: it takes at most `quota` in any stretch of `windowMs`. */
export class Meter {
  readonly taken: Spent[] = [];
  refused = 0;

  constructor(
    private readonly quota: number,
    private readonly windowMs: number,
  ) {}

  take(cost: number, at: number): boolean {
    const fits = totalOf(this.taken.filter((each) => at - each.at < this.windowMs)) + cost <= this.quota;
    if (fits) this.taken.push({ at, cost });
    else this.refused++;
    return fits;
  }
}
