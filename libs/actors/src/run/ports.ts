import type { FailureCallback, Registry } from '@spillway/graph';
import type { Random } from '@spillway/policy';
import type { Cancel, Clock, Logger } from '@spillway/base';
import type { ActorDetail, ActorEntry, Entry, Params, Reporter, Task, TraceParent } from '@spillway/history';
import type { Datum, Value } from '@spillway/values';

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
  dispatch(task: Task, report: Reporter): Cancel;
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
  appendLine(file: string, line: object): void;
}

/** Where a durable run is recorded. Entries given in one tick are stored in one write. */
export interface Recorder {
  append(entry: Entry): void;
  /** As `append`, for a bare entry overlaid by `noted` and then `detail`. None of them may be changed afterwards. */
  appendState(entry: ActorEntry, noted: ActorDetail | undefined, detail: ActorDetail | undefined): void;
  /** Records the datum under its `id`, and frees its memory if it is large. */
  keep(run: number, datum: Datum): void;
  /** Calls back when all that was given so far is stored, and never if this worker has lost the run. */
  afterCommit(callback: () => void): void;
  /** Calls back a little later, so that passing states are recorded only if they last. */
  later(callback: () => void): void;
}
