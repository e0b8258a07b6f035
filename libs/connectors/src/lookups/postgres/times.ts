import { fineFractionOf, fineIsoDate, isoDate, readIso } from '@spillway/values';
import { badValue } from './failure.ts';

const spelling =
  /^(\d+)-(\d\d)-(\d\d)(?: (\d\d):(\d\d):(\d\d)(?:\.(\d+))?(?:([-+])(\d\d)(?::(\d\d))?(?::(\d\d))?)?)?( BC)?$/;
const dayMs = 86_400_000;
/** The calendar repeats every 400 years. */
const cycleMs = 146_097 * dayMs;

/** A date or a timestamp as Postgres spells it, in UTC unless it has an offset. One that no `Date` holds, such as `infinity`, stays text. */
export function readDate(text: string): Date | string {
  const parts = spelling.exec(text);
  if (!parts) return text;
  const at = (place: number): number => Number(parts[place] ?? 0);
  const year = parts[12] ? 1 - at(1) : at(1);
  const ms = parts[7] ? Number(parts[7].slice(0, 3).padEnd(3, '0')) : 0;
  // Date.UTC takes the years 0 to 99 for 1900 to 1999.
  const cycles = year < 100 ? 20 : 0;
  const local = Date.UTC(year + 400 * cycles, at(2) - 1, at(3), at(4), at(5), at(6), ms) - cycles * cycleMs;
  const offsetMs = (at(9) * 3600 + at(10) * 60 + at(11)) * (parts[8] === '-' ? -1000 : 1000);
  const date = new Date(local - offsetMs);
  return Number.isNaN(date.getTime()) ? text : date;
}

/** The same as ISO 8601 in UTC, with all its digits. */
export function readTimeAsText(text: string): string {
  const date = readDate(text);
  return typeof date === 'string' ? date : withDigitsOf(text, date);
}

function withDigitsOf(text: string, date: Date): string {
  const fraction = fineFractionOf(text);
  return fraction ? fineIsoDate(date, fraction) : isoDate(date);
}

/** Postgres would take text with no offset in the session's time zone, and ignore an offset for a column that has no zone. */
export function writeTime(value: Date | string): string {
  if (typeof value !== 'string') {
    if (Number.isNaN(value.getTime())) throw badValue('is an invalid Date. Give a valid one, or null.');
    return withEra(isoDate(value));
  }
  const date = readIso(value);
  return withEra(date ? withDigitsOf(value, date) : value);
}

/** Postgres has no year 0, and takes no sign before a year. */
function withEra(iso: string): string {
  const [, digits, rest = ''] = /^([-+]\d{6}|0000)(-.*Z)$/.exec(iso) ?? [];
  if (!digits) return iso;
  const year = Number(digits);
  return year > 0 ? `${year}${rest}` : `${String(1 - year).padStart(4, '0')}${rest} BC`;
}

/** Postgres would drop the time, and so move a local midnight to the day before. */
export function writeDay(value: Date | string): string {
  const date = typeof value === 'string' ? readIso(value) : value;
  const text = writeTime(value);
  if (!date || date.getTime() % dayMs === 0) return text;
  throw badValue(`is ${text}, but the column holds dates. Give a Date at midnight UTC, or text like 2024-03-01.`);
}
