import { CsvError, Parser } from 'csv-parse';
import type { InputFile } from '../input-file.ts';
import { problemAt } from '../problems.ts';
import { lineBreak, readText, wholeLines } from '../text.ts';

export interface Dialect {
  readonly delimiter: string;
  readonly quote: boolean;
  readonly skipLines: number;
  readonly encoding: string | undefined;
}

export interface CsvRecord {
  /** Where it starts. */
  readonly line: number;
  readonly cells: string[];
}

/** Keeps an unclosed quote from drawing the rest of a large file into memory. */
const maxRecordBytes = 64 * 1024 * 1024;

/** Collects records as they are parsed, since a stream would discard those just before an error. */
class Collector extends Parser {
  readonly records: CsvRecord[] = [];
  line: number;

  constructor({ delimiter, quote, skipLines }: Dialect) {
    super({
      delimiter,
      quote: quote ? '"' : false,
      record_delimiter: ['\r\n', '\n', '\r'],
      max_record_size: maxRecordBytes,
      relax_column_count: true,
      trim: true,
      raw: true,
    });
    this.line = skipLines + 1;
    // Errors are taken from the callbacks.
    this.on('error', () => {});
  }

  override push(parsed: { record: string[]; raw: string } | null): boolean {
    if (parsed === null) return true;
    const { record: cells, raw } = parsed;
    const hasQuotes = raw.includes('"');
    // A lone "" is how a row of nulls is written.
    if (cells.some(Boolean) || (hasQuotes && /^""[^"]*$/.test(raw))) this.records.push({ line: this.line, cells });
    // The parser's own count takes a quoted CRLF for two lines.
    this.line += hasQuotes ? cells.join(' ').split(lineBreak).length : 1;
    return true;
  }

  /** Resolves with the error, if there is one. No text means the end of the file. */
  feed(text?: string): Promise<Error | null | undefined> {
    return new Promise((resolve) => (text === undefined ? this.end(resolve) : this.write(text, resolve)));
  }
}

function explain(error: Error): string {
  const fix =
    'Put the cell in quotes and double the quotes inside it, or set quote to false if the file quotes nothing.';
  const code = error instanceof CsvError ? error.code : undefined;
  if (code === 'CSV_MAX_RECORD_SIZE') return 'this row is over 64 MiB long. Look for a quote that is never closed.';
  return `${code === 'CSV_QUOTE_NOT_CLOSED' ? 'a quote is never closed' : 'a cell has a stray quote'}. ${fix}`;
}

export async function* textBelow(
  file: InputFile,
  skipLines: number,
  encoding: string | undefined,
): AsyncGenerator<string> {
  let left = skipLines;
  for await (const text of wholeLines(readText(file, encoding))) {
    if (left === 0) {
      yield text;
      continue;
    }
    const lines = text.split(/(?<=\n|\r(?!\n))/);
    if (lines.length > left) yield lines.slice(left).join('');
    left = Math.max(left - lines.length, 0);
  }
}

/** Every row that is not blank. Rows before a quoting error are given before it is thrown. */
export async function* readRecords(file: InputFile, dialect: Dialect): AsyncGenerator<CsvRecord[]> {
  const parser = new Collector(dialect);
  async function* parse(text?: string): AsyncGenerator<CsvRecord[]> {
    const error = await parser.feed(text);
    if (parser.records.length > 0) yield parser.records.splice(0);
    if (error) throw problemAt(file.name, parser.line, explain(error));
  }
  for await (const text of textBelow(file, dialect.skipLines, dialect.encoding)) yield* parse(text);
  yield* parse();
}
