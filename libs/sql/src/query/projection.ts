import { objectsFrom } from '@spillway/values';
import { namesOf, type Columns } from '../tables/columns.ts';
import { fold, spellingIn } from '../tables/names.ts';
import { cell, type Row } from '../tables/rows.ts';
import { hasOnly, isBare, partsOf, sourcesOf, type Tree } from './tree.ts';

export interface Projected {
  readonly id: string;
  readonly columns: Columns;
}

/** Gives undefined for rows that leave a doubt, which DuckDB then settles or reports. */
export type Projection = (tables: readonly (readonly Row[])[]) => Row[] | undefined;

/**
 * For a SELECT that only picks columns, from one table or from the tables that a join node has put side by side. That is
 * what most key joins leave to do, and a query would cost many times the join.
 */
export function projectionOf(query: Tree, tables: readonly Projected[], output: Columns): Projection | undefined {
  const { select_list: list = [], from_table: from } = query;
  const sources = sourcesOf(from);
  const isSideBySide = partsOf(from).every((part) => part.type !== 'JOIN' || part.ref_type === 'POSITIONAL');
  const positions = sources.map((source) => tables.findIndex(({ id }) => id === source.table_name));
  const arePlain = sources.every((source) => hasOnly(source, 'table_name', 'qualified_name', 'alias'));
  if (!isBare(query) || !isSideBySide || !arePlain || positions.includes(-1) || output?.length !== list.length)
    return undefined;

  const picks = list.flatMap(({ column_names: path = [] }) => {
    const [name, alias] = path.toReversed();
    const at =
      alias === undefined ? sources.length - 1 : sources.findIndex((each) => fold(each.alias ?? '') === fold(alias));
    const table = positions[at];
    const isPlain = name !== undefined && path.length <= 2 && (alias !== undefined || sources.length === 1);
    if (!isPlain || table === undefined) return [];
    const declared = tables[table]?.columns;
    const known = declared && spellingIn(namesOf(declared), name);
    return declared && known === undefined ? [] : { table, name: known ?? name, isDeclared: known !== undefined };
  });
  if (picks.length !== list.length) return undefined;

  return (given) => {
    const count = given[0]?.length ?? 0;
    const isClear = picks.every(({ table, name, isDeclared }) => {
      const rows = given[table] ?? [];
      // A left join leaves an empty row where nothing matched.
      const first = isDeclared ? rows.find((row) => Object.keys(row).length > 0) : (rows[0] ?? {});
      return rows.length === count && (!first || Object.hasOwn(first, name));
    });
    if (!isClear) return undefined;
    const columns = picks.map(({ table, name }) => (given[table] ?? []).map((row) => cell(row, name)));
    return objectsFrom(namesOf(output), columns, count);
  };
}
