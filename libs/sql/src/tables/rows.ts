import { show, suggest } from '@spillway/graph';
import { DefinitionError, PipelineError } from '@spillway/base';
import { spellingIn } from './names.ts';

export type Row = Record<string, unknown>;

export function misfit(message: string): PipelineError {
  return new PipelineError(message, { kind: 'schema', code: 'SCHEMA_MISMATCH' });
}

/** Throws a `schema` error for anything but rows. Null, which a policy may leave, is no rows, or a row of nulls. */
export function rowsIn(value: unknown, what: string, refuse: (message: string) => Error = misfit): Row[] {
  if (value === null || value === undefined) return [];
  if (!Array.isArray(value)) throw refuse(`${what} is ${show(value)}. A table is an array of objects.`);
  return value.map((row: unknown, at) => {
    if (typeof row === 'object' && !Array.isArray(row)) return (row ?? {}) as Row;
    throw refuse(`${what} has ${show(row)} as row ${at + 1}. A table is an array of objects.`);
  });
}

/** The columns that any row has, in the order in which they first appear. */
export function namesIn(rows: readonly object[]): string[] {
  const names = new Set<string>();
  for (const row of rows) for (const name in row) names.add(name);
  return [...names];
}

/** Null for a column that the row lacks. */
export function cell(row: object, name: string): unknown {
  return Object.hasOwn(row, name) ? ((row as Row)[name] ?? null) : null;
}

/** How `rows` spell a column. Throws a `DefinitionError` if there are rows, and none has it. */
export function columnIn(rows: readonly object[], name: string, what: string): string {
  if (rows.length === 0 || Object.hasOwn(rows[0] as object, name)) return name;
  const names = namesIn(rows);
  const found = spellingIn(names, name);
  if (found === undefined) throw new DefinitionError(`${what} has no column '${name}'. ${suggest(name, names)}`);
  return found;
}
