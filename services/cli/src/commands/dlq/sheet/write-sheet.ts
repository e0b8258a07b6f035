import { UsageError } from '@spillway/base';
import { pathPattern } from '@spillway/history';
import { setField } from '@spillway/values';
import type { DeadLetter } from 'spillway';
import { writeRows } from 'spillway/connectors';
import { causeOf, number } from '../../../terminal/text.ts';
import { cellFor } from './cell-text.ts';
import { ownHeaders, partTaker } from './layout.ts';

/** As many as Excel opens. */
const mostColumns = 16_384;

/** Writes a row for each letter, and resolves with their number. */
export function writeSheet(path: string, letters: AsyncIterable<DeadLetter>): Promise<number> {
  const columns = Object.fromEntries(ownHeaders.map((header) => [header, 'text'] as const));
  // The cells have their apostrophes already.
  return writeRows(path, rowsFor(path, letters), { columns, bom: true, escapeFormulas: false });
}

async function* rowsFor(path: string, letters: AsyncIterable<DeadLetter>): AsyncGenerator<Record<string, unknown>> {
  const partsOf = partTaker();
  const headers = new Set(ownHeaders);
  for await (const { id, path: node, failure, input } of letters) {
    const cause = causeOf({ kind: failure.kind, code: failure.code, message: failure.message });
    const row = { letter: cellFor(id), node: cellFor(pathPattern(node)), cause: cellFor(cause.trim()) };
    for (const [header, { value }] of partsOf(input)) {
      setField(row, header, cellFor(value) || null);
      headers.add(header);
    }
    if (headers.size > mostColumns) {
      throw new UsageError(
        `${path}: these letters' inputs have over ${number(mostColumns)} columns, which no spreadsheet opens. ` +
          'Choose fewer with --run or --path, or export JSON Lines.',
      );
    }
    yield row;
  }
}
