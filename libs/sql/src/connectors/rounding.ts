import { fineColumnsOf, inputFileAt, readText, wholeLines } from '@spillway/connectors/duckdb';
import { PipelineError } from '@spillway/base';
import { isRounded, numberFrom } from '@spillway/values';
import { readRows, type Format } from 'spillway/connectors';
import { cell, namesIn, type Row } from '../tables/rows.ts';

/** Throws an `invalidData` error if writing back `rows`, as they were read from a file, would spoil its numbers or times. */
export async function refuseRounding(path: string, format: Format, rows: readonly Row[]): Promise<void> {
  const problem = await (format === 'parquet'
    ? problemInParquet(path)
    : format === 'csv' || format === 'tsv'
      ? problemInCells(path, format, rows)
      : problemInJson(path));
  if (problem) throw new PipelineError(`${path} has ${problem}`, { kind: 'invalidData', code: 'SQL_INEXACT' });
}

async function problemInParquet(path: string): Promise<string | undefined> {
  const [name] = await fineColumnsOf(path);
  if (name === undefined) return undefined;
  return `times finer than a millisecond in the column '${name}', which an INSERT would turn into text. INSERT into another file.`;
}

async function problemInCells(path: string, format: Format, rows: readonly Row[]): Promise<string | undefined> {
  const names = namesIn(rows).filter((name) => rows.some((row) => typeof cell(row, name) === 'number'));
  if (names.length === 0) return undefined;
  const columns = Object.fromEntries(names.map((name) => [name, 'text'] as const));
  let at = 0;
  for await (const batch of readRows(path, { format, columns }).batches()) {
    for (const texts of batch) {
      const row = rows[at++] ?? {};
      const name = names.find((each) => isRounded(cell(texts, each) as string, cell(row, each)));
      if (name === undefined) continue;
      return `${cell(texts, name) as string} in the column '${name}', which an INSERT would round. Declare that column VARCHAR.`;
    }
  }
  return undefined;
}

const textOrNumeral = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.e+-]*)/gi;

async function problemInJson(path: string): Promise<string | undefined> {
  for await (const lines of wholeLines(readText(await inputFileAt(path)))) {
    for (const [, numeral] of lines.matchAll(textOrNumeral)) {
      if (numeral === undefined || !isRounded(numeral, numberFrom(numeral))) continue;
      return `${numeral}, which an INSERT would turn into text. Put it in quotes, or INSERT into another file.`;
    }
  }
  return undefined;
}
