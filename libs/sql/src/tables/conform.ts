import { show, suggest } from '@spillway/graph';
import { castTo } from './cast.ts';
import type { Column } from './columns.ts';
import { spellingIn } from './names.ts';
import { cell, misfit, namesIn, rowsIn, type Row } from './rows.ts';

export interface Conforming {
  /** Begins each message, as in "The input users". */
  readonly what: string;
  /** For stored rows, which may all leave a column out. */
  readonly isSparse?: boolean;
  /** Default: a `schema` error. */
  readonly refuse?: (message: string) => Error;
}

/** Rows with exactly these columns, found by name and cast. Throws for a column that no row has, or a failed cast. */
export function conform(value: unknown, columns: readonly Column[], how: Conforming): Row[] {
  const { what, isSparse = false, refuse = misfit } = how;
  const rows = rowsIn(value, what, refuse);
  if (rows.length === 0) return rows;
  const names = namesIn(rows);
  const fields = columns.map(({ name, type }) => {
    const given = spellingIn(names, name);
    if (given === undefined && !isSparse) throw refuse(`${what} has no column '${name}'. ${suggest(name, names)}`);
    return { name, type, given: given ?? name, cast: castTo(type) };
  });
  // Copies of one object share a hidden class, and a column called `__proto__` is already their own.
  const blank: Row = Object.fromEntries(columns.map(({ name }) => [name, null]));
  return rows.map((row, at) => {
    const conformed = { ...blank };
    for (const { name, type, given, cast } of fields) {
      const found = cell(row, given);
      const result = found === null ? null : cast(found);
      if (result === undefined) {
        const problem = `has ${show(found)} in the column '${name}' of row ${at + 1}, which cannot be cast to ${type}`;
        const reason = type?.includes('TIMESTAMP') ? ', a time in whole milliseconds' : '';
        throw refuse(`${what} ${problem}${reason}. Correct it, or declare another type.`);
      }
      conformed[name] = result;
    }
    return conformed;
  });
}
