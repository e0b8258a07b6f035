import type { Context, Logger, Pipeline, Runtime, RuntimeOptions } from 'spillway';

/** A path does not tell the type checker what its node is given, so a replacement may declare whatever it expects. */
interface Loosely {
  call(value: never, ctx: Context): unknown;
  withOneMore(first: never, second: never, ctx: Context): unknown;
}

/** Whatever the node itself could be given: a function, a class, or a batched lookup. */
export type Replacement =
  Loosely['call'] | Loosely['withOneMore'] | (new () => { run: Loosely['call'] }) | { getMany: Loosely['call'] };

export interface TestRuntimeOptions extends Pick<
  RuntimeOptions,
  'modules' | 'concurrency' | 'retention' | 'onError' | 'logger'
> {
  readonly pipelines?: readonly Pipeline[];
  /** By path, as for `replace`. */
  readonly handlers?: Readonly<Record<string, Replacement>>;
  /** Where the clock starts: a Date, or epoch milliseconds. Default: the real time. */
  readonly now?: Date | number;
  /** For jitter. Default 1. */
  readonly seed?: number;
  /** The real time that a handler with no timer or I/O of its own gets, before it counts as never answering. Default 100. */
  readonly patienceMs?: number;
}

export interface LogLine {
  readonly level: keyof Logger;
  readonly message: string;
  readonly fields: Readonly<Record<string, unknown>>;
}

/** The real runtime, in memory. Its clock moves only while one of its calls is awaited. */
export interface TestRuntime extends Runtime {
  /** What it and its handlers have logged. */
  readonly logs: readonly LogLine[];
  /** The virtual time, in epoch milliseconds. */
  now(): number;
  /** Moves the clock on by `ms`, and resolves when all that was due by then has happened. */
  advance(ms: number): Promise<void>;
  /**
   * Has `handler` called in place of the node's own from now on, under the node's policy. The pipeline is untouched.
   * Throws a `UsageError`, with the near matches, for an unknown path.
   */
  replace(path: string, handler: Replacement): void;
}
