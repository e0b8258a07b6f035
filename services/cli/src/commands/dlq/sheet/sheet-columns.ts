import { addTo } from '@spillway/base';
import { quoted, type CsvRecord } from '@spillway/connectors/csv';
import { FileSpellings } from './file-spellings.ts';
import { folded, ownHeaders } from './layout.ts';
import type { Problems } from './problems.ts';
import type { Sheet } from './read-sheet.ts';

/** A column of a sheet that holds inputs. */
export interface SheetColumn {
  /** As it is exported, and as the sheet has it now. */
  readonly header: string;
  readonly given: string;
  readonly position: number;
  readonly spellings: FileSpellings;
}

export interface MatchedColumns {
  readonly columns: readonly SheetColumn[];
  /** Those with values, that no input has. */
  readonly ignored: readonly string[];
}

/** `exported` are the headers of the letters' inputs, and `allowed` those and any that may be added to them. */
export function matchColumns(
  sheet: Sheet,
  rows: readonly CsvRecord[],
  exported: ReadonlySet<string>,
  allowed: ReadonlySet<string>,
  problems: Problems,
): MatchedColumns {
  const absent = new Map<string, string[]>();
  for (const header of allowed) if (!sheet.positions.has(header)) addTo(absent, folded(header), header);
  const columns: SheetColumn[] = [];
  const ignored: string[] = [];
  const unmatched = new Set(exported);
  const firstLines = new Map<string, number>();
  for (const [given, position] of sheet.positions) {
    if (ownHeaders.includes(folded(given))) continue;
    const alike = absent.get(folded(given)) ?? [];
    const header = allowed.has(given) ? given : alike.length === 1 ? alike.pop() : undefined;
    if (header !== undefined) {
      columns.push({ header, given, position, spellings: new FileSpellings(sheet, position) });
      unmatched.delete(header);
      continue;
    }
    const first = rows.find(({ cells }) => cells[position]);
    if (first) firstLines.set(given, first.line);
  }
  const [missing] = unmatched;
  for (const [given, line] of firstLines) {
    if (missing === undefined) ignored.push(given);
    else {
      const fix = 'If it was renamed, give it that name back; otherwise delete it.';
      problems.add(line, given, `no input has this column, and ${quoted(missing)} is missing. ${fix}`);
    }
  }
  return { columns, ignored };
}
