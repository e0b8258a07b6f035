// The types that calls on runs and on dead letters share.
import type { Failure } from '@spillway/base';
import type { Loss } from '@spillway/graph';
import type { FinalStatus, PlannedWork, RunStatus } from '@spillway/history';

export interface ResultOptions {
  /** `false` leaves `value` undefined, for a result that is too large to load: read it with `rows`. */
  readonly value?: boolean;
}

export interface RunResult<T = unknown> {
  readonly id: string;
  readonly status: 'succeeded' | 'degraded';
  readonly revision: number;
  readonly value: T;
  readonly losses: readonly Loss[];
}

/** How a run ended, well or not. */
export interface RunOutcome extends Omit<RunResult, 'status'> {
  readonly status: FinalStatus;
  readonly failure?: Failure;
  /** For a dry run: what a replay would do. The rest describes the run as it stands. */
  readonly plan?: readonly PlannedWork[];
}

export interface PageOptions {
  /** Default 100. */
  readonly limit?: number;
  /** The `next` of the page before. */
  readonly cursor?: string;
}

export interface Page<T> {
  readonly items: readonly T[];
  /** Absent on the last page. */
  readonly next?: string;
}

export interface RunFilter {
  readonly pipeline?: string;
  readonly status?: RunStatus;
  /** A Date, or epoch milliseconds. */
  readonly since?: Date | number;
}
