export interface PermitTaker {
  /** Some have come free. */
  wake(): void;
}

/** Counts the calls that one node has in flight. Its instances in the parts and rounds of a run take them in turn. */
export class Permits {
  private taken = 0;
  private line: Set<PermitTaker> | undefined;

  /** Gives from `least` to `most`, within `limit` in all. Otherwise gives 0, and keeps `taker` in line until it leaves. */
  take(taker: PermitTaker, limit: number, least: number, most: number): number {
    const granted = Math.min(most, limit - this.taken);
    if (granted < least || (this.first ?? taker) !== taker) {
      (this.line ??= new Set()).add(taker);
      return 0;
    }
    this.taken += granted;
    return granted;
  }

  /** `giver` is expected to look for itself. */
  give(giver: PermitTaker, count: number): void {
    this.taken -= count;
    if (count > 0 && this.first !== giver) this.first?.wake();
  }

  leave(taker: PermitTaker): void {
    if (this.line?.delete(taker)) this.first?.wake();
  }

  private get first(): PermitTaker | undefined {
    return this.line?.values().next().value;
  }
}
