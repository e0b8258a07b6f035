import { isTyped, type Column, type Columns } from '../tables/columns.ts';
import type { Selection } from './selection.ts';
import { functionOf, ownPartsOf, partsOf, sourcesOf, type Tree } from './tree.ts';

/** What holds for any rows, of the columns that DuckDB gives a query on tables that have none. */
export function knownColumns(query: Tree, described: readonly Column[] | undefined, selection: Selection): Columns {
  const inputs = partsOf(query).flatMap((part) => selection.sourceOf(part) ?? []);
  if (inputs.every(({ columns }) => isTyped(columns))) return described;
  if (!inputs.every(({ columns }) => columns) && !namesItsColumns(query, selection)) return undefined;
  const list = query.select_list?.some(mayExpand) ? undefined : query.select_list;
  const sources = sourcesOf(query.from_table);
  return described?.map(({ name, type }, at) => {
    const item = list?.[at];
    const isStated = item?.class === 'CAST' || item?.literal?.text !== undefined;
    const isSure = isStated || sources.some((source) => isTypedColumn(item, source, selection));
    return { name, type: isSure ? type : undefined };
  });
}

function isTypedColumn(item: Tree | undefined, source: Tree, selection: Selection): boolean {
  const name = source.column_name_alias ? undefined : selection.columnOf(item, source);
  return selection.sourceOf(source)?.columns?.some((column) => column.name === name && column.type) ?? false;
}

/** Whether an item of a SELECT list may stand for several columns. */
function mayExpand(item: Tree): boolean {
  return ownPartsOf(item).some((part) => part.class === 'STAR' || functionOf(part) === 'unnest');
}

function namesItsColumns(query: Tree, selection: Selection): boolean {
  const [first] = query.select_list ? [] : (query.children ?? []);
  if (first) return query.setop_type !== 'UNION_BY_NAME' && namesItsColumns(first, selection);
  const isNamed = (source: Tree): boolean =>
    source.subquery ? namesItsColumns(source.subquery.node, selection) : !!selection.sourceOf(source)?.columns;
  const areSourcesNamed = sourcesOf(query.from_table).every(isNamed);
  return query.select_list?.every((item) => !mayExpand(item) || (item.class === 'STAR' && areSourcesNamed)) ?? false;
}
