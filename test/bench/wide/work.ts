// Cheap on purpose: what is timed is the runtime around them.
import type { Row } from './data.ts';

export const doubled = (row: Row): Row => ({ ...row, amount: row.amount * 2 });
export const allDoubled = (rows: Row[]) => rows.map(doubled);
export const isOdd = ({ id }: Row) => id % 2 === 1;
export const noneOrTwo = (row: Row) => (isOdd(row) ? [row, doubled(row)] : []);
export const addAmount = (total: number, row: Row) => total + row.amount;
export const lookUp = (key: string) => ({ label: key.toUpperCase() });
export const nearest = (vector: number[], k: number) => vector.slice(0, k).map((distance) => ({ distance }));

/** One row in a hundred, and one of the first ten. */
export const isBad = ({ id }: Row) => id % 100 === 3;

export const partitionSize = 100;
export const neighbours = 2;
export const rounds = 3;
