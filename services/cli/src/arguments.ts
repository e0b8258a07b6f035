import { InvalidArgumentError } from 'commander';
import type { Params } from 'spillway';

export function positiveInteger(text: string): number {
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number, 1 or more.');
}

export function port(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('Give a port from 0 to 65535.');
}

export function notEmpty(text: string): string {
  if (text !== '') return text;
  throw new InvalidArgumentError('It cannot be empty.');
}

export function repeated(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, notEmpty(text)];
}

/** The value stays text, so that `00501` survives; whatever reads a param converts it. */
export function param(text: string, earlier: Params = {}): Params {
  const equals = text.indexOf('=');
  if (equals < 1) throw new InvalidArgumentError('Write it as name=value.');
  return { ...earlier, [text.slice(0, equals)]: text.slice(equals + 1) };
}

const unitMs: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Epoch milliseconds, from an age such as `15m` or an ISO 8601 date. */
export function moment(text: string): number {
  const [, amount, unit = ''] = /^(\d{1,9})([smhd])$/.exec(text) ?? [];
  const time = /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) : Date.now() - Number(amount) * (unitMs[unit] ?? NaN);
  if (Number.isNaN(time)) throw new InvalidArgumentError('Give an age (30s, 15m, 2h, 7d) or a date (2025-01-31).');
  return Math.max(0, time);
}
