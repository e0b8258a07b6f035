import { addTo, numbersIn, UsageError } from '@spillway/base';
import { letterIdOf, parseLetterId } from '@spillway/history';
import { copy } from '@spillway/values';
import type { ReplayOptions } from '../letters-api.ts';
import type { ChosenLetters } from './chosen-letters.ts';

type Edit = readonly [letter: number, input: unknown];

/** The `edits` of a replay, copied and sorted by run. */
export class LetterEdits {
  private readonly ids: string[] = [];
  private readonly byRun = new Map<string, Edit[]>();

  constructor(given: NonNullable<ReplayOptions['edits']>) {
    for (const [id, input] of given instanceof Map ? (given as Map<string, unknown>) : Object.entries(given)) {
      const address = parseLetterId(id);
      if (!address) throw notChosen(id);
      this.ids.push(id);
      addTo(this.byRun, address.runId, [address.number, copy(input, `edits['${id}']`)]);
    }
    for (const edits of this.byRun.values()) edits.sort(([a], [b]) => a - b);
  }

  ofRun(id: string): readonly Edit[] | undefined {
    return this.byRun.get(id);
  }

  /** Rejects if one is for a letter that is not chosen, since it would be lost. */
  async checkAreOf(chosen: ChosenLetters): Promise<void> {
    const left = new Set(this.ids);
    await chosen.eachBatch((batch, runs) => {
      for (const { number, letters } of runs)
        for (const letter of numbersIn(letters)) left.delete(letterIdOf(batch.runs[number]?.id ?? '', letter));
      return Promise.resolve();
    });
    const [id] = left;
    if (id !== undefined) throw notChosen(id);
  }
}

function notChosen(id: string): UsageError {
  return new UsageError(
    `deadLetters.replay: edits has '${id}', which is not one of the chosen letters, so nothing was replayed. ` +
      'Correct the id, choose that letter too, or leave it out if it is closed.',
  );
}
