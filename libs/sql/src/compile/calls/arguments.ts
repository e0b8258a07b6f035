import { isHandlerClass, unwrap, wrap, type AnyFunction, type Context, type Input, type Ref } from '@spillway/graph';
import { DefinitionError } from '@spillway/base';
import type { Literal, Named, Variable } from '../../syntax/statements.ts';
import type { Work } from '../block.ts';
import type { AnyHandler } from '../catalog.ts';
import type { Cached } from '../statement-builder.ts';

export type TableArgument = Named & Cached;
export type Argument = TableArgument | Literal | Variable;

export function tablesIn(args: readonly Argument[]): TableArgument[] {
  return args.filter((arg) => arg.kind === 'name');
}

/** Throws a `DefinitionError` for a variable that is not set. */
export function textOf(arg: Literal | Variable, ctx: Context): string {
  const text = arg.kind === 'literal' ? arg.text : (ctx.get(arg.name)?.toString() ?? arg.fallback);
  if (text !== undefined) return text;
  throw new DefinitionError(
    `The variable '${(arg as Variable).name}' is not set. Give it as a param, SET it, or use get_or_default.`,
  );
}

/** What a call's node reads: its one table, or its tables by position. */
export function packed(refs: readonly Ref[]): Input {
  return refs.length === 1 ? (refs[0] as Ref) : Object.fromEntries(refs.entries());
}

export function worksIn(args: readonly Argument[]): Work[] {
  return tablesIn(args).map(({ work }) => work);
}

export function unpacked(input: unknown, count: number): unknown[] {
  return count === 1 ? [input] : Array.from({ length: count }, (_, at) => (input as unknown[])[at]);
}

/** What TypeScript gets: a lone argument as it is, and otherwise an array of them. */
export function valueFor(args: readonly Argument[], input: unknown, ctx: Context): unknown {
  const tables = unpacked(input, tablesIn(args).length);
  const values = args.map((arg) => (arg.kind === 'name' ? (tables.shift() ?? []) : textOf(arg, ctx)));
  return values.length === 1 ? values[0] : values;
}

export function isOneTable(args: readonly Argument[]): boolean {
  return args.length === 1 && args[0]?.kind === 'name';
}

/** A worker makes each class once, so calls that pass the same kinds of arguments share one. */
const adaptedClasses = new WeakMap<object, Map<string, AnyHandler>>();

/** A handler that takes packed tables, and keeps the policy of `given`. */
export function adapted(given: AnyHandler, args: readonly Argument[]): AnyHandler {
  if (isOneTable(args)) return given;
  const { handler, options = {} } = unwrap(given);
  if (!isHandlerClass(handler))
    return wrap((input, ctx) => (handler as AnyFunction)(valueFor(args, input, ctx), ctx), options, given.name);

  const key = JSON.stringify(
    args.map((arg) => (arg.kind === 'variable' ? [arg.name, arg.fallback] : arg.kind === 'literal' && arg.text)),
  );
  const known = adaptedClasses.get(handler) ?? new Map<string, AnyHandler>();
  const Adapted =
    known.get(key) ??
    class extends handler {
      constructor() {
        super();
        const run = this.run.bind(this);
        this.run = (input, ctx) => run(valueFor(args, input, ctx as Context), ctx);
      }
    };
  adaptedClasses.set(handler, known.set(key, Adapted));
  return wrap(Adapted, options, given.name);
}
