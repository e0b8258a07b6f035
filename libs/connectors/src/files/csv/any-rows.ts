import { CsvError, Parser } from 'csv-parse';
import type { Dialect, RecordList } from './record-list.ts';

/** Keeps an unclosed quote from drawing the rest of a large file into memory. */
const maxRecordBytes = 64 * 1024 * 1024;

/** Hands over records as they are parsed, since a stream would discard those just before an error. */
export class AnyRowsParser extends Parser {
  readonly #records: RecordList;

  constructor({ delimiter, quote }: Dialect, records: RecordList) {
    super({
      delimiter,
      quote: quote ? '"' : false,
      record_delimiter: ['\r\n', '\n', '\r'],
      max_record_size: maxRecordBytes,
      relax_column_count: true,
      trim: true,
      raw: true,
    });
    this.#records = records;
    // Errors are taken from the callbacks.
    this.on('error', () => {});
  }

  override push(parsed: { record: string[]; raw: string } | null): boolean {
    if (parsed) this.#records.add(parsed.record, parsed.raw);
    return true;
  }

  /** Resolves with the cause and the fix of an error, if there is one. No text means the end of the file. */
  async feed(text?: string): Promise<string | undefined> {
    const error = await new Promise<Error | null | undefined>((resolve) =>
      text === undefined ? this.end(resolve) : this.write(text, resolve),
    );
    return error ? explain(error) : undefined;
  }
}

function explain(error: Error): string {
  const fix =
    'Put the cell in quotes and double the quotes inside it, or set quote to false if the file quotes nothing.';
  const code = error instanceof CsvError ? error.code : undefined;
  if (code === 'CSV_MAX_RECORD_SIZE') return 'this row is over 64 MiB long. Look for a quote that is never closed.';
  return `${code === 'CSV_QUOTE_NOT_CLOSED' ? 'a quote is never closed' : 'a cell has a stray quote'}. ${fix}`;
}
