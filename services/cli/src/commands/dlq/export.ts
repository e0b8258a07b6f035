import type { LetterFilter } from 'spillway';
import { toJson } from 'spillway/connectors';
import type { GlobalOptions } from '../../connection.ts';
import { exitStatus } from '../../output/exit-status.ts';
import { filterIn } from '../../input/letter-selection.ts';
import { withRuntime } from '../../session.ts';
import { print } from '../../terminal/streams.ts';

/** Pages start small and grow, as far as the size of their letters allows. */
const page = { first: 10, growth: 10, mostLetters: 1000, mostCharacters: 8_000_000 };

export async function exportLetters(options: GlobalOptions & LetterFilter): Promise<number> {
  await withRuntime(options, async ({ deadLetters }) => {
    let cursor: string | undefined;
    let limit = page.first;
    do {
      const { items, next } = await deadLetters.list({ ...filterIn(options), limit, cursor });
      const text = items.map((letter) => toJson(letter)).join('\n');
      if (items.length > 0 && !(await print(text))) return;
      limit = Math.min(page.mostLetters, Math.ceil(limit * Math.min(page.growth, page.mostCharacters / text.length)));
      cursor = next;
    } while (cursor !== undefined);
  });
  return exitStatus.succeeded;
}
