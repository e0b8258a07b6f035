import { plainValue, sqlName } from '@spillway/connectors/duckdb';
import { fitCheck, typeOfShape, unusableName, widenAll, type Shape } from '@spillway/values';
import { PipelineError, UsageError } from '@spillway/base';
import { isTyped, namesOf, type Columns } from '../tables/columns.ts';
import { hidden, spellingIn } from '../tables/names.ts';
import { cell, misfit, namesIn, type Row } from '../tables/rows.ts';
import { spellingOf, toDuckDb } from './types.ts';

export interface Vector {
  readonly shape: Shape;
  readonly values: unknown[];
}

/** A table as DuckDB gets it. */
export interface Layout {
  readonly count: number;
  readonly names: readonly string[];
  /** The columns that hold any value, as `c0`, `c1` and so on. A table that has rows has at least one. */
  readonly vectors: readonly Vector[];
  /** A SELECT list that makes the table from them. */
  readonly projection: readonly string[];
  /** Nothing declares its columns, and no value shows them, so it fits any schema. */
  readonly isOpen: boolean;
}

export function layOut(rows: readonly Row[], columns: Columns, what: string): Layout {
  const given = isTyped(columns) ? [] : namesIn(rows);
  const declared = namesOf(columns ?? []);
  // An object lists a field such as `2024` first, wherever the query had it.
  const locationOf = (name: string): number => declared.indexOf(spellingIn(declared, name) ?? '');
  const names = given.length === 0 ? declared : given.toSorted((a, b) => locationOf(a) - locationOf(b));
  const clash = unusableName(given);
  if (clash !== undefined)
    throw misfit(`${what} has a column '${clash}', which is empty or differs from another only in case. Rename it.`);

  const vectors: Vector[] = [];
  const projection = names.map((name) => {
    const type = columns?.[locationOf(name)]?.type;
    const vector = vectorOf(rows, name, type, what);
    const stored = vector.shape === 'null' ? 'NULL' : `c${vectors.push(vector) - 1}`;
    return `${typed(stored, vector, type)} AS ${sqlName(name)}`;
  });
  const isOpen = !columns && vectors.length === 0;
  if (vectors.length === 0 && rows.length > 0) vectors.push({ shape: 'boolean', values: rows.map(() => true) });
  return { count: rows.length, names, vectors, projection, isOpen };
}

/** `guessed` are columns that the query asks of an open table. */
export function selectList({ projection, names }: Layout, guessed: readonly string[]): string {
  const added = guessed
    .filter((name) => spellingIn(names, name) === undefined)
    .map((name) => `NULL AS ${sqlName(name)}`);
  return [...projection, ...added].join(', ') || `NULL AS ${sqlName(`${hidden}none`)}`;
}

function vectorOf(rows: readonly Row[], name: string, type: string | undefined, what: string): Vector {
  const spell = type === undefined ? undefined : spellingOf(type);
  try {
    const values = rows.map((row) => {
      const given = cell(row, name);
      return plainValue(spell && given !== null ? spell(given) : given, true);
    });
    const shape = widenAll('null', values);
    // Only text with half a character can fail to fit.
    const reason =
      (shape === 'text' || typeof shape !== 'string') && values.map(fitCheck(typeOfShape(shape), true)).find(Boolean);
    if (reason) throw new UsageError(`${reason}. Call toWellFormed() on it.`);
    return { shape, values };
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    throw new PipelineError(`${what}, column '${name}': ${error.message}`, { kind: 'invalidData' });
  }
}

/** The type for numbers that no one shape holds. They arrive as JSON, which would sort as text. */
function numericTypeOf(values: readonly unknown[]): 'HUGEINT' | 'DOUBLE' | undefined {
  const numbers = values.filter((value) => value !== null);
  if (!numbers.every((value) => typeof value === 'number' || typeof value === 'bigint')) return undefined;
  const isWhole = (value: number | bigint): boolean =>
    typeof value === 'number' ? Number.isSafeInteger(value) : BigInt.asIntN(128, value) === value;
  return numbers.every(isWhole) ? 'HUGEINT' : 'DOUBLE';
}

function typed(stored: string, { shape, values }: Vector, type: string | undefined): string {
  // In a union with doubles, a decimal that is too long for a number comes as text.
  if ((type === 'DOUBLE' || type === 'REAL') && shape === 'json') return `CAST(${stored} ->> '$' AS ${type})`;
  const numeric = shape === 'json' && numericTypeOf(values);
  if (numeric) return `CAST(CAST(${stored} AS VARCHAR) AS ${numeric})`;
  const scalar = typeof shape === 'string' ? shape : shape.kind === 'list' ? shape.item : undefined;
  if (type === undefined) {
    // Lists that are all empty are stored as lists of text, but must fit any kind of list.
    return scalar === 'null' && shape !== 'null' ? `list_transform(${stored}, lambda x: NULL)` : stored;
  }
  // A list of such numbers stays as it arrived.
  return scalar === 'json' ? stored : `CAST(${stored} AS ${toDuckDb(type)})`;
}
