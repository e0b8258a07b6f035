import type { Failure } from '@spillway/base';
import type { LossKind, ParamValue } from '@spillway/history';
import type { Context } from '../context.ts';
import type { BatchedLookup, Handler, HandlerFunction, SearchHandler } from '../handler.ts';
import type * as O from '../options/options.ts';
import type { Pipeline } from './pipeline-type.ts';
import type { Dynamic, Input, Ref, ValueOf } from './ref.ts';

/** Work that a run went on without. */
export interface Loss {
  readonly path: string;
  readonly kind: LossKind;
  /** Rows, where the work was on rows; otherwise nodes. */
  readonly count: number;
  /** The first of its failures. */
  readonly failure: Failure;
  readonly deadLetterIds: readonly string[];
}

/** A row of a capture's `errors`. */
export interface Captured {
  readonly failure: Failure;
  /** What the row, partition or node that failed was given. */
  readonly input: unknown;
  /** The round of the nearest loop around it, from 1. */
  readonly round: number | null;
}

export interface Round<S, E, X> {
  readonly next: Ref<S>;
  /** Rows to add to the loop's output. */
  readonly emit?: Ref<readonly E[] | null>;
  /** Ends the loop once it has a row; its rows come last in the output. */
  readonly exit?: Ref<readonly X[] | null>;
  readonly until?: Ref<boolean | null>;
}

type RowsRef<R = unknown> = Ref<readonly R[]>;
type RowsInput = RowsRef | Readonly<Record<string, Ref>>;
type Element<A> = A extends readonly (infer R)[] ? R : never;
type Flat<T> = { [K in keyof T]: T[K] };
type With<R, Added> = Flat<Omit<R, keyof Added> & Added>;
type NoOptions = object;

/** The row type of the input that is cut. */
type RowOf<I, By> = Element<I extends Ref<infer T> ? T : By extends keyof I ? ValueOf<I[By]> : never>;
/** A handler's argument: `Cut` alone, or among the inputs that go whole. */
type Among<I, By, Cut> = I extends Ref ? Cut : With<ValueOf<I>, Record<By & string, Cut>>;
type Column<R, On> = [On] extends [never] ? R : NonNullable<R>[On & keyof NonNullable<R>];
type Each<I, By, On> = Among<I, By, Column<RowOf<I, By>, On>>;
type Batch<I, By, On> = Among<I, By, Column<RowOf<I, By>, On>[]>;
type Placed<R, As, V> = [As] extends [never] ? V : With<R, Record<As & string, V>>;
/** A row under `onError: 'deadLetter'` is held out, not nulled. */
type NullRow<P> = O.NullUnder<P, 'ignore' | 'log'>;
type Columns<R> = keyof NonNullable<R> & string;

type Matched<R, M, As, Type> = [As] extends [never]
  ? With<R, Type extends 'left' ? { [K in keyof M]: K extends keyof R ? M[K] | R[K] : M[K] | null } : M>
  : Placed<R, As, Type extends 'left' ? M | null : M>;

type Cutting<I, By> = I extends RowsRef ? unknown : I extends Ref ? never : { readonly by: By };

/** Adds nodes to a pipeline. Each call throws a `DefinitionError` that names the node if it cannot work as written. */
export interface Flow {
  /** Calls `handler` once, with the whole input. */
  step<I extends Input, V, const P extends O.StepOptions = NoOptions>(
    name: string,
    input: I,
    handler: HandlerFunction<ValueOf<I>, V>,
    options?: P & O.StepOptions<ValueOf<I>>,
  ): Ref<V | O.NullUnder<P>>;
  step<I extends Input, V, const P extends O.StepOptions = NoOptions>(
    name: string,
    input: I,
    // eslint-disable-next-line @typescript-eslint/unified-signatures -- a generic function is only inferred against a lone signature
    handler: Handler<ValueOf<I>, V>,
    options?: P & O.StepOptions<ValueOf<I>>,
  ): Ref<V | O.NullUnder<P>>;

  /** Streams rows in. A retry or restart begins the stream again. */
  source<I extends Input, R, const P extends O.StepOptions = NoOptions>(
    name: string,
    input: I,
    handler: Handler<ValueOf<I>, AsyncIterable<R> | Iterable<R>>,
    options?: P & O.StepOptions<ValueOf<I>>,
  ): Ref<R[] | O.NullUnder<P>>;

