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
