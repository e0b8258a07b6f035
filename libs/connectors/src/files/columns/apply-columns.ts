import { UsageError } from '@spillway/base';
import type { ColumnType } from './columns.ts';
import { toJson } from '../json/to-json.ts';
import type { ReadOptions } from '../options.ts';
import { isPlainObject } from '../plain.ts';
import { quoted } from '../problems.ts';
import { expectations, spellingsOf, type Spelling } from './spellings.ts';

/** Converts a value to `type`, or gives undefined where that would change its meaning. */
function converter(type: ColumnType, options: ReadOptions): (value: unknown) => unknown {
  if (type === 'json') return (value) => value;
  const textOf = (value: unknown): string =>
    typeof value === 'string' ? value : value instanceof Date ? value.toISOString() : toJson(value);
  if (type === 'text') return (value) => (typeof value === 'number' ? String(value) : textOf(value));
  // With one pass there is nothing to tell spellings apart by, so only the stated or the standard one counts.
  const [{ read }] = spellingsOf(type, options) as [Spelling];
  const fits = {
    integer: (value: unknown) => typeof value === 'bigint' || Number.isInteger(value),
    number: (value: unknown) => typeof value === 'bigint' || typeof value === 'number',
    boolean: (value: unknown) => typeof value === 'boolean',
    date: (value: unknown) => value instanceof Date,
    timestamp: (value: unknown) => value instanceof Date,
  }[type];
  return (value) => (typeof value === 'string' ? read(value.trim()) : fits(value) ? value : undefined);
}

/** Gives declared columns their types in rows that already have some: those of JSON and Parquet. */
export async function* applyColumns(
  path: string,
  batches: AsyncIterable<unknown[]>,
  options: ReadOptions,
): AsyncGenerator<unknown[]> {
  const columns = Object.entries(options.columns ?? {}).map(([name, type]) => ({
    name,
    type,
    convert: converter(type, options),
    seen: false,
  }));
  let count = 0;
  for await (const batch of batches) {
    for (const row of batch) {
      count++;
      if (row === null) continue;
      if (!isPlainObject(row)) {
        throw new UsageError(`${path}, row ${count}: this is not an object, so it has no columns. Declare none.`);
      }
      for (const column of columns) {
        const { name, type } = column;
        if (!Object.hasOwn(row, name)) continue;
        column.seen = true;
        if (row[name] === null) continue;
        const value = column.convert(row[name]);
        if (value === undefined) {
          const { noun, setting } = expectations[type];
          const fix = `Correct it${setting ? `, ${setting}` : ''} or declare another type.`;
          const found = toJson(row[name]).slice(0, 60);
          throw new UsageError(`${path}, row ${count}: ${found} in column ${quoted(name)} is not ${noun}. ${fix}`);
        }
        row[name] = value;
      }
    }
    yield batch;
  }
  const missing = columns.find(({ seen }) => !seen);
  if (missing && count > 0) {
    throw new UsageError(
      `${path}: no row has the declared column ${quoted(missing.name)}. Check its spelling and case.`,
    );
  }
}
