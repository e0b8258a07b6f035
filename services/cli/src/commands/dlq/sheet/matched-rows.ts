import { isDeepStrictEqual } from 'node:util';
import { quoted, type CsvRecord } from '@spillway/connectors/csv';
import { parseLetterId, pathPattern } from '@spillway/history';
import type { DeadLetters, LetterToEdit } from 'spillway';
import { idHeader } from './layout.ts';
import type { Problems } from './problems.ts';
import type { Sheet } from './read-sheet.ts';

/** A row of a sheet, with its letter. */
export interface MatchedRow
  extends CsvRecord, Pick<LetterToEdit, 'id' | 'state' | 'input' | 'nodeRows' | 'healedWith'> {
  /** The same for the letters of one node. */
  readonly node: string;
}

/** In the order of the sheet, and only those of `run` if it is given. A row that is repeated counts once. */
export async function matchRows(
  sheet: Sheet,
  deadLetters: DeadLetters,
  run: string | undefined,
  problems: Problems,
): Promise<MatchedRow[]> {
  const records = recordsById(sheet, run, problems);
  const matched: MatchedRow[] = [];
  for await (const { id, state, input, path, nodeRows, healedWith } of deadLetters.getMany(records.keys())) {
    const { line, cells } = records.get(id) as CsvRecord;
    matched.push({ line, cells, id, state, input, node: pathPattern(path), nodeRows, healedWith });
  }
  for (const { id } of matched) records.delete(id);
  for (const [id, { line }] of records) {
    const fix = 'Put back the id that was exported, or delete the row. Check --dir or --nats if no letter is found.';
    problems.add(line, idHeader, `there is no dead letter ${quoted(id)} here. ${fix}`);
  }
  return matched.sort((a, b) => a.line - b.line);
}

function recordsById({ rows, positions }: Sheet, run: string | undefined, problems: Problems): Map<string, CsvRecord> {
  const named = new Set(positions.values());
  const records = new Map<string, CsvRecord>();
  for (const record of rows) {
    const { line, cells } = record;
    const id = (cells[positions.get(idHeader) as number] ?? '').trim().replace(/^'/, '');
    if (run !== undefined && (parseLetterId(id)?.runId ?? run) !== run) continue;
    const stray = cells.findIndex((text, position) => text !== '' && !named.has(position));
    const earlier = records.get(id);
    if (stray >= 0) {
      const fix = 'Clear it, or put quotes around a cell that holds the delimiter.';
      problems.add(line, undefined, `${quoted(cells[stray] as string)} in cell ${stray + 1} is in no column. ${fix}`);
    } else if (id === '') {
      problems.add(line, idHeader, 'the row has no id, and a replay cannot add rows. Put it back, or delete the row.');
    } else if (!earlier) {
      records.set(id, record);
    } else if (!isDeepStrictEqual(earlier.cells, cells)) {
      problems.add(line, idHeader, `${quoted(id)} is also on line ${earlier.line}, with other cells. Delete one row.`);
    }
  }
  return records;
}
