import { UsageError } from '@spillway/base';
import { mayBeTyped } from '../columns/spellings.ts';
import type { ReadOptions } from '../options.ts';
import { code, ColumnSurvey, typed } from './column-survey.ts';
import { asText, type ColumnReader } from './column-types.ts';
import type { HeaderColumn } from './header.ts';
import { hasPoint, kindOf, type Kind } from './kinds.ts';

/** DuckDB can cast the cells of one that has no `read`. */
export interface PlainColumn extends ColumnReader {
  /** The rule that spells every cell as the file does, if there is one. */
  readonly spelling?: string | undefined;
}

/** Patterns for cells as they stand in a file. */
export interface CellSyntax {
  /** Any cell that is not empty. */
  readonly filled: string;
  /** Looks ahead for the end of a cell's text. */
  readonly end: string;
  /** Allows quotes around a pattern. */
  readonly quotable: (pattern: string) => string;
  readonly opening: string;
}

/**
 * Finds the kinds of a column's cells. An example of each settles the type of most columns, which spares them a survey. It need
 * not see the cells that match its `pattern`.
 */
export class Census {
  readonly #kinds = new Set<Kind>();
  #first: string | undefined;
  #isText: boolean;
  #hasOthers = false;
  /** At least this many cells can only be text, and at most this many may be something else. */
  #words = 0;
  #notWords = 0;
  #passesNotWords = false;

  constructor(
    private readonly column: HeaderColumn,
    private readonly delimiter: string,
    private readonly options: ReadOptions,
  ) {
    this.#isText = column.declared === 'text';
  }

  /** Takes a cell that is not null. */
  add(text: string): void {
    if (this.#isText) return;
    const { decimal = this.delimiter === ';' ? ',' : '.', dateFormat } = this.options;
    const { declared } = this.column;
    this.#first ??= text;
    if (!declared && !dateFormat && !typed.test(text)) {
      this.#words++;
      return;
    }
    this.#notWords++;
    const kind = this.#words > 0 || this.#hasOthers ? undefined : kindOf(text);
    if (kind && (kind.family === 'time' ? !dateFormat : decimal === '.' || !hasPoint(kind))) this.#kinds.add(kind);
    else if (!declared && code.test(text)) this.#isText = true;
    else this.#hasOthers = true;
  }

  /** The cells, other than empty ones, that would tell it nothing new. `rows` have passed since it was last asked. */
  pattern({ filled, end, quotable, opening }: CellSyntax, rows: number): string | undefined {
    this.pass(rows);
    this.#passesNotWords = this.#words === 0 && this.#notWords > 0;
    if (this.#isText || (this.#hasOthers && this.#words === 0)) return filled;
    // Among other cells, words are counted, since the majority decides.
    if (this.#words > 0) return this.#notWords > 0 ? undefined : `(?!${opening}(?:${mayBeTyped(end)}))${filled}`;
    return this.#kinds.size > 0 ? quotable([...this.#kinds].map(({ pattern }) => pattern).join('|')) : undefined;
  }

  /** Tells it of rows whose cells it may not have seen. */
  pass(rows: number): void {
    if (this.#passesNotWords) this.#notWords += rows;
  }

  /** Undefined if every cell must be surveyed. */
  conclude(): PlainColumn | undefined {
    const { column } = this;
    if (this.#isText || (this.#words > 0 && this.#words >= this.#notWords)) return asText;
    const kinds = [...this.#kinds];
    if (this.#words > 0 || this.#hasOthers || new Set(kinds.map(({ family }) => family)).size > 1) return undefined;
    const survey = new ColumnSurvey(column, this.options);
    for (const text of [this.#first, ...kinds.map(({ example }) => example)]) if (text) survey.add(text, 0);
    try {
      const { type, isFine } = survey.conclude('', this.delimiter);
      const isTime = type.kind === 'date' || type.kind === 'timestamp';
      const needsDigits = type.kind === 'decimal' || (type.kind === 'int64' && column.declared === 'number');
      if (needsDigits || (isTime && this.options.dateFormat)) return undefined;
      const rules = new Set(kinds.map(({ spelling, spelledIn }) => (spelledIn === type.kind ? spelling : undefined)));
      return { type, isFine, spelling: rules.size === 1 ? [...rules][0] : undefined };
    } catch (error) {
      // Only the real cells can say whether the column is refused, and at which line.
      if (error instanceof UsageError) return undefined;
      throw error;
    }
  }
}
