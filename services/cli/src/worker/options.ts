import type { Listening } from '@spillway/gateway';
import type { GlobalOptions } from '../connection.ts';

export interface WorkerOptions extends GlobalOptions, Partial<Listening> {
  readonly concurrency?: number;
  readonly processes?: number;
  readonly pool?: readonly string[];
  readonly workerVersion?: string;
  readonly leaseMs?: number;
  readonly drainMs?: number;
  readonly retentionMaxAgeMs?: number;
  readonly retentionMaxRuns?: number;
  readonly maxBytes?: number;
  readonly replicas?: number;
  /** Set on the children of `--processes`. */
  readonly supervised?: boolean;
}

export interface Ready {
  readonly pipelines: readonly string[];
  readonly pids: readonly number[];
}

/** What a child of `--processes` tells its parent. */
export type ChildReport =
  | { readonly spillway: 'ready'; readonly pipelines: readonly string[] }
  | { readonly spillway: 'failed'; readonly message: string; readonly status: number }
  | { readonly spillway: 'answer'; readonly id: number; readonly text?: string; readonly problem?: string };

/** What the parent asks a child, on behalf of a probe. */
export interface Question {
  readonly id: number;
  readonly topic: 'ready' | 'metrics';
}
