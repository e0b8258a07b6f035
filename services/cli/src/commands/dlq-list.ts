import type { DeadLetter, LetterFilter, LetterGroup, PageOptions } from 'spillway';
import { toJson } from 'spillway/connectors';
import type { GlobalOptions } from '../connection.ts';
import { exitStatus } from '../exit-status.ts';
import { filterIn } from '../letter-selection.ts';
import { readPage } from '../session.ts';
import { printListing, type Listing } from '../terminal/listing.ts';
import { brief, causeOf } from '../terminal/text.ts';
import { ago } from '../terminal/time.ts';

interface ListOptions extends GlobalOptions, LetterFilter, PageOptions {
  readonly letters?: boolean;
}

const none = 'No open dead letters.';

const groups: Listing<LetterGroup> = {
  none,
  columns: {
    LETTERS: ({ count }) => count,
    RUNS: ({ runs }) => runs,
    PATH: ({ path }) => path,
    EXAMPLE: ({ example }) => example,
    CAUSE: causeOf,
  },
};

const letters: Listing<DeadLetter> = {
  none,
  columns: {
    LETTER: ({ id }) => id,
    PATH: ({ path }) => path,
    FAILED: ({ at }) => ago(at),
    INPUT: ({ input }) => brief(toJson(input), 24),
    CAUSE: ({ failure }) => causeOf(failure),
  },
};

export async function list(options: ListOptions): Promise<number> {
  const { limit, cursor, json } = options;
  const filter = filterIn(options);
  if (options.letters) {
    const page = await readPage(options, ({ deadLetters }) => deadLetters.list({ ...filter, limit, cursor }));
    await printListing(page, letters, json);
  } else {
    await printListing(await readPage(options, ({ deadLetters }) => deadLetters.groups(filter)), groups, json);
  }
  return exitStatus.succeeded;
}
