import { UsageError } from '@spillway/base';
import type { InputFile } from '../input-file.ts';
import type { ReadOptions } from '../options.ts';
import { problemAt, quoted } from '../problems.ts';
import { readRecords, textBelow, type CsvRecord, type Dialect } from './records.ts';

export interface Sample {
  readonly dialect: Dialect;
  /** The first rows that are not blank. */
  readonly records: readonly CsvRecord[];
}

const sampleSize = 50;

async function sample(file: InputFile, dialect: Dialect): Promise<Sample> {
  const records: CsvRecord[] = [];
  try {
    for await (const batch of readRecords(file, dialect)) {
      if (records.push(...batch.slice(0, sampleSize - records.length)) === sampleSize) break;
    }
  } catch (error) {
    // A wrong delimiter breaks the quoting. With the right one, the full read reports the error.
    if (!(error instanceof UsageError)) throw error;
  }
  return { dialect, records };
}

/** How many rows the delimiter cuts into the same number of cells. */
function agreement({ records }: Sample): number {
  const counts = new Map<number, number>();
  for (const { cells } of records) if (cells.length > 1) counts.set(cells.length, (counts.get(cells.length) ?? 0) + 1);
  const most = Math.max(0, ...counts.values());
  return most > 1 || (records[0]?.cells.length ?? 0) > 1 ? most : 0;
}

/** The delimiter in the `sep=;` line that some programs write for Excel. */
async function announcedDelimiter(file: InputFile, encoding: string | undefined): Promise<string | undefined> {
  for await (const text of textBelow(file, 0, encoding)) return /^sep=([^"\r\n])[\r\n]/i.exec(text)?.[1];
  return undefined;
}

/** Finds the delimiter. Throws if two of them fit equally well. */
export async function findDialect(file: InputFile, usual: string, options: ReadOptions): Promise<Sample> {
  const { encoding, quote = true } = options;
  const announced = await announcedDelimiter(file, encoding);
  const skipLines = Math.max(options.skipLines ?? 0, announced ? 1 : 0);
  const stated = options.delimiter ?? announced;
  const delimiters = stated ? [stated] : [...new Set([usual, ',', ';', '\t', '|'])];
  // One at a time, since a sample of wide rows is large.
  let best = await sample(file, { delimiter: delimiters[0] as string, quote, skipLines, encoding });
  let equal: string | undefined;
  for (const delimiter of delimiters.slice(1)) {
    const other = await sample(file, { ...best.dialect, delimiter });
    if (agreement(other) > agreement(best)) [best, equal] = [other, undefined];
    else if (agreement(other) === agreement(best) && agreement(best) > 0) equal ??= delimiter;
  }
  // Commas are ordinary text in a file whose name says that it uses tabs.
  if (equal !== undefined && !(usual === '\t' && best.dialect.delimiter === usual)) {
    const choices = `${quoted(best.dialect.delimiter)} or ${quoted(equal)}`;
    throw problemAt(
      file.name,
      best.records[0]?.line ?? 1,
      `the cells could be separated by ${choices}. Set delimiter.`,
    );
  }
  return best;
}
