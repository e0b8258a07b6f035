import { breakerStates, limitStates, type ProtectionEvent } from '@spillway/executor';
import { finalStatuses } from './activity.ts';
import type { Overview } from '../insight-api.ts';
import { boundsMs, countUpTo } from './latency.ts';
import type { PipelineTally } from './tally.ts';

/** From 5 ms to over an hour, in steps of 1, 2.5 and 5. */
const exportedBoundsMs = boundsMs.filter((ms) => ms >= 5 && ms <= 5e6 && /^(1|25|5)0*$/.test(String(ms)));

interface Sample {
  readonly metricName?: string;
  readonly labels: Record<string, string | number>;
  readonly value: number;
}

/** A metric in prom-client's JSON form. Runs count in plain numbers, and so never call the library. */
function metric(type: 'counter' | 'gauge' | 'histogram', name: string, help: string, values: Sample[]): object {
  return { name: `spillway_${name}`, type, help, values, aggregator: 'sum' };
}

function durationsOf(pipeline: string, { latencies, totalMs }: PipelineTally): Sample[] {
  const name = 'spillway_run_duration_seconds';
  return [
    ...[...exportedBoundsMs, Infinity].map((ms) => ({
      metricName: `${name}_bucket`,
      labels: { pipeline, le: ms === Infinity ? '+Inf' : ms / 1000 },
      value: countUpTo(latencies, ms),
    })),
    { metricName: `${name}_sum`, labels: { pipeline }, value: totalMs / 1000 },
    { metricName: `${name}_count`, labels: { pipeline }, value: countUpTo(latencies, Infinity) },
  ];
}

function ownMetrics(tallies: ReadonlyMap<string, PipelineTally>): object[] {
  const each = (samples: (pipeline: string, tally: PipelineTally) => Sample[]): Sample[] =>
    [...tallies].flatMap(([pipeline, tally]) => samples(pipeline, tally));
  const runs = each((pipeline, tally) =>
    finalStatuses.map((status) => ({ labels: { pipeline, status }, value: tally.runs[status] })),
  );
  const retries = each((pipeline, tally) =>
    [...tally.retries].map(([path, value]) => ({ labels: { pipeline, path }, value })),
  );
  const losses = each((pipeline, tally) =>
    [...tally.losses].flatMap(([path, kinds]) =>
      [...kinds].map(([kind, value]) => ({ labels: { pipeline, path, kind }, value })),
    ),
  );
  const calls = (event: ProtectionEvent, label: 'key' | 'path'): Sample[] =>
    each((pipeline, { protection }) =>
      [...(protection[event] ?? [])].map(([name, value]) => ({ labels: { pipeline, [label]: name }, value })),
    );
  return [
    metric('counter', 'runs_total', 'Runs that ended under this process.', runs),
    metric('histogram', 'run_duration_seconds', 'From the submission of a run to its end.', each(durationsOf)),
    metric('counter', 'retries_total', 'Handler calls that failed and were given a retry.', retries),
    metric('counter', 'losses_total', 'Rows or nodes that runs went on without.', losses),
    metric('counter', 'limit_calls_total', 'Calls that a rate limit let through.', calls('permitted', 'key')),
    metric('counter', 'limit_cost_total', 'The cost of those calls, where the limit has one.', calls('spent', 'key')),
    metric('counter', 'breaker_refusals_total', 'Calls that an open breaker failed at once.', calls('refused', 'key')),
    metric('counter', 'hedges_total', 'Second attempts at slow calls.', calls('hedged', 'path')),
    metric('counter', 'hedges_won_total', 'Second attempts that gave the result.', calls('hedgeWon', 'path')),
  ];
}

function clusterMetrics({ openLetters, pools, queued, limits, breakers }: Overview): object[] {
  const byPool = (phase: 'waiting' | 'running'): Sample[] =>
    pools.map((load) => ({ labels: { pool: load.pool }, value: load[phase] }));
  const batches = queued.map(({ pipeline, batches: value }) => ({ labels: { pipeline }, value }));
  return [
    metric('gauge', 'open_letters', 'Dead letters that are open.', [{ labels: {}, value: openLetters }]),
    metric('gauge', 'pool_waiting_tasks', 'Steps, partitions and chunks that wait for a slot.', byPool('waiting')),
    metric('gauge', 'pool_running_tasks', 'Steps, partitions and chunks that have a slot.', byPool('running')),
    metric('gauge', 'queued_batches', 'Batches of runs that no worker has taken yet.', batches),
    ...guardMetrics('limit', limitStates, limits),
    ...guardMetrics('breaker', breakerStates, breakers),
  ];
}

function guardMetrics(
  kind: 'limit' | 'breaker',
  states: readonly string[],
  guards: Overview['limits' | 'breakers'],
): object[] {
  const inState = guards.flatMap(({ key, state: current }) =>
    states.map((state) => ({ labels: { key, state }, value: Number(state === current) })),
  );
  const waiting = guards.map(({ key, waiting: value }) => ({ labels: { key }, value }));
  return [
    metric('gauge', `${kind}_state`, `1 for the state that the ${kind} is in.`, inState),
    metric('gauge', `${kind}_waiting_calls`, `Calls that wait for the ${kind}.`, waiting),
  ];
}

/** In Prometheus's text format. */
export async function metricsText(
  tallies: ReadonlyMap<string, PipelineTally> = new Map(),
  cluster?: Overview,
): Promise<string> {
  const { AggregatorRegistry } = await import('prom-client');
  return AggregatorRegistry.aggregate([
    [...ownMetrics(tallies), ...(cluster ? clusterMetrics(cluster) : [])],
  ]).metrics();
}
