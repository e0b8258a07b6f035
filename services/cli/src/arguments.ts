import { parseLetterId, parseRunId } from '@spillway/history';
import { readIso } from '@spillway/values';
import { InvalidArgumentError } from 'commander';
import type { Fault, Params } from 'spillway';

export function positiveInteger(text: string): number {
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number, 1 or more.');
}

export function wholeNumber(text: string): number {
  if (/^(0|[1-9]\d{0,14})$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number, 0 or more.');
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

/** A tab is hard to type in a shell. */
export function delimiter(text: string): string {
  return text === '\\t' ? '\t' : notEmpty(text);
}

export function runId(text: string): string {
  const letter = parseLetterId(text);
  if (letter) throw new InvalidArgumentError(`That is a dead letter. Its run is ${letter.runId}.`);
  return notEmpty(text);
}

export function letterId(text: string): string {
  if (parseLetterId(text)) return text;
  if (parseRunId(text)) throw new InvalidArgumentError(`That is a run. Its letters are chosen with: --run ${text}`);
  throw new InvalidArgumentError(
    'Give the id of a letter, from dlq list. If this is a module, put --module before it.',
  );
}

export function letterIds(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, letterId(text)];
}

/** The value stays text, so that `00501` survives; whatever reads a param converts it. */
export function param(text: string, earlier: Params = {}): Params {
  const equals = text.indexOf('=');
  if (equals < 1) throw new InvalidArgumentError('Write it as name=value.');
  return { ...earlier, [text.slice(0, equals)]: text.slice(equals + 1) };
}

/** The last colon counts, since a node's name may have some. */
export function slowness(text: string, earlier: readonly Fault[] = []): Fault[] {
  const [, path, ms] = /^(.+):(\d{1,12})$/s.exec(text) ?? [];
  if (path === undefined) throw new InvalidArgumentError('Write it as path:milliseconds, such as rank:500.');
  return [...earlier, { path, slowMs: Number(ms) }];
}

const unitMs: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Epoch milliseconds, from an ISO 8601 date, or a span such as `15m` to one side of now. NaN if it is neither. */
function timeIn(text: string, side: 1 | -1): number {
  const date = readIso(text, 'local');
  if (date) return date.getTime();
  const [, amount, unit = ''] = /^(\d{1,9})([smhd])$/.exec(text) ?? [];
  return Date.now() + side * Number(amount) * (unitMs[unit] ?? NaN);
}

export function moment(text: string): number {
  const time = timeIn(text, -1);
  if (Number.isNaN(time)) throw new InvalidArgumentError('Give an age (30s, 15m, 2h, 7d) or a date (2025-01-31).');
  return Math.max(0, time);
}

export function laterMoment(text: string): number {
  const time = timeIn(text, 1);
  if (!Number.isNaN(time)) return time;
  throw new InvalidArgumentError('Give a wait (30s, 15m, 2h, 7d) or a date and time (2030-01-31T09:00Z).');
}
