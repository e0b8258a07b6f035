import { digest } from '@spillway/values';
import type { Columns } from './columns.ts';
import { cell, namesIn, type Row } from './rows.ts';

/** What tells one id or category from another. 7, 7n and '7' are the same, since sources spell ids differently. */
export function identityOf(value: unknown): string {
  const isScalar = typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint';
  return isScalar ? String(value) : `\0${digest(value)}`;
}

/** The first of each set of rows that SQL holds equal. */
export function distinct(rows: readonly Row[], columns: Columns): Row[] {
  const seen = new Set<string>();
  const keys = namesIn(rows).map((name) => keyIn(rows, name, columns?.find((each) => each.name === name)?.type));
  return rows.filter((row) => seen.size < seen.add(digest(keys.map((keyOf) => keyOf(row)))).size);
}

/** What a column's values are compared by. */
function keyIn(rows: readonly Row[], name: string, type: string | undefined): (row: Row) => unknown {
  // An integer this large is otherwise a BigInt.
  const isHuge = (value: unknown): boolean => typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  const isDouble = type === 'DOUBLE' || rows.some((row) => isHuge(cell(row, name)));
  return (row) => {
    const value = cell(row, name);
    if (type === 'INTERVAL' && value !== null) return microsIn(value as Interval);
    return canonical(isDouble && typeof value === 'bigint' ? Number(value) : value);
  };
}

type Interval = Readonly<Record<'months' | 'days' | 'micros', number | bigint>>;

/** DuckDB compares a month as 30 days, and a day as 24 hours. */
function microsIn({ months, days, micros }: Interval): bigint {
  return (BigInt(months) * 30n + BigInt(days)) * 86_400_000_000n + BigInt(micros);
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
