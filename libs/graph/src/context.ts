import type { Logger } from '@spillway/base';
import type { ParamValue } from '@spillway/history';

/** The second argument of every handler. */
export interface Context {
  /** Aborted when the result is no longer wanted: on a timeout, a cancellation or an abandoned branch. */
  readonly signal: AbortSignal;
  /** From 1. A restart after a lost worker does not raise it. */
  readonly attempt: number;
  /** The same across retries, restarts and replays; different for another run, path, round, row or input. */
  readonly idempotencyKey: string;
  readonly runId: string;
  /** From 1. Each replay raises it. */
  readonly revision: number;
  readonly path: string;
  /** Until the nearest timeout, time box or deadline; `Infinity` if there is none. */
  readonly remainingMs: number;
  /** The runtime's logger, with the run and path added to every line. */
  readonly log: Logger;
  /** A param of the run. With a default, the value is converted to the default's type. */
  get(name: string): ParamValue | undefined;
  get(name: string, fallback: string): string;
  get(name: string, fallback: number): number;
  get(name: string, fallback: boolean): boolean;
  /** Shown by inspection. */
  progress(done: number, total: number): void;
}
