import { writeFile } from 'node:fs/promises';
import { pieceLength, type Draft } from '../output.ts';
import { atRow } from '../problems.ts';
import { toJson } from './to-json.ts';

/** Writes one row on each line: bare for JSON Lines, and inside an array for JSON. */
export async function writeJson(
  draft: Draft,
  batches: AsyncIterable<unknown[]>,
  format: 'json' | 'jsonl',
): Promise<void> {
  async function* pieces(): AsyncGenerator<string> {
    let count = 0;
    for await (const batch of batches) {
      let text = '';
      try {
        for (const row of batch) {
          text += format === 'jsonl' ? `${toJson(row)}\n` : `${count === 0 ? '[' : ','}\n${toJson(row)}`;
          count++;
          if (text.length < pieceLength) continue;
          yield text;
          text = '';
        }
      } catch (error) {
        throw atRow(error, draft.path, count + 1);
      }
      yield text;
    }
    if (format === 'json') yield count === 0 ? '[]\n' : '\n]\n';
  }
  await writeFile(draft.file, pieces());
}
