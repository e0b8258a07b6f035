// DuckDB makes the inputs, and judges the outputs.
import assert from 'node:assert/strict';
import { duckdb } from '../../support/duckdb.ts';

/** `BENCH_SCALE=0.01` tries the benchmarks on a hundredth of the rows. */
export const scale = Number(process.env.BENCH_SCALE ?? 1);

export const flightsFile = 'node_modules/vega-datasets/data/flights-3m.parquet';
export const flightsInFile = 3_000_000;

export const label = `origin || '-' || destination || ':' || delay AS label`;

export function scaled(count: number): number {
  return Math.max(10, Math.round(count * scale));
}

/** A query for so many flights. Past the end of the file, it begins again. */
export function flights(count: number): string {
  const files = new Array<string>(Math.ceil(count / flightsInFile)).fill(`'${flightsFile}'`);
  return `(FROM read_parquet([${files.join()}]) LIMIT ${count})`;
}

/** The file's extension gives its format. */
export async function writeFile(path: string, rows: string): Promise<string> {
  await duckdb(`COPY (${rows}) TO '${path}'`);
  return path;
}

async function fingerprintOf(rows: string, isOrdered: boolean): Promise<unknown> {
  const names = (await duckdb(`DESCRIBE ${rows}`)).map(([name]) => name);
  const numbered = `SELECT ${isOrdered ? 'row_number() OVER ()' : '0'} AS place, cells FROM (${rows}) AS cells`;
  return { names, rows: await duckdb(`SELECT count(*), sum(hash(place, cells)) FROM (${numbered})`) };
}

/** Rejects unless the two queries give the same columns and rows. */
export async function compare(given: string, expected: string, { isOrdered = true } = {}): Promise<void> {
  const message = `The rows of ${given} are not those of ${expected}`;
  assert.deepEqual(await fingerprintOf(given, isOrdered), await fingerprintOf(expected, isOrdered), message);
}
