import { UsageError } from '@spillway/base';
import { parentPath, parseLetterId, pathPattern, ReplayEdits, type RunHistory } from '@spillway/history';
import type { BatchHistory } from '@spillway/journal';
import { copy, Rows, rowsOf, tablesOf, tableStream, type RowStream } from '@spillway/values';
import type { LetterToEdit } from '../letters-api.ts';
import type { JournalReader } from '../queries/journal-reader.ts';
import { letterLoader } from '../queries/letter-search.ts';
import { idsByBatch } from './chosen-letters.ts';

const mostNodeRows = 1000;
const mostNodeBytes = 4 * 1024 * 1024;

/** Reads each journal once, in whatever order the ids come. Leaves out those that name no letter. */
export async function* lettersToEdit(reader: JournalReader, ids: Iterable<string>): AsyncGenerator<LetterToEdit> {
  for (const runs of idsByBatch(ids)) {
    const known = new Map<string, BatchHistory>();
    for (const [, own] of runs) {
      const addresses = own.flatMap((id) => parseLetterId(id) ?? []);
      const opened = await reader.open(addresses[0]?.runId ?? '', 'whole', known).catch((error: unknown) => {
        if (!(error instanceof UsageError)) throw error;
      });
      if (opened)
        yield* lettersOf(
          opened.run,
          addresses.map(({ number }) => number).sort((a, b) => a - b),
        );
    }
  }
}

async function* lettersOf(run: RunHistory, numbers: readonly number[]): AsyncGenerator<LetterToEdit> {
  const load = letterLoader();
  const healed = await healingEdits(run, numbers);
  const rowsByNode = new Map<string, RowStream>();
  for (const number of numbers) {
    if (!run.letters.stateOf(number)) continue;
    const letter = await load(run, number);
    const isOfBatch = run.letters.entryOf(number)?.input !== undefined && Array.isArray(letter.input);
    const node = run.actors.get(letter.path)?.kind === 'chunk' && !isOfBatch ? pathPattern(letter.path) : undefined;
    if (node && !rowsByNode.has(node)) rowsByNode.set(node, rowsAround(run, letter.path));
    const healedWith = healed.has(number) ? { input: copy(healed.get(number)) } : undefined;
    yield { nodeRows: rowsByNode.get(node ?? ''), healedWith, ...letter };
  }
}

/** The last edit of each letter that has been healed, if it had one. */
async function healingEdits(run: RunHistory, numbers: readonly number[]): Promise<Map<number, unknown>> {
  const healed = numbers.filter((number) => run.letters.stateOf(number) === 'replayed');
  const inputs = new Map<number, unknown>();
  for (const replay of healed.length > 0 ? run.replays : [])
    for (const [number, input] of await new ReplayEdits(run, replay).load(healed)) inputs.set(number, input);
  return inputs;
}

/** The first rows of the node that a chunk belongs to. They are loaded when they are read. */
function rowsAround(run: RunHistory, chunkPath: string): RowStream {
  const rows = new Rows();
  for (const { detail } of run.actors.get(parentPath(chunkPath))?.children ?? []) {
    const span = detail.span ? rowsOf(run.value(detail.span)) : undefined;
    if (span) rows.append(span.slice(0, mostNodeRows - rows.count));
    if (rows.count === mostNodeRows || rows.size >= mostNodeBytes) break;
  }
  return tableStream(() => tablesOf(rows));
}
