// How a value is written in a cell, so that a spreadsheet saves the cell as it found it.
import { escapeFormula } from '@spillway/connectors/csv';
import { isoDate, numeralOf } from '@spillway/values';
import { toJson } from 'spillway/connectors';

/** Excel holds 32,767 characters in a cell, and spills the rest into the next rows. */
const longestCell = 32_000;
export const tooLongMark = '(too long for a cell:';

/** Excel shows, and saves, 11 characters of a number. */
const longestNumeral = 11;

/** In the languages that spreadsheets most often save them in. */
export const trueWords = /^(true|wahr|vrai|verdadero|verdadeiro|vero|waar|sant|sand|tosi|prawda|истина)$/i;
export const falseWords = /^(false|falsch|faux|falso|onwaar|falskt?|usann|epätosi|fałsz|ложь)$/i;

const month =
  '(?:jan|ene|gen|f[eé][bv]|m[aä]r|mr[zt]|a[pbv]r|ma[iygj]|mei|ju[nil]|giu|lug|a[ug][go]|ao[uû]|se[pt]|o[ckut]t|nov|d[eéi][czs])';
/** The words that can be part of a number, a date, a time or an amount. */
const typedWord = new RegExp(`^(?:${month}\\p{L}{0,7}|[ap]m?|[etzr]|kr|zł|chf|eur|usd|[年月日])$`, 'iu');

/** Whether a spreadsheet may take the text for a number, a date or a boolean, and so spell it in its own way. */
export function looksTyped(text: string): boolean {
  if (text.length > 40) return /^[\d.,]+$/.test(text);
  if (!/\p{Nd}/u.test(text)) return trueWords.test(text) || falseWords.test(text);
  return (text.match(/\p{L}+/gu) ?? []).every((word) => typedWord.test(word));
}

/** Text that could not be seen in a cell, or would not come back from it. A line feed between words does. */
export function needsQuotes(text: string): boolean {
  return text === '' || text !== text.trim() || /^'|(?!\n)\p{Cc}/u.test(text) || !text.isWellFormed();
}

/** The text that a cell in JSON's quotes stands for; undefined for any other cell. */
export function unquoted(cell: string): string | undefined {
  try {
    return cell.startsWith('"') ? (JSON.parse(cell) as string) : undefined;
  } catch {
    return undefined;
  }
}

/** The cell for a value. It is empty for null and undefined. */
export function cellFor(value: unknown): string {
  const cell = wholeCellFor(value);
  return cell.length > longestCell ? `${tooLongMark} ${cell.length} characters, kept as they are)` : cell;
}

function wholeCellFor(value: unknown): string {
  if (value === null || value === undefined) return '';
  if (typeof value === 'string') return textCell(value);
  if (value instanceof Date) return textCell(isoDate(value), false);
  if (typeof value !== 'number' && typeof value !== 'bigint') return toJson(value);
  const numeral = typeof value === 'number' ? numeralOf(value) : `${value}`;
  // Where the decimal mark is a comma, 1.234 is taken for 1234.
  return numeral.length > longestNumeral || /e|-I|^-?[1-9]\d{0,2}\.\d{3}$/.test(numeral) ? `'${numeral}` : numeral;
}

function textCell(text: string, mayLookTyped = true): string {
  if (needsQuotes(text)) return JSON.stringify(text);
  const isAtRisk = escapeFormula(text) !== text || /^[-+#]/.test(text) || unquoted(text) !== undefined;
  return isAtRisk || (mayLookTyped && looksTyped(text)) ? `'${text}` : text;
}
