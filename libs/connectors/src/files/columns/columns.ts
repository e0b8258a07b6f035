import { UsageError } from '@spillway/base';

const columnTypes = ['text', 'integer', 'number', 'boolean', 'date', 'timestamp', 'json'] as const;

export type ColumnType = (typeof columnTypes)[number];

/** Column names and their types. */
export type Columns = Readonly<Record<string, ColumnType>>;

export function checkColumnType(name: string, type: string): ColumnType {
  if (columnTypes.includes(type as ColumnType)) return type as ColumnType;
  throw new UsageError(`Column "${name}" has the unknown type "${type}". Use one of ${columnTypes.join(', ')}.`);
}

/** Reads `id:integer,zip:text`. Throws a UsageError for a missing or unknown type, or a repeated name. */
export function parseColumns(text: string): Columns {
  const columns = new Map<string, ColumnType>();
  for (const entry of text.split(',')) {
    const colon = entry.lastIndexOf(':');
    const name = entry.slice(0, Math.max(colon, 0)).trim();
    const type = entry.slice(colon + 1).trim();
    if (!name) throw new UsageError(`"${entry.trim()}" is not name:type. Write columns like id:integer,zip:text.`);
    if (columns.has(name)) throw new UsageError(`Column "${name}" is declared twice. Remove one.`);
    columns.set(name, checkColumnType(name, type.toLowerCase()));
  }
  return Object.fromEntries(columns);
}
