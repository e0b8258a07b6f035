import { identityOf } from '../tables/identity.ts';
import { cell, columnIn } from '../tables/rows.ts';
import { checkCount } from './arguments.ts';

/**
 * Picks up to `limit` rows, the earliest first, so that any `window` rows in a row hold a value of `column` at most
 * `maxPerValue` times. Where no row fits, the earliest is taken. An array counts as each of its values, and null as none.
 */
export function windowDiversify<R extends object>(
  rows: readonly R[],
  column: string,
  window: number,
  maxPerValue: number,
  limit: number,
): R[] {
  checkCount('window_diversify', 'the window', window, 1);
  checkCount('window_diversify', 'the most for each value', maxPerValue, 1);
  checkCount('window_diversify', 'the limit', limit, 0);
  const name = columnIn(rows, column, 'window_diversify: the table');
  const waiting = rows.map((row) => {
    const values = [cell(row, name)].flat().filter((value) => value !== null);
    return { row, values: [...new Set(values.map(identityOf))] };
  });
  const picked: typeof waiting = [];
  const inWindow = new Map<string, number>();
  const count = (values: readonly string[], change: number): void => {
    for (const value of values) inWindow.set(value, (inWindow.get(value) ?? 0) + change);
  };
  while (picked.length < limit && waiting.length > 0) {
    count(picked[picked.length - window]?.values ?? [], -1);
    const fitting = waiting.findIndex(({ values }) =>
      values.every((value) => (inWindow.get(value) ?? 0) < maxPerValue),
    );
    picked.push(...waiting.splice(Math.max(fitting, 0), 1));
    count(picked.at(-1)?.values ?? [], 1);
  }
  return picked.map(({ row }) => row);
}
