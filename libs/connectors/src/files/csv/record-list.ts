import { lineBreak } from '../text.ts';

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

/** Takes records from a parser, gives each its line, and drops the blank ones. */
export class RecordList {
  readonly #records: CsvRecord[] = [];
  /** Where the next record starts. */
  line: number;

  constructor(firstLine: number) {
    this.line = firstLine;
  }

  add(cells: string[], raw: string): void {
    const hasQuotes = raw.includes('"');
    // A lone "" is how a row of nulls is written.
    if (cells.some(Boolean) || (hasQuotes && /^""[^"]*$/.test(raw))) this.#records.push({ line: this.line, cells });
    // Papa Parse counts no lines, and csv-parse takes a quoted CRLF for two.
    this.line += hasQuotes ? raw.trimEnd().split(raw.includes('\r') ? lineBreak : '\n').length : 1;
  }

  take(): CsvRecord[] {
    return this.#records.splice(0);
  }
}
