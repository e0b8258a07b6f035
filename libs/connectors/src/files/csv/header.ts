import { UsageError } from '@spillway/base';
import type { ColumnType } from '../columns/columns.ts';
import type { ReadOptions } from '../options.ts';
import { MissingColumns, problemAt, quoted } from '../problems.ts';
import { unescapeFormula } from './formulas.ts';
import type { CsvRecord } from './records.ts';
import { filled, rowBelowTitle } from './title.ts';

export interface Header {
  /** Rows start after this line; 0 if the file has no header. */
  readonly line: number;
  readonly columns: readonly HeaderColumn[];
}

export interface HeaderColumn {
  readonly name: string;
  /** Its place in a record. */
  readonly position: number;
  readonly declared: ColumnType | undefined;
}

const fold = (name: string): string => name.normalize().trim().replace(/\s+/g, ' ').toLowerCase();
const extent = ({ cells }: CsvRecord): number => cells.findLastIndex(Boolean) + 1;

/** Decides which row names the columns. Throws where a title or a row of data could be taken for it. */
export function findHeader(path: string, records: readonly CsvRecord[], options: ReadOptions): Header {
  const declared = Object.entries(options.columns ?? {});
  if (options.header === false) {
    if (declared.length === 0) throw new UsageError(`${path}: with no header, columns must name every column. Set it.`);
    if (declared.some(([name]) => /^\d+$/.test(name))) {
      throw new UsageError(
        `${path}: with no header, a name in columns cannot be a number, as it loses its place. Rename it.`,
      );
    }
    return { line: 0, columns: declared.map(([name, type], position) => ({ name, position, declared: type })) };
  }
  const [first] = records;
  if (!first) return { line: 0, columns: [] };

  const namesOf = ({ cells }: CsvRecord): string[] =>
    options.escapeFormulas === false ? cells : cells.map(unescapeFormula);
  const lacking = (record: CsvRecord): string[] =>
    declared.map(([name]) => name).filter((name) => !namesOf(record).some((cell) => fold(cell) === fold(name)));
  // Declared names say which row is the header, so a title above it is no longer in doubt. A row above
  // that is as wide as the header may be data, though, and is never passed over.
  const header =
    !options.header && declared.length === 0
      ? rowBelowTitle(path, first, records.slice(1), options)
      : (options.header ? [first] : records).find(
          (record, index) =>
            lacking(record).length === 0 && records.slice(0, index).every((above) => filled(above) < filled(record)),
        );
  if (!header) {
    const found = first.cells.slice(0, 20).map(quoted).join(', ');
    const fix = 'Correct columns, set skipLines if the header is further down, or header to false if there is none.';
    const problem = `the header has no column ${lacking(first).map(quoted).join(' or ')}, only ${found}. ${fix}`;
    // The first row may be a title, so a name is missing only if no row has it.
    const missing = records.map(lacking).reduce((names, others) => names.filter((name) => others.includes(name)));
    throw new MissingColumns(problemAt(path, first.line, problem).message, missing);
  }
  const below = records.slice(records.indexOf(header) + 1);

  const names = namesOf(header).slice(0, extent(header));
  const columns = names.flatMap((cell, position): HeaderColumn[] => {
    // pandas and R write their row index under an empty first name.
    const isIndex = position === 0 && below.some(({ cells }) => cells[0]);
    if (!cell && !isIndex) return [];
    const match =
      declared.find(([name]) => name === cell) ??
      declared.find(([name]) => fold(name) === fold(cell) && !names.includes(name));
    return [{ name: match?.[0] ?? (cell || 'column1'), position, declared: match?.[1] }];
  });
  const seen = new Set<string>();
  for (const { name } of columns) {
    if (seen.has(name)) {
      throw problemAt(
        path,
        header.line,
        `two columns are named ${quoted(name)}. Rename one, or set skipLines if this is not the header.`,
      );
    }
    seen.add(name);
  }
  return { line: header.line, columns };
}
