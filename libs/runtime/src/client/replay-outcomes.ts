import type { RunHistory } from '@spillway/history';
import { decode, encode, type BlobReader } from '@spillway/values';
import type { RunOutcome } from '../common-api.ts';
import { endFromWire, endIn, endToWire, outcomeOf, type WireEnd } from './run-ends.ts';

type Ended = [place: number, id: string, end: WireEnd];

/** Gathers how the runs of a replay ended. They stay encoded until all are in, since the heap grows to several times what it holds. */
export class ReplayOutcomes {
  private readonly groups: Uint8Array[] = [];
  private readonly hasEnded: Uint8Array;

  constructor(
    count: number,
    private readonly withValues: boolean,
    private readonly blobs: BlobReader,
  ) {
    this.hasEnded = new Uint8Array(count);
  }

  has(place: number): boolean {
    return this.hasEnded[place] === 1;
  }

  /** Passes over the runs that have not ended. */
  addEnded(runs: readonly { readonly place: number; readonly run: RunHistory }[]): void {
    const ended: Ended[] = [];
    for (const { place, run } of runs) {
      const end = endIn(run);
      if (!end) continue;
      ended.push([place, run.id, endToWire(this.withValues ? end : { ...end, value: undefined })]);
      this.hasEnded[place] = 1;
    }
    this.groups.push(encode(ended));
  }

  /** In the order of their places. */
  async load(): Promise<RunOutcome[]> {
    const outcomes = new Array<RunOutcome>(this.hasEnded.length);
    for (const group of this.groups) {
      for (const [place, id, end] of decode(group) as Ended[])
        outcomes[place] = await outcomeOf(id, endFromWire(end, this.blobs));
    }
    return outcomes;
  }
}
