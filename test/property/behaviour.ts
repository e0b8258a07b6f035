/** What the handlers of a generated graph compute, and when they fail. The runtime and the reference share only this. */
import type { Fault, NodeSpec, Row } from './graph-spec.ts';

/** Faults are mended in stages, from 0. At this one, none is left. */
export const allMended = 3;

export function numberOf(row: Row): number {
  return row?.k ?? 0;
}

export function hits(fault: Fault | undefined, numbers: readonly number[], attempt: number, stage: number): boolean {
  if (!fault || (fault.isFlaky && attempt > 1)) return false;
  return numbers.some((n) => n % fault.every === 0 && stage <= Math.floor(n / fault.every) % allMended);
}

/** A handler's own input, and the length of the one that goes whole. A sink's count is taken as one row. */
export function unpack<T>(given: unknown): [T, number] {
  const { rows, other, written } = (given ?? {}) as { rows?: T; other?: unknown[] | null; written?: number };
  if (written !== undefined) return [[{ k: written }] as T, 0];
  return rows === undefined ? [given as T, 0] : [rows, other?.length ?? 0];
}

/** The one number by which a fault hits or misses a call on a whole table. */
export function sumOf(rows: readonly Row[] | null): number {
  return (rows ?? []).reduce((total, row) => total + numberOf(row), 0);
}

export function mapped(row: Row, shift: number): Row {
  return { ...row, k: (numberOf(row) * 3 + 1 + shift) % 1009 };
}

/** The rows that a row-wise node gives for one row. */
export function rowsFor({ kind }: NodeSpec, row: Row, shift: number): Row[] {
  if (kind === 'filter') return (numberOf(row) + shift) % 5 === 1 ? [] : [row];
  const count = kind === 'flatMap' ? (numberOf(row) + 1) % 3 : 1;
  return Array.from({ length: count }, (_, at) => mapped(row, shift + at));
}

export function stepped({ does }: NodeSpec, given: Row[] | null, shift: number): unknown {
  const rows = given ?? [];
  switch (does) {
    case 'flag':
      return rows.length % 2 === 0;
    case 'few':
      return rows.filter((row) => numberOf(row) % 5 === 4);
    case 'mend':
      return rows;
    case 'count':
      return rows.length > 0 ? [{ k: rows.length }] : [];
    case 'tally':
      return [{ k: rows.reduce((total, loss) => total + Number(loss?.count), 0) }];
    default:
      return rows
        .slice(-8)
        .map((row) => mapped(row, shift))
        .reverse();
  }
}

export function added(total: Row[], row: Row): Row[] {
  return [{ k: sumOf(total) + numberOf(row) }];
}

export function merged(branches: readonly Row[][]): Row[] {
  return branches.toReversed().flat();
}

export function matchesOf({ many }: NodeSpec, key: number): number[] {
  return [key + 1, key + 2].slice(0, many ? key % 3 : 1);
}
