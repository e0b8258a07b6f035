// Turns the text of a cell into a value of a given kind.
import { exactValueOf, isFinerThanMs, isoDate, isRow, readIso } from '@spillway/values';
import { parseJson, withEdits } from 'spillway/connectors';
import { falseWords, needsQuotes, trueWords, unquoted } from './cell-text.ts';
import type { FileSpellings } from './file-spellings.ts';
import type { Kind, NodeColumn } from './node-columns.ts';

/** A cell that differs from the one that was exported. */
export interface Cell {
  /** Without the apostrophe, if it has one. */
  readonly text: string;
  /** Whether it has one, and so was saved as it was typed. */
  readonly isExact: boolean;
  readonly original: unknown;
  readonly column: NodeColumn;
  readonly spellings: FileSpellings;
}

/** A misfit is the rest of a sentence that starts with the cell, and its fix. */
export type Reading = { readonly value: unknown } | { readonly misfit: string };

export function readAs(kind: Kind, cell: Cell): Reading {
  return readers[kind](cell);
}

/** For a column of which nothing is known. */
export function guessKind({ text, isExact, spellings }: Cell): Kind {
  if (isExact || /^(0\d|\+)/.test(text)) return 'text';
  if (/^(true|false)$/i.test(text)) return 'boolean';
  if (spellings.numerals(text).length > 0) return 'number';
  return /^[[{]/.test(text) ? 'json' : readIso(text) ? 'date' : 'text';
}

const readers: Readonly<Record<Kind, (cell: Cell) => Reading>> = {
  text: readText,
  number: readNumber,
  bigint(cell) {
    const reading = readNumber(cell);
    if ('misfit' in reading || typeof reading.value === 'bigint') return reading;
    if (Number.isSafeInteger(reading.value)) return { value: BigInt(reading.value as number) };
    return { misfit: 'is not an integer with all its digits. Type one, such as 12' };
  },
  boolean({ text }) {
    if (trueWords.test(text) || falseWords.test(text)) return { value: trueWords.test(text) };
    return { misfit: 'is not a boolean. Type true or false' };
  },
  date: readDate,
  json: readJson,
};

function readText({ text, isExact, original }: Cell): Reading {
  const inner = isExact ? undefined : unquoted(text);
  const wasQuoted = typeof original === 'string' && needsQuotes(original);
  if (inner !== undefined && (wasQuoted || needsQuotes(inner))) return { value: inner };
  if (!isExact && wasQuoted && text.startsWith('"'))
    return { misfit: String.raw`is not text in JSON's quotes. Close them, and write a quote inside as \"` };
  return { value: text };
}

/** After an apostrophe, a number is spelled as it was exported, wherever the sheet was saved. */
export function numeralsOf({ text, isExact, spellings }: Cell): string[] {
  return isExact && /^-?\d+\.\d+$/.test(text) ? [text] : spellings.numerals(text);
}

function readNumber(cell: Cell): Reading {
  const { original, column } = cell;
  const [numeral, other] = numeralsOf(cell);
  if (numeral === undefined) return { misfit: 'is not a number. Type one, such as 12.5' };
  const value = exactValueOf(numeral);
  if (isSameNumber(value, original)) return { value: original };
  if (other !== undefined) return { misfit: `could be ${numeral} or ${other}. Add --decimal . or --decimal ,` };
  if (column.type?.kind === 'float32') return { value: Math.fround(Number(value)) };
  if (typeof value === 'string' && column.type?.kind !== 'decimal')
    return { misfit: 'has more digits than a number holds. Round it' };
  return { value };
}

function isSameNumber(value: unknown, original: unknown): boolean {
  const areNumbers = [value, original].every((one) => typeof one === 'number' || typeof one === 'bigint');
  return areNumbers && value == original;
}

function readDate({ text, spellings }: Cell): Reading {
  const [date, other] = spellings.dates(text);
  if (!date) return { misfit: 'is not a date. Type it like 2024-01-31T10:00:00Z, or add --date-format' };
  if (other) {
    const days = [date, other].map((one) => isoDate(one).slice(0, 10)).join(' or ');
    return { misfit: `could be ${days}. Add --date-format d/M/yyyy or M/d/yyyy, with the marks that the cell has` };
  }
  return isFinerThanMs(text) ? { misfit: 'is finer than the milliseconds of a Date. Round it' } : { value: date };
}

function readJson({ text, original, column }: Cell): Reading {
  let edited: unknown;
  try {
    edited = parseJson(text);
  } catch (error) {
    return { misfit: `is not JSON (${(error as Error).message}). Correct it` };
  }
  // A value of the wrong kind may be why its letter failed.
  const models = [original, column.example].filter((model) => typeof model === 'object' && model !== null);
  let misfit: string | undefined;
  for (const model of models) {
    const value = withEdits(model, edited);
    const lost = lostType(value, model, '');
    if (!lost) return { value };
    misfit ??= lost;
  }
  return misfit ? { misfit: `${misfit}. Correct it` } : { value: edited };
}

function typeOf(value: unknown): string {
  return isRow(value) ? 'Object' : (value as object).constructor.name;
}

/** Inside a value, JSON may give a part any of its own types. It cannot spell the others, such as Date, so those must stay. */
function lostType(value: unknown, model: unknown, path: string): string | undefined {
  if (value === null || value === undefined || model === null || model === undefined) return undefined;
  const type = typeOf(model);
  if (typeOf(value) !== type) {
    if (path === '') return `is not of the type ${type}`;
    return /^(Object|Array|String|Number|Boolean)$/.test(type) ? undefined : `has no ${type} at ${path}`;
  }
  if (type !== 'Object' && type !== 'Array') return undefined;
  for (const [key, part] of Object.entries(value)) {
    const own = Object.hasOwn(model, key) ? (model as Record<string, unknown>)[key] : undefined;
    const lost = lostType(part, own, type === 'Array' ? `${path}[${key}]` : `${path}.${key}`);
    if (lost) return lost;
  }
  return undefined;
}
