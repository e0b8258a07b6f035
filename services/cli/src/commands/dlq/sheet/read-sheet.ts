import { open } from 'node:fs/promises';
import { UsageError } from '@spillway/base';
import { checkContent, checkReadOptions, findDialect, findHeader, inputFileAt } from '@spillway/connectors/csv';
import { MissingColumns, readRecords } from '@spillway/connectors/csv';
import type { CsvRecord, Dialect, Header, InputFile } from '@spillway/connectors/csv';
import type { ReadOptions } from 'spillway/connectors';
import { withFlags } from '../../../input/reading-flags.ts';
import { idHeader } from './layout.ts';

const commonDelimiters = [',', ';', '\t', '|'];

/** An edited file, as text. */
export interface Sheet {
  readonly name: string;
  readonly options: ReadOptions;
  readonly delimiter: string;
  /** Whether it was saved in an encoding that has every character, as far as its start tells. */
  readonly isUnicode: boolean;
  /** Where the cell of each header is in a row. */
  readonly positions: ReadonlyMap<string, number>;
  readonly rows: readonly CsvRecord[];
}

/** Rejects with a `UsageError` that speaks of flags, unless it is a CSV or TSV file with a column of ids. */
export async function readSheet(path: string, options: ReadOptions): Promise<Sheet> {
  try {
    return await read(path, options);
  } catch (cause) {
    throw cause instanceof UsageError ? new UsageError(withFlags(cause.message), { cause }) : cause;
  }
}

async function read(path: string, options: ReadOptions): Promise<Sheet> {
  checkReadOptions(path, options);
  const file = await inputFileAt(path);
  const format = await checkContent(file, options);
  if (format !== 'csv' && format !== 'tsv') throw notASheet(path);
  const { dialect, header } = await findLayout(file, options);
  const rows: CsvRecord[] = [];
  for await (const records of readRecords(file, dialect)) for (const record of records) rows.push(record);
  return {
    name: path,
    options,
    delimiter: dialect.delimiter,
    isUnicode: await hasByteOrderMark(path),
    positions: new Map(header.columns.map(({ name, position }) => [name, position])),
    rows: rows.filter(({ line }) => line > header.line),
  };
}

/** The delimiter is the one that gives a column of ids. */
async function findLayout(file: InputFile, options: ReadOptions): Promise<{ dialect: Dialect; header: Header }> {
  for (const delimiter of options.delimiter === undefined ? commonDelimiters : [options.delimiter]) {
    const { dialect, records } = await findDialect(file, delimiter, { ...options, delimiter });
    try {
      const header = findHeader(file.name, records, { columns: { [idHeader]: 'text' }, escapeFormulas: false });
      if (header.columns.length > 0) return { dialect, header };
    } catch (error) {
      if (!(error instanceof MissingColumns)) throw error;
    }
  }
  throw notASheet(file.name);
}

async function hasByteOrderMark(path: string): Promise<boolean> {
  const handle = await open(path);
  const { buffer } = await handle.read(Buffer.alloc(3), 0, 3).finally(() => handle.close());
  return /^(efbbbf|fffe|feff)/.test(buffer.toString('hex'));
}

function notASheet(path: string): UsageError {
  return new UsageError(
    `${path} is not a CSV or TSV file with a column "${idHeader}". Make one with: spillway dlq export -o fix.csv`,
  );
}
