import { isFinerThanMs, inputFileAt, readText, wholeLines } from '@spillway/connectors/duckdb';
import { listFiles, readRows, type Columns, type ColumnType, type ReadOptions } from 'spillway/connectors';
import { cell } from '../tables/rows.ts';

const textTypes: Readonly<Record<string, ColumnType>> = {
  INT: 'integer',
  BIGINT: 'integer',
  DOUBLE: 'number',
  BOOLEAN: 'boolean',
  VARCHAR: 'text',
  TIMESTAMP: 'timestamp',
  DATE: 'date',
};

/** How to read a table's columns from CSV or TSV. One whose times a `Date` would cut is text, as it is from other formats. */
export async function cellTypesOf(
  path: string,
  declared: Readonly<Record<string, string>>,
  options: ReadOptions,
): Promise<Columns> {
  const columns = Object.fromEntries(Object.entries(declared).map(([name, type]) => [name, textTypes[type] ?? 'json']));
  const times = Object.keys(columns).filter((name) => columns[name] === 'timestamp' || columns[name] === 'date');
  if (times.length === 0 || !(await hasFineTime(path, options))) return columns;
  const asText = Object.fromEntries(times.map((name) => [name, 'text'] as const));
  for await (const batch of readRows(path, { ...options, columns: { ...columns, ...asText } }).batches()) {
    for (const name of times) {
      if (batch.some((row) => isFinerThanMs((cell(row, name) as string | null) ?? ''))) columns[name] = 'text';
    }
  }
  return columns;
}

/** Far quicker than parsing the file. */
async function hasFineTime(path: string, { encoding, format }: ReadOptions): Promise<boolean> {
  try {
    for (const file of await listFiles(path, { format })) {
      for await (const lines of wholeLines(readText(await inputFileAt(file), encoding)))
        if (isFinerThanMs(lines)) return true;
    }
  } catch {
    // The reader says what is wrong with the file.
  }
  return false;
}
