import type { AnyHandler } from '../../compile/catalog.ts';
import type { StatementBuilder } from '../../compile/statement-builder.ts';
import { jsonOf } from '../../duckdb/syntax.ts';
import { errorAt, locating } from '../../syntax/location.ts';
import type { Row } from '../../tables/rows.ts';
import { guarded, guardsOf, type Guard } from './guards.ts';
import { checkHandlerCall } from './handler-checks.ts';
import { allOf, column, integer } from '../make.ts';
import { mapAll, mapSome } from './maps.ts';
import type { Selection } from '../selection.ts';
import { hideFromStars, stage, unstage } from '../stage.ts';
import { argumentsOf, become, conjunctsOf, functionOf, ownPartsOf, type Tree } from '../tree.ts';

interface Call {
  readonly tree: Tree;
  readonly guards: readonly Guard[];
  /** Equal for calls that can share their results. */
  readonly identity: string;
}

function handlerOf(builder: StatementBuilder, tree: Tree): AnyHandler | undefined {
  const callee =
    functionOf(tree) && locating(builder.location, () => builder.unit.catalog.find(tree.function_name ?? ''));
  return callee && callee.kind === 'handler' ? callee.handler : undefined;
}

/** The calls of handlers in a query or an expression, but not in the queries inside it. */
export function scalarCallsIn(builder: StatementBuilder, tree: Tree | undefined): Tree[] {
  return ownPartsOf(tree).filter((part) => handlerOf(builder, part));
}

/** Throws a located error if `tree` calls a handler. */
export function refuseScalarCalls(builder: StatementBuilder, selection: Selection, tree: Tree | undefined): void {
  const [stray] = scalarCallsIn(builder, tree);
  if (stray)
    throw errorAt(
      selection.locationOf(stray),
      `${stray.function_name} is a handler, which cannot be called here. Call it in the list of a SELECT before this one.`,
    );
}

/**
 * Turns each call of a handler into a map, which applies the handler's policy to each row. Rows are filtered first, by
 * the conditions of the WHERE that need no such call.
 */
export async function planScalarCalls(builder: StatementBuilder, selection: Selection, query: Tree): Promise<void> {
  refuseScalarCalls(builder, selection, query.select_list ? query.from_table : query);
  // DuckDB would name these columns after what takes the calls' place.
  for (const item of query.select_list ?? []) {
    const [first] = scalarCallsIn(builder, item);
    if (first && item.class !== 'STAR') item.alias ??= first.function_name;
  }
  for (;;) {
    const inWhere = scalarCallsIn(builder, query.where_clause);
    const waiting = inWhere.length > 0 ? inWhere : scalarCallsIn(builder, query);
    const ready: Call[] = [];
    for (const tree of waiting) {
      const guards = await guardsOf(tree, query);
      if ([tree, ...guards.map(({ test }) => test)].flatMap((part) => scalarCallsIn(builder, part)).length > 1)
        continue;
      await checkHandlerCall(selection, query, tree);
      ready.push({ tree, guards, identity: identityOf(tree, guards) });
    }
    if (ready.length === 0) return;
    await planRound(builder, selection, query, ready);
  }
}

function identityOf(call: Tree, guards: readonly Guard[]): string {
  return jsonOf([functionOf(call), call.arguments, guards]);
}

async function planRound(
  builder: StatementBuilder,
  selection: Selection,
  query: Tree,
  ready: readonly Call[],
): Promise<void> {
  const byIdentity = new Map(ready.map((call) => [call.identity, call]));
  const calls = [...byIdentity.values()];
  const conditions = conjunctsOf(query.where_clause);
  const isReady = (condition: Tree): boolean => scalarCallsIn(builder, condition).length === 0;
  const shapes = calls.map(({ tree, guards }) => ({ count: argumentsOf(tree).length, isGuarded: guards.length > 0 }));
  const values = calls.flatMap(({ tree, guards }) =>
    [...(guards.length > 0 ? [integer(1)] : []), ...argumentsOf(tree)].map((value) => guarded(value, guards)),
  );
  const staged = await stage(builder.helper('arguments'), selection, {
    from: query.from_table,
    where: allOf(conditions.filter(isReady)),
    sample: query.sample,
    values: await Promise.all(values),
    fields(found) {
      const fields: Row = {};
      shapes.forEach(({ count, isGuarded }, at) => {
        const isPassedOver = isGuarded && found.shift() === null;
        const given = found.splice(0, count);
        if (!isPassedOver) fields[`argument${at}`] = count === 1 ? given[0] : given;
      });
      return fields;
    },
  });
  delete query.sample;
  query.where_clause = allOf(conditions.filter((condition) => !isReady(condition)));

  const work = calls.reduce((rows, { tree, guards }, at) => {
    const mapping = { handler: handlerOf(builder, tree) as AnyHandler, on: `argument${at}`, as: `result${at}` };
    return (guards.length > 0 ? mapSome : mapAll)(builder.helper(tree.function_name ?? ''), rows, mapping);
  }, staged.work);

  const alias = selection.newId();
  const names = calls.map(() => selection.newId());
  const nameOf = ({ identity }: Call): string => names[calls.findIndex((call) => call.identity === identity)] as string;
  // The same call may stand outside the WHERE too, under guards or not.
  const repeats = scalarCallsIn(builder, query).flatMap((tree) => {
    const call = byIdentity.get(identityOf(tree, []));
    return call ? { ...call, tree } : [];
  });
  for (const call of [...ready, ...repeats])
    become(call.tree, { ...column(alias, nameOf(call)), alias: call.tree.alias });
  const results = {
    alias,
    columns: names.map((name) => ({ name, type: undefined })),
    of: (row: Row) => Object.fromEntries(names.map((name, at) => [name, row[`result${at}`]])),
  };
  hideFromStars(query, results);
  query.from_table = unstage(selection, work, [...staged.parts, results]);
}
