// The marks that a spreadsheet leaves on a cell. Each function names what may have happened, or gives undefined.
import { cellFor, looksTyped } from './cell-text.ts';
import { shapeOf } from './node-columns.ts';
import { numeralsOf, type Cell } from './typed-value.ts';

const errorValue = /^(#(N\/A|NV|[\p{L}/¡¿0]+[!?]|#{2,})|Err:\d+)$/u;
const plainNumeral = /^[-+]?\d+(\.\d+)?$/;
/** As a spreadsheet spells a date that was typed in another way: 1/31/2024, 31.01.2024 or 31-Jan. */
const localDate = /^(\d{1,4}([/.])\d\d?\2\d{2,4}\b|\d\d?[-. ]+\p{L}{3}|\p{L}{3,4}[-. ]+\d\d$)/u;

/** For a cell with no apostrophe, which does not mean the same as its original. */
export function signOfRewrite(cell: Cell): string | undefined {
  const { text, original } = cell;
  if (errorValue.test(text)) return "a spreadsheet's error value";
  if (original instanceof Date) return inDate(cell, original);
  return (
    inNumber(cell) ?? (cell.column.kinds.includes('text') || typeof original === 'string' ? inText(cell) : undefined)
  );
}

function inNumber(cell: Cell): string | undefined {
  const { original, column } = cell;
  const isNumeric = typeof original === 'number' || typeof original === 'bigint';
  const before = isNumeric || (typeof original === 'string' && plainNumeral.test(original)) ? `${original}` : undefined;
  if (isNumeric && before?.includes('.') && localDate.test(cell.text)) return 'the original, taken for a date';
  for (const numeral of numeralsOf(cell)) {
    const [, whole = '', fraction = '', exponent] = /(\d*)\.?(\d*)(?:e([-+]?\d+))?$/i.exec(numeral) ?? [];
    const isCut = exponent ? /e\+/i.test(numeral) && Number(exponent) >= 11 : /^[1-9]\d{14}0+$/.test(whole);
    if (isCut) return 'a long number whose last digits were lost';
    if (/^[1-9]\d*$/.test(cell.text) && whole.length < column.paddedTo) return 'a number that lost its leading zeros';
    if (before === undefined) continue;
    if (!isNumeric && Number(before) === Number(numeral)) return 'the original, taken for a number';
    const halfUnit = 0.500001 * 10 ** (Number(exponent ?? 0) - fraction.length);
    const isWhole = !before.includes('.') && !exponent;
    if (!isWhole && Math.abs(Number(before) - Number(numeral)) <= halfUnit) return 'the original, rounded';
    if (/\.\d{3}$/.test(before) && Number(before.replace('.', '')) === Number(numeral))
      return 'the original, with its point taken for a thousands mark';
  }
  return undefined;
}

const dayMs = 86_400_000;
/** The number that a spreadsheet has for 1 January 1970. */
const firstSerial = 25_569;

function inDate({ text, spellings }: Cell, original: Date): string | undefined {
  const time = original.getTime();
  if (Math.abs(Number(text.replace(',', '.')) - firstSerial - time / dayMs) < 1)
    return "the original, as a day's number";
  // A spreadsheet knows no time zones.
  if (/:\d\d(\.\d+)? ?(Z|[-+][\d:]+)$/i.test(text)) return undefined;
  const dates = spellings.dates(text).map((date) => date.getTime());
  if (dates.includes(time)) return 'the original, if its day and month are in that order';
  const shortened = [1000, 60_000, dayMs].map((unit) => Math.floor(time / unit) * unit);
  const isShortened = dates.some((date) => shortened.includes(date) || date === Math.round(time / 1000) * 1000);
  return isShortened ? 'the original, without all of its time' : undefined;
}

function inText({ text, original, column }: Cell): string | undefined {
  if (!looksTyped(text)) return undefined;
  const isUnlikeColumn = !column.shapes.has(shapeOf(text));
  if (isUnlikeColumn && localDate.test(text)) return 'text that was taken for a date';
  if (typeof original !== 'string' || plainNumeral.test(original) || !cellFor(original).startsWith("'"))
    return undefined;
  const isAlike = [numbersIn, digitsIn].some((part) => part(text) === part(original));
  return isUnlikeColumn || isAlike || original.startsWith('=')
    ? 'the original, taken for a value or a formula'
    : undefined;
}

const numbersIn = (text: string): string => (text.match(/\d+/g) ?? []).map(Number).sort().join();
const digitsIn = (text: string): string => text.replace(/\D/g, '');

const western = new TextDecoder('windows-1252');

/** Whether characters of the exported cell have been replaced, as by a save in an encoding that lacks them. */
export function hasLostCharacters(cell: string, exported: string, isUnicode: boolean): boolean {
  const present = new Set(cell);
  const lost = [...new Set(exported.match(/\P{ASCII}/gu))].filter((character) => !present.has(character));
  const marksIn = (text: string): number => text.split(/[?\uFFFD]/).length;
  if (lost.length === 0) return false;
  if (marksIn(cell) > marksIn(exported)) return true;
  if (lost.some((character) => cell.includes(western.decode(Buffer.from(character))))) return true;
  // Windows puts a similar letter in place of some, and the wrong --encoding gives other letters.
  const isKeptOrLost = (character: string, at: number): boolean => character === cell[at] || character > '\x7f';
  return !isUnicode && cell.length === exported.length && exported.split('').every(isKeptOrLost);
}
