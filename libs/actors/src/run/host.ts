import type { FailureCallback, Registry } from '@spillway/graph';
import type { Random } from '@spillway/policy';
import type { Clock, Logger } from '@spillway/base';
import type { Params, Reporter, StopTask, Task, TraceParent } from '@spillway/history';
import type { Rows, Value } from '@spillway/values';

/** What supervisors need of the worker that they live on. */
export interface Host {
  readonly worker: string;
  readonly clock: Clock;
  readonly random: Random;
  readonly logger: Logger;
  readonly registry: Registry;
  readonly onError: FailureCallback | undefined;
  /** The settings that this process's environment has. */
  environment(): Params | undefined;
  /** Never reports inside this call, or after being cancelled. */
  dispatch(task: Task, report: Reporter): StopTask;
  /** Whether this worker's own executor takes the tasks of that pool. */
  servesPool(pool: string): boolean;
  /** For a worker that was lost. Resolves with false as soon as it is back, and with true once it has stayed away. */
  hasDied(worker: string): Promise<boolean>;
  /** Resolves with the id of a durable run, once it is stored. The same key gives the same run. */
  submitChild(
    pipeline: string,
    input: Value,
    options: { key: string; params: Params; parent: string; trace: TraceParent | undefined },
  ): Promise<string>;
  /** A call at `path`, in a run of `pipeline`, has failed and is to be retried. */
  retried(pipeline: string, path: string): void;
  /** Those in this process who read a run's result before it has ended. */
  readonly earlyResults: {
    isRead(runId: string): boolean;
    /** `parts` are all its rows so far. A run's actor gives the same list each time. */
    offer(runId: string, parts: readonly Rows[]): void;
  };
  appendLine(file: string, line: object): void;
}
