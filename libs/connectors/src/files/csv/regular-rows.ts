import Papa from 'papaparse';
import type { Dialect, RecordList } from './record-list.ts';

/** A much longer text could overflow the stack of the pattern. */
const maxLength = 1024 * 1024;

/**
 * Parses the rows at the start of `text` that are as RFC 4180 has them, with no spaces around cells, and gives their
 * length. Papa Parse reads those as csv-parse does, and several times faster, but passes over mistakes in the others.
 */
export function parseRegularRows(text: string, { delimiter, quote }: Dialect, records: RecordList): number {
  if (text.length > maxLength || !/^[,;|\t]$/.test(delimiter)) return 0;
  const edge = `[^\\s"${delimiter}]`;
  const bare = `(?:${edge}(?:[^"\\r\\n${delimiter}]*${edge})?)?`;
  const cell = quote ? `(?:"[^"]*(?:""[^"]*)*"|${bare})` : bare;
  const [regular = ''] = new RegExp(`^(?:${cell}(?:[${delimiter}]${cell})*\\r?\\n)*`).exec(text) ?? [];
  let start = 0;
  Papa.parse<string[]>(regular, {
    delimiter,
    newline: '\n',
    step({ data: cells, meta: { cursor } }) {
      // The last line break is followed by an empty row.
      if (cursor === start) return;
      const raw = regular.slice(start, cursor);
      // It takes one kind of line break, so a CR stays in a last cell that has no quotes.
      if (raw.endsWith('\r\n') && !raw.endsWith('"\r\n')) cells.push((cells.pop() as string).slice(0, -1));
      records.add(cells, raw);
      start = cursor;
    },
  });
  return regular.length;
}
