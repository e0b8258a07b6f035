import { DefinitionError } from '@spillway/base';
import type { Context } from './context.ts';
import type { NullUnder, StepOptions } from './options/options.ts';

export type HandlerFunction<I, O> = (value: I, ctx: Context) => O | PromiseLike<O>;

/** Made once for each worker, at its first call, and closed with the runtime. */
export interface HandlerInstance<I, O> {
  open?(): unknown;
  run(value: I, ctx: Context): O | PromiseLike<O>;
  close?(): unknown;
}

export type Handler<I, O> = HandlerFunction<I, O> | (new () => HandlerInstance<I, O>);

type SearchFunction<V, M> = (vector: V, k: number, ctx: Context) => readonly M[] | PromiseLike<readonly M[]>;

/** Gives the `k` nearest, the nearest first. A class lives as a `HandlerInstance` does. */
export type SearchHandler<V, M> =
  SearchFunction<V, M> | (new () => Omit<HandlerInstance<V, M>, 'run'> & { readonly run: SearchFunction<V, M> });

/** Looks up many keys in one call. A key that the Map lacks has no match. */
export interface BatchedLookup<K, V> {
  getMany(keys: K[], ctx: Context): ReadonlyMap<K, V> | PromiseLike<ReadonlyMap<K, V>>;
  close?(): unknown;
}

export type AnyFunction = (...args: unknown[]) => unknown;
export type AnyClass = new () => { open?(): unknown; run: AnyFunction; close?(): unknown };
export type AnyHandler = AnyFunction | AnyClass | BatchedLookup<unknown, unknown>;

export function isHandlerClass(handler: unknown): handler is AnyClass {
  return typeof handler === 'function' && /^class\b/.test(Function.prototype.toString.call(handler));
}

// Registered, so that it also works between two copies of the package.
const wrapping = Symbol.for('spillway.wrapping');

interface Wrapping {
  readonly handler: unknown;
  readonly options: StepOptions | undefined;
}

/**
 * A new handler that carries `policy` into every node that uses it; the node's own options come first.
 * `onReplay` counts in the nodes that take it. `handler` is untouched. Called directly, the new handler applies no policy.
 */
export function wrap<I, O, const P extends StepOptions>(
  handler: Handler<I, O>,
  policy: P,
  name?: string,
): Handler<I, O | NullUnder<P>> {
  if (typeof handler !== 'function')
    throw new DefinitionError('wrap: the first argument must be a function or a class.');
  const inner = unwrap(handler);
  const wrapper = isHandlerClass(handler)
    ? class extends handler {}
    : (...args: unknown[]): unknown => (handler as AnyFunction)(...args);
  return Object.defineProperties(wrapper, {
    name: { value: name ?? handler.name },
    [wrapping]: { value: { handler: inner.handler, options: laidOver(inner.options, policy) } satisfies Wrapping },
  }) as Handler<I, O>;
}

export function unwrap(handler: unknown): Wrapping {
  return (handler as { [wrapping]?: Wrapping } | undefined)?.[wrapping] ?? { handler, options: undefined };
}

/** An option that is undefined is unset, and so hides nothing. */
export function laidOver(under: object | undefined, over: object | undefined): object {
  return { ...under, ...Object.fromEntries(Object.entries(over ?? {}).filter(([, value]) => value !== undefined)) };
}
