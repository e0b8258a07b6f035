import fc from 'fast-check';
import type { DeadLetter } from 'spillway';
import { allMended } from './behaviour.ts';
import { withoutChunk } from './graph-spec.ts';

export interface PartialReplay {
  /** How far the faults are mended by then. It never goes back. */
  readonly stage: number;
  /** At least one of the open letters. */
  readonly choose: (letters: DeadLetter[]) => DeadLetter[];
}

/** The same in every run of a scenario, which a letter's id and the number of its chunk are not. */
function placeOf({ path, input }: DeadLetter): string {
  return `${withoutChunk(path)} ${JSON.stringify(input)}`;
}

/** Replays of some letters, made before every fault is mended, so that some fail again. */
export const partialReplays: fc.Arbitrary<PartialReplay[]> = fc
  .array(fc.record({ mends: fc.nat(2), oneIn: fc.integer({ min: 1, max: 4 }), from: fc.nat(3) }), { maxLength: 3 })
  .map((replays) => {
    let stage = 0;
    return replays.map(({ mends, oneIn, from }) => {
      stage = Math.min(allMended, stage + mends);
      const text = `stage ${stage}: one letter in ${oneIn} from ${from}`;
      const choose = (letters: DeadLetter[]) =>
        letters
          .toSorted((a, b) => placeOf(a).localeCompare(placeOf(b)))
          .filter((_, at) => at % oneIn === from % Math.min(oneIn, letters.length));
      return { stage, choose, [fc.toStringMethod]: () => text };
    });
  });
