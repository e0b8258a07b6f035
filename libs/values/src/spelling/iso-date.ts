const dayMs = 86_400_000;
const padded = (length: number, digits: number): string[] =>
  Array.from({ length }, (_, n) => String(n).padStart(digits, '0'));
const two = padded(60, 2);
const three = padded(1000, 3);
const days = new Map<number, string>();

/** `toISOString`, which is slow enough to dominate a text writer, with each day's part computed once. */
export function isoDate(date: Date): string {
  const time = date.getTime();
  if (Number.isNaN(time)) return 'Invalid Date';
  const day = Math.floor(time / dayMs);
  let prefix = days.get(day);
  if (prefix === undefined) {
    if (days.size >= 20_000) days.clear();
    days.set(day, (prefix = date.toISOString().slice(0, -13)));
  }
  const ms = (time - day * dayMs) | 0;
  const s = (ms / 1000) | 0;
  return `${prefix}${two[(s / 3600) | 0]}:${two[((s / 60) | 0) % 60]}:${two[s % 60]}.${three[ms % 1000]}Z`;
}

const isoShape = /^\d{4}-\d\d-(\d\d)(?:([T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|UTC|[-+]\d\d(?::?\d\d)?)?)?$/;

/** In UTC unless it states an offset. Undefined for text that is not ISO 8601. */
export function readIso(text: string): Date | undefined {
  const [whole, day, time, zone] = isoShape.exec(text) ?? [];
  if (!whole) return undefined;
  const offset = zone === undefined || zone === 'UTC' ? 'Z' : zone.length === 3 ? `${zone}:00` : zone;
  const date = new Date(zone === 'Z' || !time ? text : `${text.slice(0, 10)}${time}${offset}`);
  // Date rolls 30 February over into March.
  const exists = Number(day) <= 28 || new Date(text.slice(0, 10)).getUTCDate() === Number(day);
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
