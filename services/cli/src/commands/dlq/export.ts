import type { LetterFilter } from 'spillway';
import { toJson } from 'spillway/connectors';
import type { GlobalOptions } from '../../connection.ts';
import { exitStatus } from '../../output/exit-status.ts';
import { filterIn } from '../../input/letter-selection.ts';
import { withRuntime } from '../../session.ts';
import { print } from '../../terminal/streams.ts';

const lettersPerPage = 1000;

export async function exportLetters(options: GlobalOptions & LetterFilter): Promise<number> {
  await withRuntime(options, async ({ deadLetters }) => {
    let cursor: string | undefined;
    do {
      const { items, next } = await deadLetters.list({ ...filterIn(options), limit: lettersPerPage, cursor });
      if (items.length > 0 && !(await print(items.map((letter) => toJson(letter)).join('\n')))) return;
      cursor = next;
    } while (cursor !== undefined);
  });
  return exitStatus.succeeded;
}
