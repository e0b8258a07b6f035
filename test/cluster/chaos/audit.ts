import { isDeepStrictEqual } from 'node:util';
import type { Recorded } from './journals.ts';
import type { Ending } from './load.ts';
import { runOf } from './tokens.ts';

/** Where the journals disagree with the results that callers got, or with the tokens that handlers were given. */
export function* audit(
  journals: ReadonlyMap<string, Recorded>,
  endings: ReadonlyMap<string, Ending>,
  sightings: Iterable<string>,
): Generator<string> {
  for (const [id, { tokens, letters }] of endings) {
    const recorded = journals.get(id);
    if (!isDeepStrictEqual(recorded?.tokens, new Set(tokens)))
      yield `Run ${id} gave ${tokens.join()}, but its journal has ${[...(recorded?.tokens ?? [])].join()}.`;
    if (recorded?.letters !== letters) yield `Run ${id} has ${recorded?.letters} dead letters, not ${letters}.`;
  }
  for (const [id, { commits }] of journals) {
    if (!endings.has(id)) yield `Run ${id} is in a journal, but its caller got no result.`;
    for (const [unit, count] of commits) if (count > 1) yield `Run ${id} committed ${unit} ${count} times.`;
  }
  for (const token of sightings) {
    if (!journals.get(runOf(token))?.tokens.has(token))
      yield `A handler was given ${token}, which was never committed.`;
  }
}
