import { UsageError } from '@spillway/base';
import { allColumnsOf, namedTypes, setField, valuesOf, type Column, type DataType, type Table } from '@spillway/values';
import type { ColumnType } from './columns.ts';
import { toJson } from '../json/to-json.ts';
import type { ReadOptions } from '../options.ts';
import { isPlainObject } from '../plain.ts';
import { MissingColumns, quoted } from '../problems.ts';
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

/** A date, or a time on a wall clock, does not become an instant by being declared. */
function typeFor(declared: ColumnType, given: DataType | undefined): DataType {
  const isLocal = given?.kind === 'date' || (given?.kind === 'timestamp' && !given.isInstant);
  return namedTypes[declared === 'timestamp' && isLocal ? 'localTimestamp' : declared];
}

/**
 * Gives declared columns their types in tables whose values already have some: those of JSON and Parquet. The other columns
 * stay as they are. It takes over the tables' rows.
 */
export async function* applyColumns(
  path: string,
  tables: AsyncIterable<Table>,
  options: ReadOptions,
): AsyncGenerator<Table> {
  const declared = new Map(
    Object.entries(options.columns ?? {}).map(([name, type]) => [name, { type, convert: converter(type, options) }]),
  );
  const unseen = new Set(declared.keys());
  let count = 0;

  function apply(table: Table, column: Column): Column {
    const { name, vector } = column;
    const declaration = declared.get(name);
    if (!declaration) return column;
    unseen.delete(name);
    const type = typeFor(declaration.type, column.type);
    // A timestamp's vector may have digits that the declaration cuts off.
    if (vector && type.kind === column.type?.kind && type.kind !== 'timestamp') return { ...column, type };
    const values = valuesOf(table, column).map((given, at) => {
      if (given === null || given === undefined) return given;
      const value = declaration.convert(given);
      if (value === undefined) throw misfit(`${path}, row ${count + at + 1}`, given, name, declaration.type);
      if (table.rows) setField(table.rows[at] as Record<string, unknown>, name, value);
      return value;
    });
    return table.rows ? { name, type } : { name, type, values };
  }

  for await (const table of tables) {
    const { rows = [] } = table;
    const stray = rows.findIndex((row) => row !== null && !isPlainObject(row));
    if (stray >= 0) {
      const problem = 'this is not an object, so it has no columns. Declare none.';
      throw new UsageError(`${path}, row ${count + stray + 1}: ${problem}`);
    }
    yield { ...table, columns: allColumnsOf(table).map((column) => apply(table, column)) };
    count += table.count;
  }
  const [missing] = unseen;
  if (missing !== undefined && count > 0) {
    const problem = `no row has the declared column ${quoted(missing)}. Check its spelling and case.`;
    throw new MissingColumns(`${path}: ${problem}`, [...unseen]);
  }
}

function misfit(place: string, value: unknown, name: string, type: ColumnType): UsageError {
  const { noun, setting } = expectations[type];
  const fix = `Correct it${setting ? `, ${setting}` : ''} or declare another type.`;
  return new UsageError(`${place}: ${toJson(value).slice(0, 60)} in column ${quoted(name)} is not ${noun}. ${fix}`);
}
