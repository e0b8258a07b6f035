import { namedTypes } from '@spillway/values';
import type { ColumnType } from '../columns/columns.ts';
import { expectations, mayBeTyped, spellingsOf, type Spelling } from '../columns/spellings.ts';
import type { ReadOptions } from '../options.ts';
import { problemAt, quoted } from '../problems.ts';
import { asText, rangeOf, type ColumnReader, type Range } from './column-types.ts';
import type { HeaderColumn } from './header.ts';

interface Cell {
  readonly line: number;
  readonly text: string;
}

/** How well a column's cells fit one type. */
class Fit {
  readonly type: ColumnType;
  /** What the cells hold, by each of the type's spellings. */
  readonly ranges: ReadonlyMap<Spelling, Range>;
  /** The spellings that fit every cell of this type so far. */
  spellings: readonly Spelling[];
  count = 0;
  /** The first cell that is not of this type. */
  stranger: Cell | undefined;
  /** The first cell that is of this type, but spelled unlike those before it. */
  clash: Cell | undefined;
  /** For each spelling, the first cell that it read differently from the leading one. */
  readonly doubts = new Map<Spelling, Cell>();

  constructor(type: Exclude<ColumnType, 'text'>, options: ReadOptions, isDeclared: boolean) {
    this.type = type;
    this.spellings = spellingsOf(type, options, isDeclared);
    this.ranges = new Map(this.spellings.map((spelling) => [spelling, rangeOf(type, spelling, isDeclared, options)]));
  }

  add(text: string, line: number): boolean {
    const { spellings } = this;
    const values = spellings.map(({ read }) => read(text));
    const leading = values.find((value) => value !== undefined);
    if (leading === undefined) {
      const isOfType =
        spellings.length < this.ranges.size && [...this.ranges.keys()].some(({ read }) => read(text) !== undefined);
      if (!isOfType) return false;
      this.clash ??= { line, text };
    } else {
      spellings.forEach((spelling, index) => {
        if (values[index] === undefined) return;
        this.ranges.get(spelling)?.add(text, values[index]);
        const differs = index > 0 && !Object.is(Number(values[index]), Number(leading));
        if (differs && !this.doubts.has(spelling)) this.doubts.set(spelling, { line, text });
      });
      if (values.includes(undefined)) this.spellings = spellings.filter((_, index) => values[index] !== undefined);
    }
    this.count++;
    return true;
  }
}

/** Postcodes, account and telephone numbers: reading them as numbers would lose characters. */
export const code = /^(0\d+(\.\d+)?|\+\d+)$/;
export const typed = new RegExp(`^(?:${mayBeTyped('$')})`);
const shortYear = /^\d\d?\/\d\d?\/\d\d( \d|$)/;
/** A spreadsheet's count of days, from 1982 to 2064. */
const dateSerial = /^[3-5]\d{4}(?:[.,]\d+)?$/;

function isNameOfDates(name: string): boolean {
  const words = name.replace(/([a-z])([A-Z])/g, '$1 $2').toLowerCase();
  return /(^|[^a-z])(date|timestamp)($|[^a-z])|[ _]at$|^day$/.test(words);
}

/** Sees every cell of a column, then says how to read them all. */
export class ColumnSurvey {
  readonly #column: HeaderColumn;
  readonly #fits: Fit[];
  readonly #options: ReadOptions;
  #count = 0;
  #hasCodes = false;
  #shortYears = 0;
  #mayBeSerials: boolean;
  #first: Cell | undefined;

  constructor(column: HeaderColumn, options: ReadOptions) {
    const { declared } = column;
    const types = declared === 'text' ? [] : declared ? [declared] : (['number', 'timestamp', 'boolean'] as const);
    this.#column = column;
    this.#options = options;
    this.#mayBeSerials = !declared && isNameOfDates(column.name);
    this.#fits = types.map((type) => new Fit(type, options, declared !== undefined));
  }

  add(text: string, line: number): void {
    const fits = this.#fits;
    const { declared } = this.#column;
    if (fits.length === 0 || this.#hasCodes) return;
    this.#count++;
    this.#first ??= { line, text };
    this.#mayBeSerials &&= dateSerial.test(text);
    this.#hasCodes = !declared && code.test(text);
    const mayFit = declared || this.#options.dateFormat || typed.test(text);
    const taker = mayFit ? fits.find((fit) => fit.add(text, line)) : undefined;
    if (!taker && !declared && shortYear.test(text)) this.#shortYears++;
    for (const fit of fits) if (fit !== taker) fit.stranger ??= { line, text };
  }

  /** Throws if the cells are mixed or ambiguous. */
  conclude(path: string, delimiter: string): ColumnReader {
    const { name, declared } = this.#column;
    const problem = ({ line, text }: Cell, cause: string, ...fixes: (string | undefined)[]): Error => {
      const fix = `${fixes.filter(Boolean).join(', ')} or declare ${quoted(`${name}:text`)} in columns.`;
      return problemAt(path, line, `${quoted(text)} in column ${quoted(name)} ${cause}. ${fix}`);
    };
    const first = this.#first;
    if (this.#hasCodes) return asText;
    if (!first) return { type: namedTypes[declared === 'timestamp' ? 'localTimestamp' : (declared ?? 'text')] };
    if (this.#shortYears === this.#count) {
      throw problem(first, 'is a date with a two-digit year', 'Set dateFormat (such as M/d/yy)');
    }
    if (this.#mayBeSerials) {
      const asNumber = `declare ${quoted(`${name}:number`)}`;
      throw problem(first, "may be a spreadsheet's number for a date", 'Save the column as dates', asNumber);
    }
    const fit = this.#fits.find(({ count }) => declared || count * 2 > this.#count);
    if (!fit) return asText;

    const { noun, setting } = expectations[fit.type === 'timestamp' && !declared ? 'date' : fit.type];
    if (fit.stranger) {
      const cause = `is not ${noun}${declared ? '' : ', unlike most of the column'}`;
      throw problem(fit.stranger, cause, 'Correct or remove it', setting, 'list it in nullValues');
    }
    if (fit.clash) throw problem(fit.clash, 'is spelled unlike the values above it', 'Spell them all one way');

    const [spelling, rival] = fit.spellings as [Spelling, Spelling?];
    const doubt = rival && fit.doubts.get(rival);
    const isNumber = fit.type === 'number' || fit.type === 'integer';
    // Programs that write a decimal comma separate with semicolons, so elsewhere a point is a decimal point.
    const isSettled = isNumber && delimiter !== ';' && (delimiter === ',' || !doubt?.text.includes(','));
    if (doubt && !isSettled) {
      throw problem(doubt, 'can be read in two ways', `Set ${spelling.setting} or ${rival.setting},`);
    }
    if (isNumber && delimiter === ',' && !this.#options.decimal && spelling.setting === 'decimal ","') {
      throw problem(first, 'is among values with a comma, which may be numbers or lists', `Set ${spelling.setting}`);
    }
    return (fit.ranges.get(spelling) as Range).conclude();
  }
}
