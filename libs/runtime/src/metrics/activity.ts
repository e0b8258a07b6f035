import { defined } from '@spillway/base';
import type { GuardLoads, ProtectionEvent } from '@spillway/executor';
import { readSummaries, SummaryWriter, type Store } from '@spillway/journal';
import type { FinalStatus } from '@spillway/history';
import type { Activity, Overview } from '../insight-api.ts';
import { addLatency, percentileMs, type Latencies } from './latency.ts';
import { addCount, type ProtectionActivity, type ProtectionCounts } from './protection-overview.ts';

const shortestStepMs = 5000;
const mostSteps = 180;
const writeAfterMs = 2000;
/** A worker with tasks keeps writing, so one that has been silent this long has none, or is gone. */
const loadHoldsMs = 15_000;

export interface PoolLoad {
  readonly pool: string;
  waiting: number;
  running: number;
}

type Step = Record<FinalStatus, number> & {
  readonly at: number;
  readonly latencies: Latencies;
  protection?: ProtectionCounts;
};

interface StoredActivity {
  readonly steps: readonly Step[];
  readonly pools: readonly PoolLoad[];
  readonly guards?: GuardLoads;
}

export const finalStatuses: readonly FinalStatus[] = ['succeeded', 'degraded', 'failed', 'cancelled'];

function emptyStep(at: number): Step {
  return { at, succeeded: 0, degraded: 0, failed: 0, cancelled: 0, latencies: {} };
}

/** Tells other processes of the runs that end on this worker, and of the tasks that its runs have under way. */
export class ActivityCounter {
  readonly writer: SummaryWriter<Step[]>;
  private readonly loads = new Map<string, PoolLoad>();

  constructor(store: Store, worker: string, guardLoads: () => GuardLoads) {
    this.writer = new SummaryWriter<Step[]>(store, worker, {
      index: 'activity',
      writeAfterMs,
      fresh: () => [],
      stored: (steps): StoredActivity => {
        const pools = [...this.loads.values()];
        const guards = guardLoads();
        const isHolding = [...guards.limits, ...guards.breakers].some(({ waiting }) => waiting > 0);
        if (isHolding || pools.some(({ waiting, running }) => waiting + running > 0)) this.writer.touch();
        return { steps, pools, guards };
      },
    });
  }

  /** For the caller to add to. */
  stepAt(now: number): Step {
    const steps = this.writer.edit(now);
    const at = now - (now % shortestStepMs);
    let step = steps.at(-1);
    if (step?.at !== at) steps.push((step = emptyStep(at)));
    return step;
  }

  count(status: FinalStatus, latencyBucket: number, now: number): void {
    const step = this.stepAt(now);
    step[status]++;
    addLatency(step.latencies, latencyBucket, 1);
  }

  /** For the caller to keep up to date. */
  loadOf(pool: string): PoolLoad {
    let load = this.loads.get(pool);
    if (!load) this.loads.set(pool, (load = { pool, waiting: 0, running: 0 }));
    this.writer.touch();
    return load;
  }
}

/** The sum over all workers. */
export async function readActivity(
  store: Store,
  windowMs: number,
): Promise<Pick<Overview, 'stepMs' | 'activity' | 'pools'> & { protection: ProtectionActivity }> {
  const now = store.clock.date();
  const stepMs = Math.ceil(windowMs / mostSteps / shortestStepMs) * shortestStepMs;
  const length = Math.ceil(windowMs / stepMs);
  const from = now - (now % stepMs) - (length - 1) * stepMs;
  const sums = Array.from({ length }, (_, index) => emptyStep(from + index * stepMs));
  const loads = new Map<string, StoredActivity>();
  const counts: ProtectionCounts = {};
  for await (const { worker, at, content } of readSummaries<StoredActivity>(store, 'activity', from)) {
    if (now - at < loadHoldsMs && !loads.has(worker)) loads.set(worker, content);
    for (const step of content.steps) {
      const sum = sums[Math.floor((step.at - from) / stepMs)];
      if (!sum) continue;
      for (const status of finalStatuses) sum[status] += step[status];
      for (const [bucket, count] of Object.entries(step.latencies)) addLatency(sum.latencies, Number(bucket), count);
      for (const [event, byName] of Object.entries(step.protection ?? {}))
        for (const [name, count] of byName) addCount(counts, event as ProtectionEvent, name, count);
    }
  }
  const latest = [...loads.values()];
  const protection = { counts, loads: latest.flatMap(({ guards }) => guards ?? []) };
  return { stepMs, activity: sums.map(activityOf), pools: sumByPool(latest.flatMap(({ pools }) => pools)), protection };
}

function activityOf({ latencies, ...counts }: Step): Activity {
  return defined({ ...counts, p50Ms: percentileMs(latencies, 0.5), p99Ms: percentileMs(latencies, 0.99) });
}

function sumByPool(loads: readonly PoolLoad[]): PoolLoad[] {
  const sums = new Map<string, PoolLoad>([['default', { pool: 'default', waiting: 0, running: 0 }]]);
  for (const { pool, waiting, running } of loads) {
    const sum = sums.get(pool);
    sums.set(pool, { pool, waiting: waiting + (sum?.waiting ?? 0), running: running + (sum?.running ?? 0) });
  }
  return [...sums.values()].sort((a, b) => a.pool.localeCompare(b.pool));
}
