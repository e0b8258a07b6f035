import { toJson } from 'spillway/connectors';
import { printListing, type Listing } from '../../../terminal/listing.ts';
import { note } from '../../../terminal/streams.ts';
import { brief, counted, number, plain } from '../../../terminal/text.ts';
import type { CellChange, SheetEdits, SheetOptions } from './edits.ts';

const mostNamed = 5;
const mostChanges = 50;

function some(names: readonly string[]): string {
  const more = names.length > mostNamed ? ` and ${number(names.length - mostNamed)} more` : '';
  return `${names.slice(0, mostNamed).join(', ')}${more}`;
}

/** Says what was read from a sheet, and what was passed over. */
export function noteEdits(file: string, edits: SheetEdits, { ambiguous }: SheetOptions): void {
  const { lines, inputs, changes, settled, closed, ignoredColumns } = edits;
  const edited = `${number(inputs.size)} edited, in ${counted(changes.length, 'cell')}`;
  note(plain(`${file}: ${counted(lines.size, 'open letter')}, ${edited}.`));
  if (closed.length > 0)
    note(`Left out ${counted(closed.length, 'closed letter')}: ${some(closed.map((line) => `line ${line}`))}.`);
  if (settled.length > 0) {
    const places = some(settled.map(({ line, header }) => `line ${line} ${toJson(header)}`));
    const done = ambiguous === 'keep' ? 'Kept the original of' : 'Took';
    note(plain(`${done} ${counted(settled.length, 'ambiguous cell')}: ${places}.`));
  }
  if (ignoredColumns.length > 0) {
    const names = some(ignoredColumns.map((header) => toJson(header)));
    note(plain(`Ignored columns that no input has: ${names}. To add one to the inputs, name it in --columns.`));
  }
}

const shown = (value: unknown): string => brief(toJson(value), 40);

const listing: Listing<CellChange> = {
  none: '',
  columns: {
    LINE: ({ line }) => line,
    COLUMN: ({ header }) => header,
    FROM: ({ from }) => shown(from),
    TO: ({ to }) => shown(to),
  },
};

export async function printChanges({ changes }: SheetEdits): Promise<void> {
  if (changes.length > 0) await printListing({ items: changes.slice(0, mostChanges) }, listing);
  if (changes.length > mostChanges) note(`And ${counted(changes.length - mostChanges, 'more cell')}.`);
}
