import { suggest } from '@spillway/graph';
import { DefinitionError, PipelineError } from '@spillway/base';
import { errorAt, locating } from '../syntax/location.ts';
import type { ColumnSyntax, CreateTable } from '../syntax/statements.ts';
import { namesOf, parseType, type Column, type Columns } from '../tables/columns.ts';
import { conform } from '../tables/conform.ts';
import { fold, spellingIn } from '../tables/names.ts';
import { rowsIn, type Row } from '../tables/rows.ts';
import { withEnvironment } from './options.ts';
import type { Connector, Table } from './table.ts';

/** A table outside the run, as the compiler sees it. */
export interface External {
  readonly name: string;
  readonly columns: Columns;
  readonly primaryKey: string | undefined;
  readonly table: Table;
}

export function declaredColumns(syntax: readonly ColumnSyntax[]): Column[] {
  const seen = new Set<string>();
  return syntax.map(({ name, type }) => {
    if (name.text === '') throw errorAt(name.location, 'A column has no name. Give it one.');
    if (seen.size === seen.add(fold(name.text)).size)
      throw errorAt(name.location, `The column ${name.text} is declared twice. Remove one.`);
    return { name: name.text, type: locating(type.location, () => parseType(type.text)) };
  });
}

/** Throws a located error for whatever is wrong with the definition, the connector's own complaints included. */
export function createdTable(
  created: CreateTable,
  connectors: ReadonlyMap<string, Connector>,
  directory: string,
): External {
  const { name, primaryKey: key } = created;
  const columns = declaredColumns(created.columns);
  const primaryKey = key && spellingIn(namesOf(columns), key.text);
  if (key && !primaryKey)
    throw errorAt(key.location, `There is no column '${key.text}'. ${suggest(key.text, namesOf(columns))}`);

  const { connector: kind, ...options } = Object.fromEntries(
    created.options.map(([option, value]) => [
      fold(option.text),
      locating(value.location, () => withEnvironment(value.text)),
    ]),
  );
  const connector = connectors.get(fold(kind ?? ''));
  if (!connector) {
    const location =
      created.options.find(([option]) => fold(option.text) === 'connector')?.[1].location ?? name.location;
    const problem = kind === undefined ? "The option 'connector' is missing." : `There is no connector '${kind}'.`;
    throw errorAt(location, `${problem} ${suggest(kind ?? '', [...connectors.keys()])}`);
  }
  const types = Object.fromEntries(columns.map((column) => [column.name, column.type ?? '']));
  const table = locating(name.location, () =>
    connector.openTable({ name: name.text, columns: types, primaryKey, options, directory }),
  );
  return { name: name.text, columns, primaryKey, table };
}

export function givenTable(name: string, given: Table | readonly object[]): External {
  const table: Table = Array.isArray(given) ? { read: () => given as object[] } : (given as Table);
  if (!['read', 'getMany', 'search', 'insert'].some((method) => method in Object(table))) {
    throw new DefinitionError(
      `loadSql: the table ${name} is not an array of rows, and has no read, getMany, search or insert. Give one.`,
    );
  }
  if (table.getMany && table.primaryKey === undefined) {
    throw new DefinitionError(
      `loadSql: the table ${name} has getMany but no primaryKey. Name the column that it looks up.`,
    );
  }
  const columns =
    table.columns && Object.entries(table.columns).map(([column, type]) => ({ name: column, type: parseType(type) }));
  return { name, columns, primaryKey: table.primaryKey, table };
}

/** What a table gave, under its declared columns. A value that does not fit is that read's failure, not the program's. */
export function storedRows({ name, columns }: External, rows: unknown, isSparse: boolean): Row[] {
  const what = `The table ${name}`;
  const refuse = (message: string): Error => new PipelineError(message, { kind: 'invalidData', code: 'WRONG_TYPE' });
  return columns ? conform(rows, columns, { what, isSparse, refuse }) : rowsIn(rows, what, refuse);
}

/** A handler that has the runtime close the table. */
export function closing<Run extends (...args: never[]) => unknown>(
  { table }: External,
  run: Run,
): Run | (new () => { readonly run: Run; close(): unknown }) {
  if (!table.close) return run;
  return class TableHandler {
    readonly run = run;
    close(): unknown {
      return table.close?.();
    }
  };
}
