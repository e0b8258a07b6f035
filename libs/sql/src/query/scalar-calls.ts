import type { Handler } from '@spillway/graph';
import type { Site } from '../compile/site.ts';
import { isFunctionOfKind, jsonOf } from '../duckdb/syntax.ts';
import { errorAt, locating } from '../syntax/place.ts';
import type { Row } from '../tables/rows.ts';
import { allOf, column } from './make.ts';
import type { Selection } from './selection.ts';
import { limitStars, stage, unstage } from './stage.ts';
import { argumentsOf, become, conjunctsOf, functionOf, ownPartsOf, type Tree } from './tree.ts';

function handlerOf(site: Site, tree: Tree): Handler<unknown, unknown> | undefined {
  const callee = functionOf(tree) && locating(site.place, () => site.unit.catalog.find(tree.function_name ?? ''));
  return callee && callee.kind === 'handler' ? callee.handler : undefined;
}

/** The calls of handlers in a query or an expression, but not in the queries inside it. */
export function scalarCallsIn(site: Site, tree: Tree | undefined): Tree[] {
  return ownPartsOf(tree).filter((part) => handlerOf(site, part));
}

/**
 * Turns each call of a handler into a map, which applies the handler's policy to each row. Rows are filtered first, by
 * the conditions of the WHERE that need no such call.
 */
export async function planScalarCalls(site: Site, selection: Selection, query: Tree): Promise<void> {
  const [stray] = query.select_list ? scalarCallsIn(site, query.from_table) : scalarCallsIn(site, query);
  if (stray)
    throw errorAt(
      selection.placeOf(stray),
      `${stray.function_name} is a handler, which cannot be called here. Call it in the list of a SELECT before this one.`,
    );
  // DuckDB would name these columns after what takes the calls' place.
  for (const item of query.select_list ?? []) {
    const [first] = scalarCallsIn(site, item);
    if (first && item.class !== 'STAR') item.alias ??= first.function_name;
  }
  for (;;) {
    const inWhere = scalarCallsIn(site, query.where_clause);
    const waiting = inWhere.length > 0 ? inWhere : scalarCallsIn(site, query);
    const ready = waiting.filter((call) => scalarCallsIn(site, call).length === 1);
    if (ready.length === 0) return;
    for (const call of ready) await refuseAggregates(selection, call);
    await planRound(site, selection, query, [...new Map(ready.map((call) => [identityOf(call), call])).values()]);
  }
}

function identityOf(call: Tree): string {
  return jsonOf([functionOf(call), call.arguments]);
}

async function refuseAggregates(selection: Selection, call: Tree): Promise<void> {
  for (const part of ownPartsOf(call).slice(1)) {
    const name = functionOf(part);
    if (part.class !== 'WINDOW' && !(name && (await isFunctionOfKind('aggregate', name)))) continue;
    const problem = `${call.function_name} is a handler, and is called before rows are grouped. Compute ${part.function_name} in a subquery.`;
    throw errorAt(selection.placeOf(part), problem);
  }
}

async function planRound(site: Site, selection: Selection, query: Tree, calls: readonly Tree[]): Promise<void> {
  const conditions = conjunctsOf(query.where_clause);
  const isReady = (condition: Tree): boolean => scalarCallsIn(site, condition).length === 0;
  const counts = calls.map((call) => argumentsOf(call).length);
  const staged = await stage(site.helper('arguments'), selection, {
    from: query.from_table,
    where: allOf(conditions.filter(isReady)),
    values: calls.flatMap(argumentsOf),
    fields: (values) =>
      Object.fromEntries(
        counts.map((count, at) => [`argument${at}`, count === 1 ? values.shift() : values.splice(0, count)]),
      ),
  });
  query.where_clause = allOf(conditions.filter((condition) => !isReady(condition)));

  const alias = selection.newId();
  const names = calls.map(() => selection.newId());
  const identities = calls.map(identityOf);
  const work = calls.reduce((rows, call, at) => {
    const handler = handlerOf(site, call) as Handler<unknown, unknown>;
    return site.helper(call.function_name ?? '').add({
      reads: [rows],
      add: ({ flow, name, options, ref }) =>
        flow.map(name, ref(rows), handler, { ...options, on: `argument${at}`, as: `result${at}` }),
    });
  }, staged.work);

  for (const call of scalarCallsIn(site, query)) {
    const name = names[identities.indexOf(identityOf(call))];
    if (name)
      become(call, {
        ...column(alias, name),
        alias: call.alias,
      });
  }
  const results = {
    alias,
    columns: names.map((name) => ({ name, type: undefined })),
    of: (row: Row) => Object.fromEntries(names.map((name, at) => [name, row[`result${at}`]])),
  };
  limitStars(query, staged.parts);
  query.from_table = unstage(selection, work, [...staged.parts, results]);
}
