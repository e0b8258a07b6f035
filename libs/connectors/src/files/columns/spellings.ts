import { DateTime } from 'luxon';
import type { ColumnType } from './columns.ts';
import { isRounded, numberFrom, parseJson, readIso } from '@spillway/values';
import type { ReadOptions } from '../options.ts';

/** One way in which values are written as text. */
export interface Spelling {
  /** The setting that picks it, for messages. */
  readonly setting: string;
  /** Undefined for text that is not spelled this way. */
  readonly read: (text: string) => unknown;
  /** For numbers: the same with all its digits, as JavaScript would spell it. */
  readonly numeral?: (text: string) => string | undefined;
}

const plainNumber = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const notFinite = new Map<string, string>([
  ...['NaN', 'nan'].map((text) => [text, 'NaN'] as const),
  ...['Infinity', 'Inf', 'inf'].flatMap((text) => [[text, 'Infinity'] as const, [`-${text}`, '-Infinity'] as const]),
]);

const inAnyCase = (words: string): string => words.replace(/[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);

/** Matches the start of every number, date and boolean that is read with no `dateFormat`. `end` matches where the text ends. */
export function mayBeTyped(end: string): string {
  return [
    `[-+−]?[\\d.,'’\u00a0\u202f ]+(?:[eE][-+]?\\d+)?${end}`,
    '\\d{1,4}[-/.]\\d\\d?[-/.]\\d',
    '(?:\\d\\d?[ -][a-zA-Z]{3,9}[ -]|[a-zA-Z]{3,9} \\d\\d?,? )\\d{4}',
    `(?:${inAnyCase('true|false|nan|-?inf(?:inity)?')})${end}`,
  ].join('|');
}

function numberSpelling(decimal: '.' | ','): Spelling {
  // An ordinary space is no group mark: "555 123 456" is more often a telephone number.
  const group = `[${decimal === '.' ? ',' : '.'}'’\u00a0\u202f]`;
  const whole = `(\\d+|[1-9]\\d{0,2}(${group}\\d{3})+|[1-9]\\d{0,2}( \\d{3})+(?=[${decimal}]))`;
  const shape = new RegExp(`^[-+−]?${whole}([${decimal}]\\d+)?(e[-+]?\\d+)?$`, 'i');
  const groups = new RegExp(`${group}| `, 'g');
  const numeral = (text: string): string | undefined => {
    if (decimal === '.' && plainNumber.test(text)) return text;
    return shape.test(text) ? text.replace(groups, '').replace(',', '.').replace('−', '-') : notFinite.get(text);
  };
  return {
    setting: `decimal "${decimal}"`,
    numeral,
    read(text) {
      const digits = numeral(text);
      return digits && numberFrom(digits);
    },
  };
}

const booleanSpelling: Spelling = {
  setting: 'true or false',
  read: (text) => (/^(true|false)$/i.test(text) ? text.length === 4 : undefined),
};

const isoSpelling: Spelling = { setting: 'ISO 8601', read: readIso };

const times = ['', ' H:mm:ss', ' H:mm', ' H:mm:ss.u', ' h:mm a', ' h:mm:ss a'];

function dateSpelling(format: string, shape = /./): Spelling {
  const settings = { zone: 'utc', locale: 'en-US' };
  // Luxon is slow, and dates repeat.
  const known = new Map<string, number>();
  let parsers: ReturnType<typeof DateTime.buildFormatParser>[] | undefined;
  return {
    setting: `dateFormat "${format}"`,
    read(text) {
      if (!shape.test(text)) return undefined;
      if (!known.has(text)) {
        parsers ??= (/[Hh]/.test(format) ? [''] : times).map((time) =>
          DateTime.buildFormatParser(format + time, settings),
        );
        let ms = NaN;
        for (const parser of parsers)
          if (Number.isNaN(ms)) ms = DateTime.fromFormatParser(text, parser, settings).toMillis();
        if (known.size === 10_000) known.clear();
        // A copy, since a slice keeps the whole of its text in memory.
        known.set(structuredClone(text), ms);
      }
      const date = new Date(known.get(text) as number);
      return Number.isNaN(date.getTime()) ? undefined : date;
    },
  };
}

/** One spelling, as most dates fit both; Luxon, which is far slower, sees only those like `2024-1-5`. */
const yearFirst = either(isoSpelling, dateSpelling('yyyy-M-d', /^\d{4}-\d\d?-\d/));

const commonDates = [
  yearFirst,
  ...['/', '.'].map((mark) => dateSpelling(`yyyy${mark}M${mark}d`, new RegExp(`^\\d{4}[${mark}]\\d\\d?[${mark}]\\d`))),
  ...['/', '.', '-'].flatMap((mark) =>
    (mark === '.' ? ['d.M'] : [`d${mark}M`, `M${mark}d`]).map((start) =>
      dateSpelling(`${start}${mark}yyyy`, new RegExp(`^\\d\\d?[${mark}]\\d\\d?[${mark}]\\d{4}`)),
    ),
  ),
  ...['d MMM yyyy', 'd MMMM yyyy', 'd-MMM-yyyy'].map((format) =>
    dateSpelling(format, /^\d\d?[ -][a-z]{3,9}[ -]\d{4}/i),
  ),
  ...['MMM d yyyy', 'MMM d, yyyy', 'MMMM d yyyy', 'MMMM d, yyyy'].map((format) =>
    dateSpelling(format, /^[a-z]{3,9} \d\d?,? \d{4}/i),
  ),
];

const jsonSpelling: Spelling = {
  setting: 'JSON',
  read(text) {
    try {
      return parseJson(text);
    } catch {
      return undefined;
    }
  },
};

/** A declared `number` is the nearest one, unless that is infinite or 0. A declared `integer` is exact. */
function declaredAs(type: 'integer' | 'number', spelling: Spelling): Spelling {
  return {
    ...spelling,
    read(text) {
      const value = spelling.read(text);
      if (typeof value !== 'number') return value;
      const mayBeRounded = type === 'number' && value !== 0 && Number.isFinite(value);
      if (!mayBeRounded && isRounded(spelling.numeral?.(text) as string, value)) return undefined;
      return type === 'number' || Number.isInteger(value) ? value : undefined;
    },
  };
}

/** The spellings that a type may have, the most usual first. */
export function spellingsOf(
  type: Exclude<ColumnType, 'text'>,
  { decimal, dateFormat }: ReadOptions,
  isDeclared = true,
): Spelling[] {
  if (type === 'boolean') return [booleanSpelling];
  if (type === 'json') return [jsonSpelling];
  if (type === 'date' || type === 'timestamp') {
    return dateFormat ? [either(dateSpelling(dateFormat), isoSpelling)] : commonDates;
  }
  const numbers = (decimal ? [decimal] : (['.', ','] as const)).map(numberSpelling);
  return isDeclared ? numbers.map((spelling) => declaredAs(type, spelling)) : numbers;
}

function either({ setting, read }: Spelling, other: Spelling): Spelling {
  return { setting, read: (text) => read(text) ?? other.read(text) };
}

/** What a value of each type is called, and what to do about one that is not. */
export const expectations: Record<ColumnType, { readonly noun: string; readonly setting?: string }> = {
  text: { noun: 'text' },
  integer: { noun: 'an integer' },
  number: { noun: 'a number' },
  boolean: { noun: 'true or false' },
  date: { noun: 'a date', setting: 'set dateFormat (such as d/M/yyyy)' },
  timestamp: { noun: 'a timestamp', setting: 'set dateFormat (such as d/M/yyyy H:mm)' },
  json: { noun: 'JSON' },
};
