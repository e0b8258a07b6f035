import prettyMs from 'pretty-ms';

const numbers = new Intl.NumberFormat('en', { maximumFractionDigits: 2 });
const moments = new Intl.DateTimeFormat('en-GB', { dateStyle: 'medium', timeStyle: 'medium' });
const clock = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });

export function number(value: number): string {
  return numbers.format(value);
}

export function counted(count: number, noun: string): string {
  return `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function duration(ms: number): string {
  return prettyMs(Math.max(0, ms), { unitCount: 2, millisecondsDecimalDigits: ms > 0 && ms < 1 ? 1 : 0 });
}

/** In the browser's time zone, with the date unless it is today. */
export function moment(at: number): string {
  return (new Date(at).toDateString() === new Date().toDateString() ? clock : moments).format(at);
}

export function json(value: unknown): string {
  return value === undefined ? '' : JSON.stringify(value, null, 2);
}

export function sum<T>(items: readonly T[], amountOf: (item: T) => number): number {
  return items.reduce((total, item) => total + amountOf(item), 0);
}
