// Columns whose types the user has stated.
import { inspect } from 'node:util';
import { PipelineError } from '@spillway/base';
import { setField } from '../../copy.ts';
import { fitCheck, type FitCheck } from '../from-values/fit.ts';
import { hasKeys, inPlace, keysIn } from '../names.ts';
import { fieldOf, isRow, type Row } from '../objects.ts';
import { valuesOf, type Column, type Table } from '../table.ts';
import { isSameType, type Field } from '../types.ts';

const checksOfFields = new WeakMap<readonly Field[], ReadonlyMap<string, FitCheck>>();

function checksOf(declared: readonly Field[]): ReadonlyMap<string, FitCheck> {
  let checks = checksOfFields.get(declared);
  if (!checks) checksOfFields.set(declared, (checks = new Map(declared.map((f) => [f.name, fitCheck(f.type, true)]))));
  return checks;
}

function misfit(message: string): PipelineError {
  return new PipelineError(message, { kind: 'invalidData', code: 'COLUMN_MISMATCH' });
}

function shown(value: unknown): string {
  return inspect(value, { depth: 0, maxArrayLength: 3, maxStringLength: 60, breakLength: Infinity });
}

/** Throws an `invalidData` failure if the column is declared, and the value does not fit its type. */
export function checkCell(declared: readonly Field[], name: string, cell: unknown): void {
  const reason = checksOf(declared).get(name)?.(cell);
  if (reason)
    throw misfit(`In the column '${name}', ${reason}. Give a value that fits, or change its type in columns.`);
}

/** As `checkCell`, for each cell of a row. A row may be null, and may lack columns. */
export function checkRow(declared: readonly Field[], row: unknown): void {
  if (isRow(row)) for (const { name } of declared) checkCell(declared, name, fieldOf(row, name));
  else if (row !== null && row !== undefined)
    throw misfit(`A row is ${shown(row)}, which has no columns. Give an object, or leave out columns.`);
}

/** As `checkRow`, for a result that must be an array of rows, or null. */
export function checkRows(declared: readonly Field[], rows: unknown): void {
  if (Array.isArray(rows)) for (const row of rows) checkRow(declared, row);
  else if (rows !== null && rows !== undefined)
    throw misfit(`The result is ${shown(rows)}, which has no rows. Return an array of objects, or leave out columns.`);
}

/** As `declare`, for a table that has not been checked yet. It throws as `checkRow` does. */
export function checkAndDeclare(table: Table, declared: readonly Field[]): Table {
  if (declared.length === 0) return table;
  const typed = declare(table, declared, table.columns);
  if (typed.rows) checkRows(declared, typed.rows);
  else for (const { name, values = [] } of typed.columns) for (const cell of values) checkCell(declared, name, cell);
  return typed;
}

/**
 * Gives the columns their declared types, and a null to each row that lacks one. Those that are not among the `given` columns,
 * from which the table was made, come in the order of their declaration, so that it does not matter which a row had.
 */
export function declare(table: Table, declared: readonly Field[], given: readonly Column[] = []): Table {
  if (declared.length === 0) return table;
  const { count, rows } = table;
  const columns = new Map(table.columns.map((column) => [column.name, column]));
  for (const name of rows ? keysIn(rows).keys : []) if (!columns.has(name)) columns.set(name, { name });
  const earlier = given.map(({ name }) => name);
  const names = inDeclaredOrder([...columns.keys()], declared, earlier);
  for (const { name, type } of declared) {
    const known = columns.get(name) ?? { name, values: new Array<null>(count).fill(null) };
    const cells = known.vector && isSameType(known.type, type) ? known : !rows && { values: valuesOf(table, known) };
    columns.set(name, { ...cells, name, type, isDeclared: true });
  }
  const ordered = names.map((name) => columns.get(name) as Column);
  return { count, columns: ordered, rows: rows && laidOut(rows, declared, earlier) };
}

/** The names, and the declared ones that they lack. */
function inDeclaredOrder(names: readonly string[], declared: readonly Field[], earlier: readonly string[]): string[] {
  const all = new Set(names);
  const placed = new Set(earlier.filter((name) => all.has(name)));
  const added = new Set(declared.map(({ name }) => name).filter((name) => !placed.has(name)));
  const inOrder = added.values();
  return [...new Set([...names, ...added])].map((name) => (added.has(name) ? (inOrder.next().value as string) : name));
}

/** Each row is laid out as it would be alone. The order of its keys is part of its idempotency key, whichever rows are read with it. */
function laidOut(rows: readonly unknown[], declared: readonly Field[], earlier: readonly string[]): unknown[] {
  let keys: readonly string[] | undefined;
  let names: readonly string[] = [];
  return rows.map((row) => {
    if (!isRow(row)) return row;
    if (!keys || !hasKeys(row, keys)) {
      keys = Object.keys(row);
      names = inDeclaredOrder(inPlace(keys, earlier), declared, earlier);
    }
    const whole: Row = {};
    for (const name of names) setField(whole, name, Object.hasOwn(row, name) ? row[name] : null);
    return whole;
  });
}
