import { suggest, type Dynamic, type Flow, type NodeOptions, type Pipeline, type Ref } from '@spillway/graph';
import { paramOf } from '../../query/amount.ts';
import { errorAt } from '../../syntax/place.ts';
import type { Call, Named, Variable } from '../../syntax/statements.ts';
import { asDeclared, type Columns } from '../../tables/columns.ts';
import { conform } from '../../tables/conform.ts';
import { fold } from '../../tables/names.ts';
import { packed, tablesIn, unpacked, worksIn, type Argument } from './arguments.ts';
import { claim, type Rows, type Work } from '../block.ts';
import { checkArguments, checkFit } from './call-checks.ts';
import { cachedOf } from '../external-tables.ts';
import { possibleEffects } from '../possible-effects.ts';
import type { Cached, Site } from '../site.ts';
import { dynamicTarget, generated, mismatchOf, runBuiltIn, targetOf, type Target } from './targets.ts';
import { planUnion } from '../unions.ts';

interface Cutting {
  readonly size: Dynamic<number>;
  readonly by: string | undefined;
}

/** Adds a CALL. `isRead` says whether its result is used. */
export async function planCall(site: Site, call: Call, isRead: boolean): Promise<Cached> {
  if (call.isAsync && isRead)
    throw errorAt(call.place, 'An ASYNC call has no result. Make it a statement of its own, or leave out ASYNC.');
  const args = call.args.map((arg): Argument => {
    return arg.kind === 'name'
      ? { ...cachedOf(site.helper(`read ${arg.text}`), site.table(arg), arg.place), ...arg }
      : arg;
  });
  const like = asDeclared(await likeOf(site, call));
  const called =
    call.callee.kind === 'name'
      ? await planNamed(site, call, call.callee, args)
      : planDynamic(site, call, call.callee, args, isRead);
  if (!like || !isRead) return called;

  const what = `The result of ${call.callee.kind === 'name' ? call.callee.text : 'the call'}`;
  checkFit(what, called.columns, like, call.like?.name.place ?? call.place);
  return { work: site.helper('like').step([called.work], ([rows]) => conform(rows, like, { what })), columns: like };
}

async function planNamed(site: Site, call: Call, name: Named, args: readonly Argument[]): Promise<Cached> {
  const { catalog } = site.unit;
  const callee = catalog.callee(name);
  checkArguments(callee, name.place, args, catalog);
  const tables = tablesIn(args);
  if (callee.kind === 'sql') {
    const { pipeline, parameters, columns, effects } = await catalog.compile(callee.routine, name.place);
    tables.forEach((table, at) =>
      checkFit(`The table ${table.text}`, table.columns, parameters[at]?.columns, table.place),
    );
    if (!call.isAsync) site.effects.include(effects);
    return { work: addCall(site, call, args, pipeline), columns };
  }
  const builtIn = callee.kind === 'builtIn' ? callee.builtIn : undefined;
  if (builtIn?.nature === 'union' && !call.partition && !call.isAsync) {
    return planUnion(site, tables, {
      by: 'either',
      merge: (branches, ctx) => runBuiltIn(builtIn, args, branches, catalog, ctx),
    });
  }
  const work = addCall(site, call, args, targetOf(site, callee, args));
  return { work, columns: builtIn?.nature === 'filter' ? tables[0]?.columns : undefined };
}

function planDynamic(site: Site, call: Call, variable: Variable, args: readonly Argument[], isRead: boolean): Cached {
  if (isRead && !call.like) {
    throw errorAt(
      variable.place,
      "A function that a variable names has no known result. Add LIKE and a table, or LIKE FUNCTION 'name'.",
    );
  }
  const { catalog } = site.unit;
  const fitting = catalog.all.filter((callee) => !mismatchOf(callee, args));
  if (!call.isAsync) site.effects.include(possibleEffects(fitting, catalog));
  const name = site.helper('function').step([], dynamicTarget(site, variable, args, fitting));
  return { work: addCall(site, call, args, name), columns: undefined };
}

/** `target` is a handler, a pipeline, or the step that names one. */
function addCall(site: Site, call: Call, args: readonly Argument[], target: Target | Work): Work {
  const tables = worksIn(args);
  const cutting = cuttingOf(call, args);
  const naming = 'block' in target ? target : undefined;
  const reads = naming ? [...tables, naming] : tables;
  if (!call.isAsync) {
    return site.add({
      reads,
      add: ({ flow, name, options, ref }) =>
        invoke(flow, name, naming ? ref(naming) : (target as Target), tables.map(ref), cutting, options),
    });
  }

  const isDirect = !cutting && typeof target !== 'function';
  const child = isDirect
    ? undefined
    : generated(site, site.name, (flow, input, origin) => {
        const part = (at: number): Ref =>
          flow.step(`(input ${at + 1})`, input, (all) => unpacked(all, reads.length)[at], {
            origin,
            onReplay: 'rerun',
          });
        const refs = reads.length === 1 ? [input] : reads.map((_, at) => part(at));
        return invoke(
          flow,
          claim(new Set(), site.name),
          naming ? (refs.pop() as Ref) : (target as Target),
          refs,
          cutting,
          { origin },
        );
      });
  return site.add({
    reads,
    add({ flow, name, options, ref }) {
      const callee = child ?? (naming ? ref(naming) : target);
      return flow.call(name, callee as Pipeline<unknown>, packed((child ? reads : tables).map(ref)), {
        ...options,
        async: true,
      });
    },
  });
}

function invoke(
  flow: Flow,
  name: string,
  target: Target | Ref,
  tables: readonly Ref[],
  cutting: Cutting | undefined,
  options: NodeOptions,
): Ref {
  const input = packed(tables);
  if (cutting)
    return flow.partition(name, input as Rows, target as Pipeline<unknown, unknown[]>, {
      ...options,
      ...(cutting as { size: number }),
    });
  return typeof target === 'function'
    ? flow.step(name, input, target, options)
    : flow.call(name, target as Pipeline<unknown>, input, options);
}

function cuttingOf({ partition }: Call, args: readonly Argument[]): Cutting | undefined {
  if (!partition) return undefined;
  const { table, size } = partition;
  const names = tablesIn(args).map(({ text }) => text);
  const at = names.findIndex((name) => fold(name) === fold(table.text));
  if (at < 0)
    throw errorAt(table.place, `${table.text} is not among the tables of this call. ${suggest(table.text, names)}`);
  const written = size.kind === 'literal' ? size.text : size.fallback;
  if (written !== undefined && !/^-?\d{1,15}$/.test(written))
    throw errorAt(size.place, `The size is '${written}'. Give a whole number of rows.`);
  return {
    size: size.kind === 'literal' ? Number(size.text) : paramOf(size),
    by: names.length > 1 ? String(at) : undefined,
  };
}

async function likeOf(site: Site, { like }: Call): Promise<Columns> {
  if (like?.of !== 'function') return like && site.table(like.name).columns;
  const { catalog } = site.unit;
  const callee = catalog.callee(like.name);
  if (callee.kind === 'sql') return (await catalog.compile(callee.routine, like.name.place)).columns;
  throw errorAt(
    like.name.place,
    `${callee.name} is not a SQL function, so it declares no result. Use LIKE and a table.`,
  );
}
