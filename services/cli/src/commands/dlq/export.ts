import { extname } from 'node:path';
import { weigh } from '@spillway/values';
import { UsageError, type DeadLetter, type DeadLetters, type LetterFilter } from 'spillway';
import { checkOutput, toJson } from 'spillway/connectors';
import type { GlobalOptions } from '../../connection.ts';
import { exitStatus } from '../../output/exit-status.ts';
import { filterIn } from '../../input/letter-selection.ts';
import { withRuntime } from '../../session.ts';
import { hint } from '../../terminal/hint.ts';
import { note, print } from '../../terminal/streams.ts';
import { counted } from '../../terminal/text.ts';

interface ExportOptions extends GlobalOptions, LetterFilter {
  readonly output?: string;
}

/** Pages start small and grow, as far as the size of their letters allows. */
const page = { first: 10, growth: 10, mostLetters: 1000, mostBytes: 8_000_000 };

export async function exportLetters(options: ExportOptions): Promise<number> {
  await (options.output === undefined ? printLetters(options) : exportSheet(options.output, options));
  return exitStatus.succeeded;
}

function printLetters(options: ExportOptions): Promise<void> {
  return withRuntime(options, async ({ deadLetters }) => {
    for await (const letters of pagesOf(deadLetters, filterIn(options)))
      if (!(await print(letters.map((letter) => toJson(letter)).join('\n')))) return;
  });
}

async function exportSheet(file: string, options: ExportOptions): Promise<void> {
  if (!/^\.[ct]sv$/i.test(extname(file))) {
    const fix = 'Name a .csv or .tsv file, which any spreadsheet opens. For JSON Lines, leave out --output.';
    throw new UsageError(`--output ${file}: letters are not written in that format. ${fix}`);
  }
  await checkOutput(file);
  const { writeSheet } = await import('./sheet/write-sheet.ts');
  const count = await withRuntime(options, ({ deadLetters }) => {
    async function* each(): AsyncGenerator<DeadLetter> {
      for await (const letters of pagesOf(deadLetters, filterIn(options))) yield* letters;
    }
    return writeSheet(file, each());
  });
  note(`Wrote ${counted(count, 'dead letter')} to ${file}.`);
  const next = 'Once it is edited, replay it (add --module MODULE if no worker is up)';
  if (count > 0) hint(next, ['dlq', 'replay', '--edits', file], options);
}

async function* pagesOf(deadLetters: DeadLetters, filter: LetterFilter): AsyncGenerator<readonly DeadLetter[]> {
  let cursor: string | undefined;
  let limit = page.first;
  do {
    const { items, next } = await deadLetters.list({ ...filter, limit, cursor });
    if (items.length > 0) yield items;
    const growth = Math.min(page.growth, page.mostBytes / weigh(items, Infinity));
    limit = Math.min(page.mostLetters, Math.ceil(limit * growth) || 1);
    cursor = next;
  } while (cursor !== undefined);
}
