import { suggest, type Dynamic, type Flow, type NodeOptions, type Pipeline, type Ref } from '@spillway/graph';
import { paramOf } from '../../query/amount.ts';
import { errorAt } from '../../syntax/location.ts';
import type { Call, Named, Variable } from '../../syntax/statements.ts';
import { asDeclared, type Columns } from '../../tables/columns.ts';
import { conform } from '../../tables/conform.ts';
import { fold } from '../../tables/names.ts';
import { packed, tablesIn, unpacked, worksIn, type Argument } from './arguments.ts';
import { claim, type Rows, type Work } from '../block.ts';
import { checkArguments, checkFit } from './call-checks.ts';
import { cachedOf } from '../external-tables.ts';
import { possibleEffects } from '../possible-effects.ts';
import type { Cached, StatementBuilder } from '../statement-builder.ts';
import { dynamicTarget, generated, mismatchOf, runBuiltIn, targetOf, type Target } from './targets.ts';
import { planUnion } from '../unions.ts';

interface Cutting {
  readonly size: Dynamic<number>;
  readonly by: string | undefined;
}

/** Adds a CALL. `isRead` says whether its result is used. */
export async function planCall(builder: StatementBuilder, call: Call, isRead: boolean): Promise<Cached> {
  if (call.isAsync && isRead)
    throw errorAt(call.location, 'An ASYNC call has no result. Make it a statement of its own, or leave out ASYNC.');
  const args = call.args.map((arg): Argument => {
    return arg.kind === 'name'
      ? { ...cachedOf(builder.helper(`read ${arg.text}`), builder.table(arg), arg.location), ...arg }
      : arg;
  });
  const like = asDeclared(await likeOf(builder, call));
  const called =
    call.callee.kind === 'name'
      ? await planNamed(builder, call, call.callee, args)
      : planDynamic(builder, call, call.callee, args, isRead);
  if (!like || !isRead) return called;

  const what = `The result of ${call.callee.kind === 'name' ? call.callee.text : 'the call'}`;
  checkFit(what, called.columns, like, call.like?.name.location ?? call.location);
  return { work: builder.helper('like').step([called.work], ([rows]) => conform(rows, like, { what })), columns: like };
}

async function planNamed(
  builder: StatementBuilder,
  call: Call,
  name: Named,
  args: readonly Argument[],
): Promise<Cached> {
  const { catalog } = builder.unit;
  const callee = catalog.callee(name);
  checkArguments(callee, name.location, args, catalog);
  const tables = tablesIn(args);
  if (callee.kind === 'sql') {
    const { pipeline, parameters, columns, effects } = await catalog.compile(callee.routine, name.location);
    tables.forEach((table, at) =>
      checkFit(`The table ${table.text}`, table.columns, parameters[at]?.columns, table.location),
    );
    if (!call.isAsync) builder.effects.include(effects);
    return { work: addCall(builder, call, args, pipeline), columns };
  }
  const builtIn = callee.kind === 'builtIn' ? callee.builtIn : undefined;
  if (builtIn?.nature === 'union' && !call.partition && !call.isAsync) {
    return planUnion(builder, tables, {
      by: 'either',
      merge: (branches, ctx) => runBuiltIn(builtIn, args, branches, catalog, ctx),
    });
  }
  const work = addCall(builder, call, args, targetOf(builder, callee, args));
  return { work, columns: builtIn?.nature === 'filter' ? tables[0]?.columns : undefined };
}

function planDynamic(
  builder: StatementBuilder,
  call: Call,
  variable: Variable,
  args: readonly Argument[],
  isRead: boolean,
): Cached {
  if (isRead && !call.like) {
    throw errorAt(
      variable.location,
      "A function that a variable names has no known result. Add LIKE and a table, or LIKE FUNCTION 'name'.",
    );
  }
  const { catalog } = builder.unit;
  const fitting = catalog.all.filter((callee) => !mismatchOf(callee, args));
  if (!call.isAsync) builder.effects.include(possibleEffects(fitting, catalog));
  const name = builder.helper('function').step([], dynamicTarget(builder, variable, args, fitting));
  return { work: addCall(builder, call, args, name), columns: undefined };
}

/** `target` is a handler, a pipeline, or the step that names one. */
function addCall(builder: StatementBuilder, call: Call, args: readonly Argument[], target: Target | Work): Work {
  const tables = worksIn(args);
  const cutting = cuttingOf(call, args);
  const naming = 'block' in target ? target : undefined;
  const reads = naming ? [...tables, naming] : tables;
  if (!call.isAsync) {
    return builder.add({
      reads,
      add: ({ flow, name, options, ref }) =>
        invoke(flow, name, naming ? ref(naming) : (target as Target), tables.map(ref), cutting, options),
    });
  }

  const isDirect = !cutting && typeof target !== 'function';
  const child = isDirect
    ? undefined
    : generated(builder, builder.name, (flow, input, origin) => {
        const part = (at: number): Ref =>
          flow.step(`(input ${at + 1})`, input, (all) => unpacked(all, reads.length)[at], {
            origin,
            onReplay: 'rerun',
          });
        const refs = reads.length === 1 ? [input] : reads.map((_, at) => part(at));
        return invoke(
          flow,
          claim(new Set(), builder.name),
          naming ? (refs.pop() as Ref) : (target as Target),
          refs,
          cutting,
          { origin },
        );
      });
  return builder.add({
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
    throw errorAt(table.location, `${table.text} is not among the tables of this call. ${suggest(table.text, names)}`);
  const written = size.kind === 'literal' ? size.text : size.fallback;
  if (written !== undefined && !/^-?\d{1,15}$/.test(written))
    throw errorAt(size.location, `The size is '${written}'. Give a whole number of rows.`);
  return {
    size: size.kind === 'literal' ? Number(size.text) : paramOf(size),
    by: names.length > 1 ? String(at) : undefined,
  };
}

async function likeOf(builder: StatementBuilder, { like }: Call): Promise<Columns> {
  if (like?.of !== 'function') return like && builder.table(like.name).columns;
  const { catalog } = builder.unit;
  const callee = catalog.callee(like.name);
  if (callee.kind === 'sql') return (await catalog.compile(callee.routine, like.name.location)).columns;
  throw errorAt(
    like.name.location,
    `${callee.name} is not a SQL function, so it declares no result. Use LIKE and a table.`,
  );
}
