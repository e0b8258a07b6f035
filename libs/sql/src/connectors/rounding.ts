import { PipelineError } from '@spillway/protocol';
import { readRows } from 'spillway/connectors';
import { isFinerThanMs } from '../tables/cast.ts';
import { cell, namesIn, type Row } from '../tables/rows.ts';

/** More significant digits than any double is written with. */
const longNumeral = /[1-9](?:[.,]?\d){16,}[.,]?[1-9]/;

/** Throws an `invalidData` error if `rows`, as read from a file, lack digits that writing them back would destroy. */
export async function refuseRounding(
  path: string,
  format: 'csv' | 'tsv' | 'parquet',
  rows: readonly Row[],
): Promise<void> {
  // Parquet's long decimals are read as text.
  const mayBeRounded = (value: unknown): boolean =>
    value instanceof Date || (format !== 'parquet' && typeof value === 'number' && !Number.isSafeInteger(value));
  const names = namesIn(rows).filter((name) => rows.some((row) => mayBeRounded(cell(row, name))));
  if (names.length === 0) return;
  const columns = Object.fromEntries(names.map((name) => [name, 'text'] as const));
  for await (const batch of readRows(path, { format, columns }).batches()) {
    for (const name of names) {
      const texts = batch.map((row) => (cell(row, name) as string | null) ?? '');
      const rounded = texts.find((text) => isFinerThanMs(text) || longNumeral.test(text));
      if (rounded === undefined) continue;
      const fix = format === 'parquet' ? 'INSERT into another file.' : 'Declare that column VARCHAR.';
      throw new PipelineError(`${path} has ${rounded} in the column '${name}', which an INSERT would round. ${fix}`, {
        kind: 'invalidData',
        code: 'SQL_INEXACT',
      });
    }
  }
}
