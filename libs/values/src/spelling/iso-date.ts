const dayMs = 86_400_000;
const padded = (length: number, digits: number): string[] =>
  Array.from({ length }, (_, n) => String(n).padStart(digits, '0'));
const two = padded(60, 2);
const three = padded(1000, 3);
const days = new Map<number, string>();

/** `toISOString`, which is slow enough to dominate a text writer, with each day's part computed once. */
export function isoDate(date: Date): string {
  const time = date.getTime();
  return Number.isNaN(time) ? 'Invalid Date' : isoTime(time, true);
}

/** The same for milliseconds that a `Date` can hold, with or without the `Z`. */
export function isoTime(time: number, hasZone: boolean): string {
  const day = Math.floor(time / dayMs);
  let prefix = days.get(day);
  if (prefix === undefined) {
    if (days.size >= 20_000) days.clear();
    days.set(day, (prefix = new Date(time).toISOString().slice(0, -13)));
  }
  const ms = (time - day * dayMs) | 0;
  const s = (ms / 1000) | 0;
  return `${prefix}${two[(s / 3600) | 0]}:${two[((s / 60) | 0) % 60]}:${two[s % 60]}.${three[ms % 1000]}${hasZone ? 'Z' : ''}`;
}

const isoShape =
  /^(\d{4}-\d\d-\d\d)(?:(?:[T ](\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?)|T((?:\d\d){1,3})) ?(Z|UTC|[-+]\d\d(?::?\d\d)?)?)?$/i;

/** Undefined for text that is not an ISO 8601 date, with or without a time. `zone` counts only if it states no offset. */
export function readIso(text: string, zone: 'utc' | 'local' = 'utc'): Date | undefined {
  const [, day, extended, basic = '', stated = zone === 'utc' ? 'Z' : ''] = isoShape.exec(text) ?? [];
  if (!day) return undefined;
  const clock = extended?.replace(',', '.') ?? basic.padEnd(6, '0').replace(/(..)(..)/, '$1:$2:');
  const offset = /^[uz]/i.test(stated) ? 'Z' : stated.length === 3 ? `${stated}:00` : stated;
  const date = new Date(`${day}T${clock}${offset}`);
  // Date rolls 30 February over into March.
  const dayOfMonth = Number(day.slice(8));
  const exists = dayOfMonth <= 28 || new Date(day).getUTCDate() === dayOfMonth;
  return exists && !Number.isNaN(date.getTime()) ? date : undefined;
}

/** Seconds with digits that a `Date` would drop. */
export const fineTime = /:\d\d[.,](\d{3,}[1-9])/;

/** The digits after the seconds of such a time, up to the last that is not 0. */
export function fineFractionOf(time: string): string | undefined {
  return fineTime.exec(time)?.[1];
}

export function isFinerThanMs(time: string): boolean {
  return fineTime.test(time);
}

/** ISO 8601, with `fraction` in place of the milliseconds. */
export function fineIsoDate(date: Date, fraction: string): string {
  return `${isoDate(date).slice(0, -4)}${fraction}Z`;
}
