import { fineFractionOf, fineIsoDate, isRounded, namedTypes, type DataType } from '@spillway/values';
import type { ColumnType } from '../columns/columns.ts';
import type { Spelling } from '../columns/spellings.ts';
import type { ReadOptions } from '../options.ts';

export interface ColumnReader {
  readonly type: DataType;
  readonly isFine?: boolean;
  /** Gives a cell as `vectorOf` takes it. Absent if the cell's text is stored as it is. */
  readonly read?: (text: string) => unknown;
}

/** Sees the cells of one spelling, then picks a type that holds them all. */
export interface Range {
  readonly add: (text: string, value: unknown) => void;
  readonly conclude: () => ColumnReader;
}

export const asText: ColumnReader = { type: namedTypes.text };

export function rangeOf(type: ColumnType, spelling: Spelling, isDeclared: boolean, options: ReadOptions): Range {
  const declared = isDeclared ? type : undefined;
  if (type === 'integer' || type === 'number') return numberRange(spelling, declared);
  if (type === 'date' || type === 'timestamp') return timeRange(spelling, declared, options);
  return { add() {}, conclude: () => ({ type: namedTypes[type], read: type === 'json' ? undefined : spelling.read }) };
}

const numeralParts = /^([-+]?)0*(\d*)\.?(\d*)(?:e(.+))?$/i;
const mostDecimalDigits = 38;

function numberRange({ read, numeral }: Spelling, declared: ColumnType | undefined): Range {
  let [isWhole, fitsInt64, hasBigInt, hasRounded] = [true, true, false, false];
  let [wholeDigits, scale] = [0, 0];
  const codes = codeTest();
  return {
    add(text, value) {
      const digits = numeral?.(text) as string;
      const [finite, , whole = '', fraction = '', exponent = 0] = numeralParts.exec(digits) ?? [];
      wholeDigits = Math.max(wholeDigits, finite ? whole.length + Number(exponent) : Infinity);
      if (declared !== 'integer') scale = Math.max(scale, fraction.length - Number(exponent));
      isWhole &&= declared === 'integer' || !/[.a-z]/i.test(digits);
      fitsInt64 &&= typeof value === 'bigint' ? BigInt.asIntN(64, value) === value : Number.isSafeInteger(value);
      hasBigInt ||= typeof value === 'bigint';
      // A double holds any 15 digits.
      const isShort = digits.length <= 15 && exponent === 0;
      hasRounded ||= !declared && !isShort && isRounded(digits, value) && !isNumPyDouble(digits);
      codes.add(text);
    },
    conclude() {
      if (!declared && codes.conclude()) return asText;
      if (isWhole && fitsInt64 && (declared !== 'number' || hasBigInt)) return { type: namedTypes.integer, read };
      if (!hasBigInt && !hasRounded && declared !== 'integer') return { type: namedTypes.number, read };
      if (wholeDigits + scale > mostDecimalDigits) return hasRounded ? asText : { type: namedTypes.json, read };
      return {
        type: { kind: 'decimal', precision: mostDecimalDigits, scale },
        read(text) {
          const [, sign, whole, fraction = '', exponent = 0] = numeralParts.exec(numeral?.(text) ?? 'NaN') ?? [];
          return sign === undefined ? undefined : `${sign}0${whole}${fraction}e${Number(exponent) - fraction.length}`;
        },
      };
    },
  };
}

/** NumPy prints a double with 19 digits. */
function isNumPyDouble(numeral: string): boolean {
  return Number(numeral).toExponential(18) === numeral.replace(/(?<=e[-+])0/, '');
}

/** Tells `12E3` among codes from `1e3` among numbers: no program writes the first for 12,000, and codes have one length. */
function codeTest(): { add: (text: string) => void; conclude: () => boolean } {
  const forms = new Set<'digits' | 'long' | 'capital' | 'other'>();
  const lengths = new Set<number>();
  return {
    add(text) {
      if (forms.has('other')) return;
      const [, start, letter] = /^(\d+)(?:(e)\d+)?$/i.exec(text) ?? [];
      if (!start) forms.add('other');
      else if (!letter) forms.add('digits');
      else if (start.length > 1) forms.add('long');
      else if (letter === 'E') forms.add('capital');
      lengths.add(text.length);
    },
    conclude: () =>
      !forms.has('other') && (forms.has('long') || (forms.has('capital') && forms.has('digits') && lengths.size === 1)),
  };
}

const offset = /(:\d\d([.,]\d+)?|T\d+) ?(Z|UTC|[-+]\d\d(:?\d\d)?)$/i;

function timeRange({ read }: Spelling, declared: ColumnType | undefined, { dateFormat = '' }: ReadOptions): Range {
  let hasTime = declared === 'timestamp' || /h/i.test(dateFormat.replace(/'.*?'/g, ''));
  let isInstant = /z/i.test(dateFormat);
  let fitsNanos = true;
  /** The most digits after the seconds, among the times that a Date would cut. */
  let fineDigits = 0;
  return {
    add(text, value) {
      const ms = (value as Date).getTime();
      hasTime ||= ms % 86_400_000 !== 0 || /\d[:T]\d/i.test(text);
      isInstant ||= offset.test(text);
      fitsNanos &&= Math.abs(ms) < 9.2e12;
      fineDigits = Math.max(fineDigits, fineFractionOf(text)?.length ?? 0);
    },
    conclude() {
      if (!hasTime) return { type: namedTypes.date, read };
      const width = declared || fineDigits <= 6 ? 6 : Math.ceil(fineDigits / 3) * 3;
      const type = { kind: 'timestamp', unit: width === 6 ? 'micros' : 'nanos', isInstant } as const;
      if (fineDigits === 0) return { type, read };
      const isHeld = width === 6 || (width === 9 && fitsNanos);
      return {
        type: isHeld ? type : namedTypes.text,
        isFine: isHeld && !declared,
        read(text) {
          const date = read(text) as Date | undefined;
          const fraction = fineFractionOf(text) ?? String(date?.getUTCMilliseconds()).padStart(3, '0');
          return date && fineIsoDate(date, fraction.padEnd(width, '0').slice(0, width));
        },
      };
    },
  };
}