  /** Streams rows through `add`, in order. */
  reduce<R, T, const P extends O.HandlerOptions = NoOptions>(
    name: string,
    rows: RowsRef<R>,
    add: (total: T, row: R, ctx: Context) => T | PromiseLike<T>,
    initial: T,
    options?: P,
  ): Ref<T | O.NullUnder<P>>;

  /** Calls `handler` for each row, or for its column `on`. The result replaces the row, or becomes its column `as`. */
  map<
    I extends RowsInput,
    V,
    By extends keyof I & string = never,
    On extends Columns<RowOf<I, By>> = never,
    As extends string = never,
    const P extends object = NoOptions,
  >(
    name: string,
    rows: I,
    handler: Handler<Each<I, By, On>, V>,
    options?: P & { readonly by?: By; readonly on?: On; readonly as?: As } & O.MapOptions<Each<I, By, On>>,
  ): Ref<Placed<RowOf<I, By>, NoInfer<As>, V | NullRow<P>>[]>;

  /** As `map`, for many rows in a call. The handler returns one result for each, in order. */
  mapBatches<
    I extends RowsInput,
    V extends readonly unknown[] | null,
    By extends keyof I & string = never,
    On extends Columns<RowOf<I, By>> = never,
    As extends string = never,
    const P extends object = NoOptions,
  >(
    name: string,
    rows: I,
    handler: Handler<Batch<I, By, On>, V>,
    options?: P & { readonly by?: By; readonly on?: On; readonly as?: As } & O.MapBatchesOptions<Batch<I, By, On>>,
  ): Ref<Placed<RowOf<I, By>, NoInfer<As>, Element<V> | Extract<V, null> | NullRow<P>>[]>;

  /** Keeps the rows for which `keep` gives true. A type guard narrows them. */
  filter<R, Kept extends R>(
    name: string,
    rows: RowsRef<R>,
    keep: (row: R, ctx: Context) => row is Kept,
    options?: O.FilterOptions<NoInfer<R>> & { readonly on?: never },
  ): Ref<Kept[]>;
  /** Keeps the rows for which `keep` gives a truthy value. One that is filtered out is no loss. */
  filter<I extends RowsInput, By extends keyof I & string = never, On extends Columns<RowOf<I, By>> = never>(
    name: string,
    rows: I,
    keep: Handler<Each<I, By, On>, unknown>,
    options?: { readonly by?: By; readonly on?: On } & O.FilterOptions<Each<I, By, On>>,
  ): Ref<RowOf<I, By>[]>;

  /** Gives none or many rows for each row. With `as`, each result becomes that column of a copy of the row. */
  flatMap<
    I extends RowsInput,
    V extends readonly unknown[] | null,
    By extends keyof I & string = never,
    On extends Columns<RowOf<I, By>> = never,
    As extends string = never,
  >(
    name: string,
    rows: I,
    handler: Handler<Each<I, By, On>, V>,
    options?: { readonly by?: By; readonly on?: On; readonly as?: As } & O.MapOptions<Each<I, By, On>>,
  ): Ref<Placed<RowOf<I, By>, NoInfer<As>, Element<V>>[]>;

  /** Calls `write` for each batch of rows, and gives how many were written. A replay sends only the new rows. */
  sink<I extends RowsInput, By extends keyof I & string = never, On extends Columns<RowOf<I, By>> = never>(
    name: string,
    rows: I,
    write: Handler<Batch<I, By, On>, unknown>,
    options?: { readonly by?: By; readonly on?: On } & O.SinkOptions<Batch<I, By, On>>,
  ): Ref<{ written: number }>;

  /** Cuts rows into partitions, runs each apart, and joins their rows in order. */
  partition<I extends Input, V extends readonly unknown[] | null, By extends keyof I & string = never>(
    name: string,
    input: I,
    work: Handler<Among<I, By, RowOf<I, By>[]>, V> | Pipeline<Among<I, By, RowOf<I, By>[]>, V> | Dynamic<string>,
    options: O.PartitionOptions<Among<I, By, RowOf<I, By>[]>> & Cutting<I, By> & { readonly by?: By },
  ): Ref<Element<V>[]>;

  /** A custom union. A branch that failed is an empty array. */
  union<const B extends readonly Ref<readonly unknown[] | null>[], V>(
    name: string,
    branches: B,
    options: O.HandlerOptions &
      O.PartialOptions & {
        readonly merge: (branches: { -readonly [K in keyof B]: Element<ValueOf<B[K]>>[] }, ctx: Context) => V;
      },
  ): Ref<Awaited<V>>;

