import type { DeadLetter, LetterFilter, LetterGroup, Page, PageOptions, Runtime, SetAside } from 'spillway';
import { toJson } from 'spillway/connectors';
import type { GlobalOptions } from '../connection.ts';
import { exitStatus } from '../exit-status.ts';
import { filterIn } from '../letter-selection.ts';
import { readPage } from '../session.ts';
import { printListing, type Listing } from '../terminal/listing.ts';
import { note } from '../terminal/streams.ts';
import { brief, causeOf } from '../terminal/text.ts';
import { ago } from '../terminal/time.ts';

interface ListOptions extends GlobalOptions, LetterFilter, PageOptions {
  readonly letters?: boolean;
  readonly setAside?: boolean;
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

const messages: Listing<SetAside> = {
  none: 'No messages are set aside.',
  columns: {
    MESSAGE: ({ id }) => id,
    QUEUE: ({ queue }) => queue,
    'SET ASIDE': ({ at }) => ago(at),
    REASON: ({ reason }) => reason,
  },
};

export async function list(options: ListOptions): Promise<number> {
  const { limit, cursor } = options;
  const filter = filterIn(options);
  if (options.setAside) {
    await printListing(await readPage(options, (runtime) => runtime.setAside()), messages, options.json);
  } else if (options.letters) {
    await printLetters(options, letters, ({ deadLetters }) => deadLetters.list({ ...filter, limit, cursor }));
  } else {
    await printLetters(options, groups, ({ deadLetters }) => deadLetters.groups(filter));
  }
  return exitStatus.succeeded;
}

/** Work that no worker could read has no letter, so an empty list alone would say that all is well. */
async function printLetters<T>(
  options: ListOptions,
  listing: Listing<T>,
  read: (runtime: Runtime) => Promise<Page<T> | T[]>,
): Promise<void> {
  let unread = 0;
  const page = await readPage(options, async (runtime) => {
    unread = (await runtime.setAside()).length;
    return read(runtime);
  });
  await printListing(page, listing, options.json);
  if (unread > 0) note(`Queue messages that no worker could read: ${unread}. To list them, add: --set-aside`);
}
