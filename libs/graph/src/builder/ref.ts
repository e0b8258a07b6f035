import type { ParamValue } from '@spillway/history';

/** Stands for a value that a node will produce. */
export interface Ref<T = unknown> {
  /** Only for the type checker. */
  readonly '~value': T;
}

/** What a node reads: a ref, or an object of refs. */
export type Input = Ref | Readonly<Record<string, Ref>>;

export type ValueOf<I> =
  I extends Ref<infer T> ? T : { -readonly [K in keyof I]: I[K] extends Ref<infer T> ? T : never };

/** Stands for a param of the run. */
export interface Param<T extends ParamValue = ParamValue> {
  readonly '~param': string;
  readonly fallback: T | undefined;
}

/** A size, a time or a pipeline's name: given now, or taken from a param or a ref when the node starts. */
export type Dynamic<T extends ParamValue> = T | Param<T> | Ref<T>;

/** With no `fallback`, a run that lacks the param fails. */
export function param<T extends ParamValue = never>(name: string, fallback?: T): Param<T> {
  return { '~param': name, fallback };
}

export function isParam(value: unknown): value is Param {
  return typeof value === 'object' && value !== null && '~param' in value;
}