  /** Merges the branches that survive. */
  union<B extends Ref<readonly unknown[] | null>>(
    name: string,
    branches: readonly B[],
    options?: O.UnionOptions,
  ): Ref<Element<ValueOf<B>>[]>;

  /** Looks up each distinct value of the column `on` once. Without `as`, a match's fields are added to the row. */
  join<
    R,
    V,
    On extends Columns<R>,
    Type extends 'inner' | 'left',
    As extends string = never,
    Many extends boolean = false,
  >(
    name: string,
    rows: RowsRef<R>,
    lookup: Handler<NonNullable<Column<R, On>>, V> | BatchedLookup<NonNullable<Column<R, On>>, V>,
    options: O.JoinOptions & { readonly on: On; readonly type: Type; readonly as?: As; readonly many?: Many },
  ): Ref<Matched<R, Many extends true ? Element<V> : NonNullable<V>, NoInfer<As>, Type>[]>;

  /** Searches once for each row, with its column `on`, and gives a row for each match. */
  vectorJoin<R, M, On extends Columns<R>, Type extends 'inner' | 'left', As extends string = never>(
    name: string,
    rows: RowsRef<R>,
    search: SearchHandler<NonNullable<Column<R, On>>, M>,
    options: O.VectorJoinOptions<NoInfer<NonNullable<Column<R, On>>>> & {
      readonly on: On;
      readonly type: Type;
      readonly as?: As;
    },
  ): Ref<Matched<R, M, NoInfer<As>, Type>[]>;

  /** The primary's result if it comes within `ms`; the fallback's if it is late or fails. */
  timein<T>(
    name: string,
    ms: Dynamic<number>,
    sides: O.NodeOptions & {
      readonly primary: (flow: Flow) => Ref<T>;
      readonly fallback: (flow: Flow) => Ref<T>;
      /** Also give up this long before the run's deadline. */
      readonly reserveMs?: Dynamic<number>;
    },
  ): Ref<T>;

  /** Runs one side. Null counts as false. A failure never runs the other side. */
  when<T>(
    name: string,
    condition: Ref<boolean | null | undefined>,
    sides: O.NodeOptions & { readonly ifTrue: (flow: Flow) => Ref<T>; readonly ifFalse: (flow: Flow) => Ref<T> },
  ): Ref<T>;

  /** Hands on its input, or fails the run. */
  assert<I extends Input>(
    name: string,
    input: I,
    predicate: (value: ValueOf<I>, ctx: Context) => boolean | PromiseLike<boolean>,
    message?: string,
  ): Ref<ValueOf<I>>;

  /** Fails if there is a row, and otherwise hands on its input. `@{column}` in the message is the first row's value. */
  raise<R>(
    name: string,
    rows: RowsRef<R>,
    error: O.NodeOptions & { readonly code: string | number; readonly message: string },
  ): Ref<R[]>;

  /** Repeats `body`, giving each round the `next` of the one before. */
  loop<S, E = never, X = never>(
    name: string,
    input: Ref<S>,
    body: (flow: Flow, state: Ref<S>) => Round<NoInfer<S>, E, X>,
    options?: O.LoopOptions,
  ): { readonly rows: Ref<(E | X)[]>; readonly state: Ref<S> };

  /** Turns failures in `body` into rows. If `body` cannot go on, whatever reads `value` is skipped. */
  capture<T>(
    name: string,
    body: (flow: Flow) => Ref<T>,
    options?: O.CaptureOptions,
  ): { readonly value: Ref<T>; readonly errors: Ref<Captured[]> };

  /** Starts another pipeline as a child run. The value is the child's id. */
  call<I extends Input>(
    name: string,
    pipeline: Pipeline<ValueOf<I>> | Dynamic<string>,
    input: I,
    options: O.CallOptions & { readonly async: true },
  ): Ref<string>;

  /** Runs another pipeline as part of this one. */
  call<I extends Input, V = unknown>(
    name: string,
    pipeline: Pipeline<ValueOf<I>, V> | Dynamic<string>,
    input: I,
    options?: O.NodeOptions & { readonly async?: false },
  ): Ref<V>;

  /** What was lost on the way to `ref`. Reading it does not stop a branch from being degradable. */
  losses(ref: Ref): Ref<Loss[]>;

  /** Sets a param for the nodes added after it to this flow, and for what they contain or call. */
  set(name: string, value: ParamValue): void;
}
