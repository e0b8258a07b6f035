import { setField } from '@spillway/values';
import { areCompatible, describe, familyOf, familyOfValue, namesOf, widerOf, type Column } from './columns.ts';
import { spellingIn } from './names.ts';
import { cell, misfit, namesIn, type Row } from './rows.ts';

export type Lining = 'names' | 'position' | 'either';

/** The columns that rows have. Each type is the family of its first value. */
export function observe(rows: readonly Row[]): Column[] {
  return namesIn(rows).map((name) => {
    let type: string | undefined;
    for (let at = 0; type === undefined && at < rows.length; at++) type = familyOfValue(cell(rows[at] as Row, name));
    return { name, type };
  });
}

/**
 * How `given` lines up with `wanted`: for each wanted column, the given one. `names` needs the same names in any order;
 * `position` needs as many; `either` tries them in that order. Undefined if they do not line up.
 */
export function lineUp(given: readonly Column[], wanted: readonly Column[], by: Lining): readonly Column[] | undefined {
  if (given.length !== wanted.length) return undefined;
  if (by === 'position') return given;
  const names = namesOf(given);
  const named = wanted.flatMap(({ name }) => given.find((each) => each.name === spellingIn(names, name)) ?? []);
  return named.length === wanted.length ? named : by === 'either' ? given : undefined;
}

export function renamed(rows: Row[], given: readonly Column[], wanted: readonly Column[]): Row[] {
  if (given.every(({ name }, at) => name === wanted[at]?.name)) return rows;
  return rows.map((row) => {
    const copy: Row = {};
    wanted.forEach(({ name }, at) => setField(copy, name, cell(row, (given[at] as Column).name)));
    return copy;
  });
}

/** Rows under the names of `wanted`. Throws a `schema` error unless they line up, with values of the same families. */
export function align(rows: Row[], wanted: readonly Column[], by: Lining, what: string): Row[] {
  if (rows.length === 0) return rows;
  const found = observe(rows);
  const given = lineUp(found, wanted, by);
  const fits = ({ type }: Column, at: number): boolean => {
    const other = wanted[at]?.type;
    return type === undefined || other === undefined || type === familyOf(other);
  };
  if (given?.every(fits)) return renamed(rows, given, wanted);
  throw misfit(
    `${what} has the columns ${describe(found)}, but must match ${describe(wanted)}. SELECT the same columns from it.`,
  );
}

/** `columns` as the rows spell them. */
export function spelled(columns: readonly Column[], rows: readonly Row[]): Column[] {
  const names = Object.keys(rows[0] ?? {});
  return columns.map(({ name, type }) => ({ name: spellingIn(names, name) ?? name, type }));
}

/** The columns that hold the rows of both; undefined if they do not match. */
export function combined(first: readonly Column[], other: readonly Column[], by: Lining): Column[] | undefined {
  const given = lineUp(other, first, by);
  if (!given?.every(({ type }, at) => areCompatible(type, first[at]?.type))) return undefined;
  return first.map(({ name, type }, at) => ({ name, type: widerOf(type, given[at]?.type) }));
}
