import type { RunEnd } from '@spillway/actors';
import type { GuardLoads, ProtectionEvent } from '@spillway/executor';
import type { Store } from '@spillway/journal';
import { pathPattern, type FinalStatus, type LossKind } from '@spillway/history';
import { ActivityCounter } from './activity.ts';
import { addLatency, bucketOf, type Latencies } from './latency.ts';
import { LossCounter } from './loss-totals.ts';
import { addCount, type ProtectionCounts } from './protection-overview.ts';

/** What one pipeline's runs have come to since the worker started. Paths have `*` for numbers. */
export interface PipelineTally {
  readonly runs: Record<FinalStatus, number>;
  readonly latencies: Latencies;
  totalMs: number;
  readonly retries: Map<string, number>;
  readonly losses: Map<string, Map<LossKind, number>>;
  readonly protection: ProtectionCounts;
}

/** The date of a run's end, how long it took, and that time's bucket. */
interface Timing {
  readonly now: number;
  readonly ms: number;
  readonly bucket: number;
}

/** Counts what a worker supervises, durable or not: for its own metrics, and in the store for other processes. */
export class Tally {
  readonly pipelines = new Map<string, PipelineTally>();
  readonly activity: ActivityCounter;
  readonly losses: LossCounter;
  private lastDue: { readonly date: number; readonly timing: Timing } | undefined;

  constructor(
    private readonly store: Store,
    worker: string,
    pipelines: readonly string[],
    guardLoads: () => GuardLoads,
  ) {
    this.activity = new ActivityCounter(store, worker, guardLoads);
    this.losses = new LossCounter(store, worker);
    for (const pipeline of pipelines) {
      const runs = { succeeded: 0, degraded: 0, failed: 0, cancelled: 0 };
      this.pipelines.set(pipeline, {
        runs,
        latencies: {},
        totalMs: 0,
        retries: new Map(),
        losses: new Map(),
        protection: {},
      });
    }
  }

  /** A run counts once, so a replay does not. `beganAt` is a time of the steady clock. */
  ended(pipeline: string, beganAt: number, end: RunEnd): void {
    this.count(pipeline, this.timingSince(beganAt), end);
  }

  /** As `ended`, for a run that was due at a date. Those of one batch that one record ends share a reading of the clock. */
  endedSince(pipeline: string, dueAt: number, end: RunEnd): void {
    if (this.lastDue?.date !== dueAt) {
      if (!this.lastDue) queueMicrotask(this.forgetLastDue);
      this.lastDue = { date: dueAt, timing: this.timingSince(this.store.clock.timeOf(dueAt, dueAt)) };
    }
    this.count(pipeline, this.lastDue.timing, end);
  }

  private readonly forgetLastDue = (): void => (this.lastDue = undefined);

  private timingSince(beganAt: number): Timing {
    const ms = Math.max(0, this.store.clock.now() - beganAt);
    return { now: this.store.clock.date(), ms, bucket: bucketOf(ms) };
  }

  private count(pipeline: string, { now, ms, bucket }: Timing, { status, revision, losses }: RunEnd): void {
    if (revision > 1) return;
    const tally = this.pipelines.get(pipeline) as PipelineTally;
    tally.runs[status]++;
    tally.totalMs += ms;
    addLatency(tally.latencies, bucket, 1);
    this.activity.count(status, bucket, now);
    if (losses.length === 0) return;
    this.losses.count(pipeline, losses, now);
    for (const { path, kind, count } of losses) {
      const pattern = pathPattern(path);
      const kinds = tally.losses.get(pattern) ?? new Map<LossKind, number>();
      tally.losses.set(pattern, kinds.set(kind, (kinds.get(kind) ?? 0) + count));
    }
  }

  retried(pipeline: string, path: string): void {
    const { retries } = this.pipelines.get(pipeline) as PipelineTally;
    const pattern = pathPattern(path);
    retries.set(pattern, (retries.get(pattern) ?? 0) + 1);
  }

  countProtection(pipeline: string, event: ProtectionEvent, name: string, amount?: number): void {
    addCount((this.pipelines.get(pipeline) as PipelineTally).protection, event, name, amount);
    addCount((this.activity.stepAt(this.store.clock.date()).protection ??= {}), event, name, amount);
  }

  async close(): Promise<void> {
    await Promise.all([this.activity.writer.close(), this.losses.writer.close()]);
  }
}
