import { isDeepStrictEqual } from 'node:util';
import { fitCheck, nameOfType } from '@spillway/values';
import { cellFor, tooLongMark } from './cell-text.ts';
import type { FileSpellings } from './file-spellings.ts';
import { kindOf, type Kind, type NodeColumn } from './node-columns.ts';
import { hasLostCharacters, signOfRewrite } from './rewrites.ts';
import { guessKind, readAs, type Cell, type Reading } from './typed-value.ts';

/** What a cell means. With a `doubt`, a spreadsheet may have made it so, and not a person. */
export interface ChangedCell {
  readonly reading: Reading;
  readonly doubt?: { readonly sign: string; readonly fix: string } | undefined;
}

export interface CellPlace {
  readonly column: NodeColumn;
  readonly spellings: FileSpellings;
  readonly isUnicode: boolean;
}

/** Editors change line ends, and macOS takes accents apart. */
function tidied(cell: string): string {
  return cell.replace(/\r\n?/g, '\n').trim();
}

/** Whether it is the cell that was exported for `original`. */
export function isUntouched(cell: string, original: unknown): boolean {
  const exported = cellFor(original);
  if (cell === exported) return true;
  const [given, wanted] = [tidied(cell).normalize(), exported.normalize()];
  // Pasting makes spaces no-break ones. To turn those into spaces is an edit.
  return given === wanted || given.replaceAll('\u00a0', ' ') === wanted;
}

/** Undefined if the cell is only another spelling of `original`. */
export function readCell(given: string, original: unknown, place: CellPlace): ChangedCell | undefined {
  const { column, spellings, isUnicode } = place;
  const whole = tidied(given);
  if (whole === '') return { reading: { value: null } };
  if (whole.startsWith(tooLongMark))
    return { reading: { misfit: 'stands for a long value. Leave it as it was exported, or replace all of it' } };
  const isExact = whole.startsWith("'") && whole !== original;
  const cell: Cell = { text: isExact ? whole.slice(1) : whole, isExact, original, column, spellings };

  const own = kindOf(original);
  const isOriginal = (reading: Reading): boolean => 'value' in reading && isDeepStrictEqual(reading.value, original);
  const isRespelled = own !== undefined && !isExact && isOriginal(readAs(own, cell));
  // To take the apostrophe off '12 in a column of numbers is the only way to make it one.
  if (isRespelled && (own !== 'text' || column.kinds.includes(own))) return undefined;
  const reading = readInColumn(cell);
  if (isOriginal(reading) || (isRespelled && 'misfit' in reading)) return undefined;

  if (hasLostCharacters(whole, cellFor(original), isUnicode)) {
    const fix = 'Save the sheet as CSV UTF-8, or correct --encoding';
    return { reading, doubt: { sign: 'text that lost characters in a save', fix } };
  }
  const sign = isExact ? undefined : isRespelled ? 'the original, without its apostrophe' : signOfRewrite(cell);
  const fix = 'Put an apostrophe before the value that you mean (in a spreadsheet, type two)';
  return { reading, doubt: sign === undefined ? undefined : { sign, fix } };
}

function readInColumn(cell: Cell): Reading {
  const readings = kindsToTry(cell).map((kind) => readAs(kind, cell));
  const reading = readings.find((one) => 'value' in one) ?? (readings[0] as Reading);
  const { type, name = 'input' } = cell.column;
  if ('misfit' in reading || !type) return reading;
  const check = fitCheck(type);
  // An earlier node may have put values of another type in the column.
  if (!check(reading.value) || check(cell.original)) return reading;
  return { misfit: `does not fit ${nameOfType(type)}. Correct it, or give ${name} another type with --columns` };
}

/** In a column of several kinds, text is the last resort, since any cell is text. */
function kindsToTry(cell: Cell): readonly Kind[] {
  const { kinds } = cell.column;
  const own = kindOf(cell.original);
  if (kinds.length === 0) return [own ?? guessKind(cell)];
  if (!kinds.includes('text')) return own && kinds.includes(own) ? [own, ...kinds] : kinds;
  const isText = own === 'text' ? kinds[0] === 'text' || cell.isExact : own === undefined && kinds[0] === 'text';
  if (isText || /^0\d+$/.test(cell.text)) return ['text'];
  return [...kinds.filter((kind) => kind !== 'text'), 'text'];
}
