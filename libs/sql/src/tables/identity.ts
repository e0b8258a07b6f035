import { digest } from '@spillway/protocol';
import { cell, namesIn, type Row } from './rows.ts';

/** What tells one id or category from another. 7, 7n and '7' are the same, since sources spell ids differently. */
export function identityOf(value: unknown): string {
  const isScalar = typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint';
  return isScalar ? String(value) : `\0${digest(value)}`;
}

/** The first of each set of rows that SQL holds equal. */
export function distinct(rows: readonly Row[]): Row[] {
  const seen = new Set<string>();
  const names = namesIn(rows);
  return rows.filter((row) => seen.size < seen.add(digest(names.map((name) => canonical(cell(row, name))))).size);
}

/** One spelling for 7 and 7n, for 0 and -0, and for an object whatever the order of its fields. */
function canonical(value: unknown): unknown {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (typeof value !== 'object' || value === null) return value === 0 ? 0 : (value ?? null);
  if (Array.isArray(value)) return value.map(canonical);
  if (Object.getPrototypeOf(value) !== Object.prototype) return value;
  return new Map(
    Object.keys(value)
      .sort()
      .map((name) => [name, canonical((value as Row)[name])]),
  );
}
