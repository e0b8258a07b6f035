import type { DeadLetter, LetterFilter, LetterGroup, Page, PageOptions, Runtime, SetAside } from 'spillway';
import { toJson } from 'spillway/connectors';
import type { GlobalOptions } from '../../connection.ts';
import { exitStatus } from '../../output/exit-status.ts';
import { filterIn } from '../../input/letter-selection.ts';
import { readPage } from '../../session.ts';
import { hint } from '../../terminal/hint.ts';
import { printListing, type Listing } from '../../terminal/listing.ts';
import { note, stdoutWidth } from '../../terminal/streams.ts';
import { brief, causeOf } from '../../terminal/text.ts';
import { ago } from '../../terminal/time.ts';

interface ListOptions extends GlobalOptions, LetterFilter, PageOptions {
  readonly letters?: boolean;
  readonly setAside?: boolean;
}

/** With the start of its example's input, and where its node was written. */
type ShownGroup = LetterGroup & { readonly input?: string; readonly origin?: string };

const none = 'No open dead letters.';
/** Each costs a read of the store. */
const mostExamples = 20;

const groups: Listing<ShownGroup> = {
  none,
  columns: {
    LETTERS: ({ count }) => count,
    RUNS: ({ runs }) => runs,
    PATH: ({ path }) => path,
    EXAMPLE: ({ example }) => example,
    INPUT: ({ input }) => input,
    CAUSE: causeOf,
  },
};

const letters: Listing<DeadLetter> = {
  none,
  columns: {
    LETTER: ({ id }) => id,
    PATH: ({ path }) => path,
    FAILED: ({ at }) => ago(at),
    INPUT: inputOf,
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
    const first = await printLetters(options, letters, ({ deadLetters }) =>
      deadLetters.list({ ...filter, limit, cursor }),
    );
    hintAfter(first?.id, options);
  } else {
    const first = await printLetters(options, groups, (runtime) => readGroups(runtime, options));
    hintAfter(first?.example, options);
  }
  return exitStatus.succeeded;
}

async function readGroups({ deadLetters }: Runtime, options: ListOptions): Promise<ShownGroup[]> {
  const found = await deadLetters.groups(filterIn(options));
  if (options.json) return found;
  const examples: Pick<ShownGroup, 'input' | 'origin'>[] = [];
  for (const { example } of found.slice(0, mostExamples)) {
    const letter = await deadLetters.get(example);
    examples.push({ input: inputOf(letter), origin: letter.failure.origin });
  }
  return found.map((group, at) => ({ ...group, ...examples[at] }));
}

/** A narrow terminal keeps its room for the cause. */
function inputOf({ input }: DeadLetter): string {
  return brief(toJson(input), stdoutWidth() < 160 ? 24 : 60);
}

function hintAfter(letter: string | undefined, options: ListOptions): void {
  if (letter !== undefined) hint('To see the whole input and error of the first', ['dlq', 'show', letter], options);
  else if (Object.keys(filterIn(options)).length === 0) hint('For losses that leave no letter', ['losses'], options);
}

/** Resolves with the first item. Work that no worker could read has no letter, so it is counted too. */
async function printLetters<T>(
  options: ListOptions,
  listing: Listing<T>,
  read: (runtime: Runtime) => Promise<Page<T> | T[]>,
): Promise<T | undefined> {
  let unread = 0;
  const page = await readPage(options, async (runtime) => {
    unread = (await runtime.setAside()).length;
    return read(runtime);
  });
  await printListing(page, listing, options.json);
  if (unread > 0) note(`Queue messages that no worker could read: ${unread}. To list them, add: --set-aside`);
  return page.items[0];
}
