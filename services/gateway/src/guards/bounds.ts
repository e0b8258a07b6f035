import type { DeadLetter, FinalStatus, RunOutcome } from 'spillway';
import { toJson } from 'spillway/connectors';
import type * as v from 'valibot';
import { withPublicFailures } from '../errors/public-failures.ts';
import type * as answer from '../schemas/answers.ts';

/** What one response carries at most. Whatever is cut is counted in a field that ends in `leftOut`. */
export const most = { runs: 1000, losses: 1000, letterIds: 1000, inputCharacters: 2000, failures: 5 };

type Outcome = v.InferOutput<typeof answer.outcome>;

/** An outcome as its caller gets it. The outcomes of one response share `room`. */
export function boundedOutcome(outcome: RunOutcome, room = { ...most }): Outcome {
  const losses = outcome.losses.slice(0, room.losses).map((loss) => {
    const deadLetterIds = loss.deadLetterIds.slice(0, room.letterIds);
    room.letterIds -= deadLetterIds.length;
    return {
      ...loss,
      deadLetterIds,
      deadLetterIdsLeftOut: loss.deadLetterIds.length - deadLetterIds.length || undefined,
    };
  });
  room.losses -= losses.length;
  return withPublicFailures({ ...outcome, losses, lossesLeftOut: outcome.losses.length - losses.length || undefined });
}

/** If there are too many runs to list, those that need attention are the ones kept. */
export function boundedReplay(outcomes: readonly RunOutcome[]): v.InferOutput<typeof answer.replayed> {
  const counts: Partial<Record<FinalStatus, number>> = {};
  for (const { status } of outcomes) counts[status] = (counts[status] ?? 0) + 1;
  const isFine = ({ status, plan }: RunOutcome): number =>
    Number(plan ? plan.every(({ action }) => action !== 'refuse') : status === 'succeeded');
  const kept = outcomes.length > most.runs ? outcomes.toSorted((a, b) => isFine(a) - isFine(b)) : outcomes;
  const room = { ...most };
  const items = kept.slice(0, most.runs).map((outcome) => boundedOutcome(outcome, room));
  return { items, counts, leftOut: outcomes.length - items.length || undefined };
}

/** A long input is replaced rather than cut, so that a part of it is never edited and replayed as the whole. */
export function listedLetter({ input, failures, ...letter }: DeadLetter): v.InferOutput<typeof answer.letter> {
  const json = toJson(input);
  const shown =
    json.length > most.inputCharacters
      ? { inputLeftOut: true, inputPreview: json.slice(0, 200).toWellFormed() }
      : { input };
  const failuresLeftOut = Math.max(0, failures.length - most.failures) || undefined;
  return { ...letter, ...shown, failures: failures.slice(-most.failures), failuresLeftOut };
}
