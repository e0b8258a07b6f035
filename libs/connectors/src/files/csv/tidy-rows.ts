import { readText, wholeLines } from '../text.ts';
import type { CellSyntax, Census } from './census.ts';
import { isNull, totalLabel, type Layout } from './body.ts';

/** In characters, of up to three bytes each. A file with a longer row is copied, which measures it. */
export const usualRowLength = 256 * 1024;

/** A call of a regex costs more than a short row does. */
const rowsPerBatch = 16;
/** Looking at this many rows takes about as long as compiling their regexes. */
const rowsPerUpdate = 1024;

interface Matchers {
  /** Some rows that tell the censuses nothing new, and are not the last. */
  readonly batch: RegExp;
  /** Any tidy row. It captures the cells that their censuses must see. */
  readonly row: RegExp;
}

/**
 * Takes the census of each column, and counts the rows. Undefined unless all are tidy: each has a cell for each column, not all
 * empty, with no space around it and quotes only around the whole of it.
 */
export async function countTidyRows(
  layout: Layout,
  lineEnd: string,
  censuses: readonly Census[],
): Promise<number | undefined> {
  const { file, header, options } = layout;
  const update = matchersFor(layout, lineEnd, censuses);
  let { batch, row } = update(0);
  let [count, updatedAt, rest, last] = [0, 0, '', ''];
  for await (const lines of wholeLines(readText(file))) {
    const text = rest + lines + (lines.endsWith('\n') || lines.endsWith('\r') ? '' : lineEnd);
    if (text.length > usualRowLength) return undefined;
    let end = 0;
    for (let singly = 0; ; singly--) {
      if (singly === 0) {
        if (count - updatedAt >= rowsPerUpdate) {
          ({ batch, row } = update(count - updatedAt));
          updatedAt = count;
        }
        for (batch.lastIndex = end; batch.test(text); count += rowsPerBatch) end = batch.lastIndex;
        singly = rowsPerBatch;
      }
      row.lastIndex = end;
      const cells = row.exec(text);
      if (!cells) break;
      last = cells[0];
      end = row.lastIndex;
      if (count++ < header.line) continue;
      for (let at = 1; at < cells.length; at++) {
        const raw = cells[at];
        if (raw === undefined) continue;
        const cell = layout.dialect.quote && raw[0] === '"' ? raw.slice(1, -1).replaceAll('""', '"') : raw;
        if (!isNull(cell, options)) (censuses[at - 1] as Census).add(cell);
      }
    }
    rest = text.slice(end);
  }
  for (const census of censuses) census.pass(count - updatedAt);
  const mayEndInTotals = new RegExp(`^\\W*${totalLabel}\\b`, 'i').test(last);
  return new RegExp(`^${blankLines(layout, lineEnd)}$`).test(rest) && !mayEndInTotals ? count - header.line : undefined;
}

/** DuckDB passes over an empty line, but in a single column it takes one for a null, and with CRLF it may join it to a cell. */
function blankLines({ header }: Layout, lineEnd: string): string {
  return header.columns.length > 1 && lineEnd === '\n' ? '\n*' : '';
}

/** Its result gives the matchers for what the censuses now know, given the number of rows since its last call. */
function matchersFor(layout: Layout, lineEnd: string, censuses: readonly Census[]): (rows: number) => Matchers {
  const { delimiter, quote } = layout.dialect;
  const special = delimiter + (quote ? '"' : '');
  const bare = `[^\\s${special}][^\\r\\n${special}]*(?<!\\s)`;
  const syntax: CellSyntax = {
    filled: quote ? `(?:${bare}|"(?!"[^"])[^"]*(?:""[^"]*)*")` : bare,
    end: `(?=[\\r\\n${special}])`,
    opening: quote ? '"?' : '',
    quotable: (pattern) => (quote ? `${pattern}|"(?:${pattern})"` : pattern),
  };
  const empty = quote ? '""|' : '';
  const any = `(?:${syntax.filled}|${empty})`;
  const isBare = new RegExp(`^${bare}$`);
  const nulls = [...new Set(layout.options.nullValues)]
    .filter((text) => isBare.test(text))
    .map((text) => text.replace(/\W/g, '\\$&'));
  const start = `${blankLines(layout, lineEnd)}(?![${special}]*${lineEnd})`;
  let [matchers, source] = [undefined as Matchers | undefined, ''];
  return (rows) => {
    const cells = censuses.map((census, at) => {
      const mark = at === censuses.length - 1 ? lineEnd : `[${delimiter}]`;
      const pattern = census.pattern(syntax, rows) ?? '(?!)';
      const marks = nulls.length > 0 ? `(?:${syntax.quotable(nulls.join('|'))})` : '';
      const filled = marks ? `${marks}|(?!${marks}${mark})(?:${pattern})` : pattern;
      return { known: `(?:${filled}|${empty})${mark}`, mark };
    });
    const known = cells.map((cell) => cell.known).join('');
    if (matchers && known === source) return matchers;
    source = known;
    // A lookahead is never tried in a second way, so a cell that is known is not also tried as any cell.
    const row = cells.map((cell) => `(?=${cell.known}|(${any})${cell.mark})${any}${cell.mark}`).join('');
    return (matchers = {
      batch: new RegExp(`(?:${start}${known}){${rowsPerBatch}}(?=[\\r\\n]*[^\\r\\n])`, 'y'),
      row: new RegExp(start + row, 'y'),
    });
  };
}
